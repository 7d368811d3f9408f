"""Time each feature in Python and on the command line, against the usual alternative.

    python experiments/benchmarks/features.py [FEATURE ...]

Each FEATURE is a key of `FEATURES`. Without arguments, it runs all and writes its table in
docs/speed.md. None of the inputs was used for tuning. Unix only.
"""

import sys
import tempfile
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import peers
from instruments import make_recording
from skdim.id import MLE
from sklearn.impute import KNNImputer
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GroupKFold, cross_val_score
from sklearn.neighbors import KNeighborsRegressor, LocalOutlierFactor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, normalize, scale
from sklearn.svm import LinearSVC
from speed import compare_timings, measure_process, publish_table

import lemdim
from lemdim.core.limits import DEFAULT_MAX_SAMPLES

SIZES = (300, DEFAULT_MAX_SAMPLES, 10 * DEFAULT_MAX_SAMPLES)
N_TRAINING_SAMPLES = 2000
SEED = 41
HYPERPARAMETERS = {"n_neighbors": 12, "n_components": 2, "reg": 1e-3}
SELECT_ARGUMENTS = ("select", "-k", "12", "-d", "2", "--reg", "1e-3")

rng = np.random.default_rng(SEED)
run_selection = partial(lemdim.select_dimension, cross_check=False, **HYPERPARAMETERS)


@dataclass(frozen=True)
class Job:
    """One task in three forms: `run_lemdim()`, `run_peer(n_jobs)` and a command with its input."""

    run_lemdim: Callable[[], object]
    run_peer: Callable[[int], object]
    command_input: np.ndarray | pd.DataFrame
    arguments: list


@dataclass(frozen=True)
class Feature:
    """A feature's labels in the table, and `make_job(X, directory)`, which returns its `Job`."""

    label: str
    peer_label: str
    make_job: Callable[[np.ndarray, Path], Job]


def make_samples(n_samples):
    return make_recording("reach cells", noise=0.15, n=n_samples, seed=SEED)


def embed_with_peer(X, n_jobs):
    """Fit scikit-learn's LLE on as many samples as lemdim fits, and transform the rest."""
    model = peers.make_lle(12, 2, n_jobs=n_jobs).fit(X[:DEFAULT_MAX_SAMPLES])
    if len(X) > DEFAULT_MAX_SAMPLES:
        return model.transform(X[DEFAULT_MAX_SAMPLES:])
    return model.embedding_


def make_imputation_job(X, _directory):
    X = np.where(rng.random(X.shape) < 0.1, np.nan, X)

    def run_peer(n_jobs):
        imputer = KNNImputer().fit(X[:N_TRAINING_SAMPLES])
        return embed_with_peer(imputer.transform(X), n_jobs)

    return Job(partial(run_selection, X), run_peer, X, [*SELECT_ARGUMENTS])


def make_categorical_job(X, _directory):
    table = pd.DataFrame(X).add_prefix("x").assign(site=rng.choice(list("abcde"), len(X)))

    def run_peer(n_jobs):
        return embed_with_peer(np.c_[scale(X), pd.get_dummies(table["site"])], n_jobs)

    run_lemdim = partial(run_selection, table, categories=["site"], standardise=True)
    return Job(run_lemdim, run_peer, table, [*SELECT_ARGUMENTS, "--categories", "site"])


def make_hellinger_job(X, _directory):
    counts = rng.poisson(20 * X.clip(0))

    def run_peer(n_jobs):
        return embed_with_peer(np.sqrt(normalize(counts, "l1")), n_jobs)

    run_lemdim = partial(run_selection, counts, metric="hellinger")
    return Job(run_lemdim, run_peer, counts, [*SELECT_ARGUMENTS, "--metric", "hellinger"])


def make_group_split_job(X, _directory):
    y = X[:, :3].argmax(axis=1)
    subjects = rng.integers(30, size=len(X))
    table = pd.DataFrame(X).add_prefix("x").assign(label=y, subject=subjects)

    def run_peer(n_jobs):
        model = make_pipeline(peers.make_lle(12, 2, n_jobs=n_jobs), StandardScaler(), LinearSVC())
        subset = slice(DEFAULT_MAX_SAMPLES)
        cross_val_score(model, X[subset], y[subset], groups=subjects[subset], cv=GroupKFold(6))
        return embed_with_peer(X, n_jobs)

    arguments = [*SELECT_ARGUMENTS, "--label", "label", "--split-by", "subject"]
    return Job(partial(run_selection, X, y, split_by=subjects), run_peer, table, arguments)


def fit_and_save_model(X_train, directory):
    """Return a fitted selector, and the arguments of the command that applies its saved copy."""
    model = lemdim.DimensionSelector(**HYPERPARAMETERS).fit(X_train)
    model_path = directory / "model.npz"
    model.save(model_path)
    return model, ["transform", model_path, "-o", directory / "out.csv"]


def make_inverse_transform_job(X, directory):
    X_train, X_new = np.split(make_samples(N_TRAINING_SAMPLES + len(X)), [N_TRAINING_SAMPLES])
    model, arguments = fit_and_save_model(X_train, directory)
    Y = model.transform(X_new)

    def run_peer(n_jobs):
        return KNeighborsRegressor(8, n_jobs=n_jobs).fit(model.embedding_, X_train).predict(Y)

    table = pd.DataFrame(Y, columns=["dim_1", "dim_2"])
    return Job(partial(model.inverse_transform, Y), run_peer, table, [*arguments, "--inverse"])


