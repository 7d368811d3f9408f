"""Score a linear model on each method's embedding, selected with and without the labels.

Every method is fitted on two thirds of at most 900 distinct rows, and scored on the rest.
"""

from functools import partial

import numpy as np
import pandas as pd
import peers
from real_data import is_regression, iter_labeled_parts, load_labeled
from runner import Benchmark, Case, iter_parts, run_benchmark
from sklearn.decomposition import PCA
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, StratifiedKFold, cross_val_score, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

import lemdim

SEEDS = (100, 101)
MAX_SAMPLES = 900
# R² has no lower bound, so that one split could otherwise decide a mean.
MIN_SCORE = -0.2
# PCA takes the smallest d whose cross-validated score is within this of the best.
PCA_SCORE_TOLERANCE = 0.002
PCA_DIMENSIONS = (*peers.DIMENSION_STEPS, 128)
CONSTANT_LLE = "LLE, d = 24"


def split_dataset(name, data_directory, seed):
    """Return X_train, X_test, y_train and y_test from at most `MAX_SAMPLES` distinct samples."""
    X, y = load_labeled(name, data_directory)
    distinct_rows = np.unique(X, axis=0, return_index=True)[1]
    rows = np.random.default_rng(seed).permutation(distinct_rows)[:MAX_SAMPLES]
    strata = None if is_regression(name) else y[rows]
    return train_test_split(X[rows], y[rows], test_size=1 / 3, stratify=strata, random_state=seed)


class OuterSplit:
    """The training and test samples of one dataset."""

    def __init__(self, name, data_directory, seed):
        self.is_regression = is_regression(name)
        self.X, self.X_test, self.y, self.y_test = split_dataset(name, data_directory, seed)

    def make_linear_model(self):
        estimator = Ridge() if self.is_regression else LinearSVC(random_state=0)
        return make_pipeline(StandardScaler(), estimator)

    def score_reducer(self, reducer, has_labels):
        """Fit `reducer`, with y if `has_labels`, and return its d and its test score in percent."""
        Y = reducer.fit_transform(self.X, self.y if has_labels else None)
        model = self.make_linear_model().fit(Y, self.y)
        score = model.score(reducer.transform(self.X_test), self.y_test)
        return {"has_labels": has_labels, "d": Y.shape[1], "score": 100 * max(score, MIN_SCORE)}


def load_split(name, data_directory, seed):
    return (OuterSplit(name, data_directory, seed),)


def iter_cases(data_directory):
    for name, part in iter_labeled_parts(data_directory):
        for seed in SEEDS:
            description = {"dataset": name, "part": part, "seed": seed}
            yield Case(description, partial(load_split, name, data_directory, seed))


def evaluate_lemdim(split):
    """Yield the default's score with labels and, on classes, both answers' without them."""
    selector = lemdim.DimensionSelector(n_jobs=1)
    yield {"method": "lemdim"} | split.score_reducer(selector, has_labels=True)
    if not split.is_regression:
        yield {"method": "lemdim"} | split.score_reducer(selector, has_labels=False)
        shape = selector.selection_.answers["shape"]
        shape_selector = lemdim.DimensionSelector(**shape._asdict(), n_jobs=1)
        yield {"method": "lemdim, shape"} | split.score_reducer(shape_selector, has_labels=False)


def select_pca_dimension(split):
    """Return PCA's d by 3-fold cross-validation within the training samples."""
    max_dimension = np.linalg.matrix_rank(split.X - split.X.mean(axis=0))
    dimensions = np.unique(np.minimum(PCA_DIMENSIONS, max_dimension))
    Y = PCA(dimensions[-1], svd_solver="full").fit_transform(split.X)
    folds = (KFold if split.is_regression else StratifiedKFold)(3, shuffle=True, random_state=0)
    model = split.make_linear_model()
    scores = np.array(
        [cross_val_score(model, Y[:, :d], split.y, cv=folds).mean() for d in dimensions]
    )
    return dimensions[np.argmax(scores >= scores.max() - PCA_SCORE_TOLERANCE)]


def evaluate_peers(split):
    """Yield the scores of PCA and of scikit-learn's LLE, with and without labels."""
    tuned_pca = PCA(select_pca_dimension(split), svd_solver="full")
    yield {"method": "PCA, cross-validated d"} | split.score_reducer(tuned_pca, has_labels=True)
    lle = peers.make_lle(64, min(24, split.X.shape[1]), reg=0.01, solver="dense")
    lle_row = {"method": CONSTANT_LLE} | split.score_reducer(lle, has_labels=True)
    yield lle_row
    if not split.is_regression:
        pca = PCA(0.95, svd_solver="full")
        yield {"method": "PCA, 95%"} | split.score_reducer(pca, has_labels=False)
        yield lle_row | {"has_labels": False}


def format_score(rows):
    return f"{rows.score.mean():.1f} ({rows.d.mean():.1f})"


def build_score_table(runs, name):
    """Return each method's mean score and mean d, with a row for each part of the data."""
    return pd.DataFrame(
        {"Data": label}
        | {method: format_score(rows) for method, rows in part.groupby("method", sort=False)}
        for label, part in iter_parts(runs, name)
    )


def format_gains(gains):
    """Return the mean of a Series of gains by dataset, and the lowest with its dataset's name."""
    return f"{gains.mean():+.1f}; {gains.min():+.1f} on `{gains.idxmin().rpartition('/')[2]}`"


def build_gain_table(runs, name):
    """Return lemdim's mean and lowest gain over each other method, for each part of the data."""
    rows = []
    for label, part in iter_parts(runs, name):
        scores = part.pivot_table("score", index="dataset", columns="method", sort=False)
        gains = scores.drop(columns="lemdim").rsub(scores["lemdim"], axis=0)
        rows.append({"Data": label} | {f"Over {peer}": format_gains(gains[peer]) for peer in gains})
    return pd.DataFrame(rows)


def build_tables(runs):
    labeled_runs = runs[runs.has_labels]
    is_target = labeled_runs.dataset.map(is_regression)
    runs_by_name = {
        "Classes, accuracy": labeled_runs[~is_target],
        "Targets, R²": labeled_runs[is_target],
    }
    return {
        "without-labels": build_score_table(runs[~runs.has_labels], "Classes"),
        "with-labels": pd.concat(build_score_table(r, name) for name, r in runs_by_name.items()),
        "gains": pd.concat(build_gain_table(r, name) for name, r in runs_by_name.items()),
    }


BENCHMARK = Benchmark(
    "labelled", iter_cases, {"lemdim": evaluate_lemdim, "peers": evaluate_peers}, build_tables
)

if __name__ == "__main__":
    run_benchmark(BENCHMARK, __doc__)
