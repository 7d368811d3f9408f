"""Benchmark the inverse transform, novelty detection, and scores on grouped samples.

    python experiments/benchmarks/explaining.py DATA_DIRECTORY

writes results/explaining.md. DATA_DIRECTORY holds the recordings and the labeled and grouped sets.
"""

import sys
import warnings

import joblib
import numpy as np
import pandas as pd
from labelled import split_dataset
from real_data import iter_recordings, list_dataset_names, list_labeled_names, load_arrays
from reporting import RESULTS_DIRECTORY
from sklearn.decomposition import PCA
from sklearn.model_selection import GroupKFold, KFold, cross_val_score, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

import lemdim

SEED = 100


def measure_round_trip_errors(recording):
    """Return the fraction of held-out variance that each model's transform and inverse lose."""
    warnings.simplefilter("ignore")
    X_train, X_test = train_test_split(recording.X, test_size=0.25, random_state=SEED)
    d = recording.target_dimensions[0]
    models = {"lemdim": lemdim.DimensionSelector(n_components=d, n_jobs=1), "PCA": PCA(d)}
    total_sum_of_squares = np.sum((X_test - X_train.mean(axis=0)) ** 2)
    errors = {}
    for name, model in models.items():
        model.fit(X_train)
        reconstructed = model.inverse_transform(model.transform(X_test))
        errors[name] = np.sum((reconstructed - X_test) ** 2) / total_sum_of_squares
    return errors


def measure_novelty_rates(name, data_directory):
    """Return the fraction of test samples that `is_far` flags, intact and with shuffled columns."""
    X_train, X_test, y_train, _ = split_dataset(name, data_directory, SEED)
    column_order = np.random.default_rng(SEED).permutation(X_test.shape[1])
    test_sets = {"ordinary": X_test, "columns shuffled": X_test[:, column_order]}
    rates = {}
    for fit_name, labels in [("without labels", None), ("with labels", y_train)]:
        model = lemdim.DimensionSelector(n_jobs=1).fit(X_train, labels)
        for test_name, samples in test_sets.items():
            rates[f"{test_name}, {fit_name}"] = model.is_far(samples).mean()
    return rates


def score_grouped_dataset(name, data_directory):
    """Return lemdim's accuracy with and without `split_by`, and scikit-learn's on two splitters."""
    warnings.simplefilter("ignore")
    arrays = load_arrays(name, data_directory)
    X, y, groups = arrays["X"], arrays["y"], arrays["groups"]
    grouped = lemdim.select_dimension(X, y, split_by=groups, n_jobs=1)
    default = lemdim.select_dimension(X, y, n_jobs=1)
    selector = lemdim.DimensionSelector(
        n_components=grouped.n_components,
        n_neighbors=grouped.n_neighbors,
        reg=grouped.reg,
        n_jobs=1,
    )
    model = make_pipeline(selector, StandardScaler(), LinearSVC())
    group_folds = [
        fold
        for seed in range(4)
        for fold in GroupKFold(3, shuffle=True, random_state=seed).split(X, y, groups)
    ]
    shuffled_folds = KFold(3, shuffle=True, random_state=SEED)
    return {
        "set": name,
        "split_by": grouped.accuracy.scores["chosen"].mean,
        "GroupKFold": cross_val_score(model, X, y, cv=group_folds).mean(),
        "shuffled rows": cross_val_score(model, X, y, cv=shuffled_folds).mean(),
        "default": default.accuracy.scores["chosen"].mean,
        "which splits by": default.accuracy.split_by,
    }


def main():
    [data_directory] = sys.argv[1:]
    parallel = joblib.Parallel(n_jobs=-1)
    errors = pd.DataFrame(
        parallel(
            joblib.delayed(measure_round_trip_errors)(recording)
            for recording in iter_recordings(data_directory)
            if not recording.is_coil
        )
    )
    novelty_rates = pd.DataFrame(
        parallel(
            joblib.delayed(measure_novelty_rates)(name, data_directory)
            for name in list_labeled_names(data_directory)
        )
    )
    grouped_scores = pd.DataFrame(
        parallel(
            joblib.delayed(score_grouped_dataset)(name, data_directory)
            for name in list_dataset_names(data_directory, "groups")
        )
    )
    sections = [
        "# Inverse transform, novelty detection and grouped samples",
        "Written by `explaining.py`.",
        f"On a held-out quarter of {len(errors)} recordings, at the right d, the median set loses "
        f"{errors.lemdim.median():.1%} of its variance in a round trip, and with PCA "
        f"{errors.PCA.median():.1%}. lemdim loses less on {(errors.lemdim < errors.PCA).sum()}.",
        f"The mean fraction of new rows that `is_far` flags, on {len(novelty_rates)} datasets:",
        novelty_rates.mean().map("{:.1%}".format).to_frame("far").to_markdown(),
        "Accuracy on sets with several rows for each subject. The peers refit the same setting:",
        grouped_scores.round(3).to_markdown(index=False),
    ]
    report_path = RESULTS_DIRECTORY / "explaining.md"
    report_path.write_text("\n\n".join(sections) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