def make_novelty_detection_job(X, directory):
    X_train, X_new = np.split(make_samples(N_TRAINING_SAMPLES + len(X)), [N_TRAINING_SAMPLES])
    model, arguments = fit_and_save_model(X_train, directory)

    def run_peer(n_jobs):
        return LocalOutlierFactor(novelty=True, n_jobs=n_jobs).fit(X_train).predict(X_new)

    return Job(partial(model.is_far, X_new), run_peer, X_new, arguments)


def make_loadings_job(X, _directory):
    result = run_selection(X)
    table = pd.DataFrame(X[:DEFAULT_MAX_SAMPLES])
    Y = result.embedding[:DEFAULT_MAX_SAMPLES]

    def run_lemdim():
        # The slopes are cached on the copy, so every call computes them.
        return copy(result.explanation).slopes

    def run_peer(_n_jobs):
        LinearRegression().fit(Y, table)
        return [table.groupby(pd.qcut(column, 10, labels=False)).mean().std() for column in Y.T]

    return Job(run_lemdim, run_peer, X, [*SELECT_ARGUMENTS])


def make_local_dimension_job(X, directory):
    X_train = X[:DEFAULT_MAX_SAMPLES]
    X_new = X[DEFAULT_MAX_SAMPLES:]

    def run_lemdim():
        return lemdim.estimate_local_dimensions(X)

    def run_peer(n_jobs):
        dimensions = MLE().fit(X_train, n_neighbors=32, n_jobs=n_jobs).dimension_pw_
        regressor = KNeighborsRegressor(1, n_jobs=n_jobs).fit(X_train, dimensions)
        return regressor.predict(X_new) if len(X_new) else dimensions

    options = ["--color", "dimension", "--plot-embedding", directory / "out.png"]
    return Job(run_lemdim, run_peer, X, [*SELECT_ARGUMENTS, *options])


def make_method_comparison_job(X, _directory):
    X = X[:, :20]
    grid = {"n_neighbors": [12, 24], "n_components": range(1, 5)}

    def run_peer(n_jobs):
        for method in ("lle", "modified", "hessian", "ltsa", "isomap", "pca"):
            lemdim.select_dimension(X, method=method, cross_check=False, n_jobs=n_jobs, **grid)

    run_lemdim = partial(lemdim.compare_methods, X, **grid)
    return Job(run_lemdim, run_peer, X, ["compare-methods", "-k", "12,24", "-d", "1-4"])


def measure_command(job, directory):
    """Return the wall time and the peak memory of the job's command."""
    table = job.command_input
    if not isinstance(table, pd.DataFrame):
        table = pd.DataFrame(table).add_prefix("x")
    input_path = directory / "data.csv"
    table.to_csv(input_path, index=False)
    return measure_process("-m", "lemdim", *job.arguments, input_path)


def measure_feature(feature, n_samples, directory):
    """Return the table row of one feature at one size. Only the first size carries the labels."""
    job = feature.make_job(make_samples(n_samples), directory)
    timings = compare_timings(
        f"{feature.label}, {n_samples}", job.run_lemdim, lambda n_jobs, _: job.run_peer(n_jobs)
    )
    command_run = measure_command(job, directory)
    is_first = n_samples == SIZES[0]
    return {
        "Feature": feature.label if is_first else "",
        "Peer": feature.peer_label if is_first else "",
        "Rows": n_samples,
        "Python (s)": timings["lemdim (s)"],
        "Ratio": timings["Ratio"],
        "Command (s)": command_run.seconds,
        "Peak MB": command_run.peak_bytes // 10**6,
    }


FEATURES = {
    "gaps": Feature("Missing values", "`KNNImputer`, LLE", make_imputation_job),
    "categories": Feature("categories", "`get_dummies`, scaling, LLE", make_categorical_job),
    "hellinger": Feature("hellinger", "Roots of proportions, LLE", make_hellinger_job),
    "split_by": Feature("`split_by`", "`cross_val_score` with `GroupKFold`", make_group_split_job),
    "inverse": Feature("`inverse_transform`", "`KNeighborsRegressor`", make_inverse_transform_job),
    "far_rows": Feature("`is_far`", "`LocalOutlierFactor`", make_novelty_detection_job),
    "drivers": Feature("`drivers`", "`LinearRegression`, and means by decile", make_loadings_job),
    "local_dimensions": Feature(
        "local dimensions", "scikit-dimension's `MLE`", make_local_dimension_job
    ),
    "compare_methods": Feature(
        "compare methods", "Six runs of `select_dimension`", make_method_comparison_job
    ),
}


def main():
    feature_names = sys.argv[1:]
    with tempfile.TemporaryDirectory() as directory:
        rows = [
            measure_feature(FEATURES[name], n_samples, Path(directory))
            for name in feature_names or FEATURES
            for n_samples in SIZES
        ]
    table = pd.DataFrame(rows).to_markdown(index=False, floatfmt=".3g", intfmt=",")
    print(table)
    if not feature_names:
        publish_table("features", table)


if __name__ == "__main__":
    main()
