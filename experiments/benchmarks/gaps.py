"""Compare imputation with scikit-learn's KNNImputer, and list where each detection fires.

    python experiments/benchmarks/gaps.py DATA_DIRECTORY

writes results/gaps.md. DATA_DIRECTORY holds .npz files with an array X: complete ones in
recordings/, and ones with missing values, mostly with classes y, in gaps/. Its sources.csv says
which to standardize.
"""

import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.impute import KNNImputer
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale
from sklearn.svm import LinearSVC
from threadpoolctl import threadpool_limits

import lemdim
from lemdim.preprocessing.preprocessor import Preprocessor

MISSING_FRACTION = 0.15
MIN_FEATURES = 20
# Smaller classes cannot appear in every fold, and are not scored.
N_FOLDS = 5
# Both imputations are scored with the same hyperparameters, so that selection adds no variance.
EMBEDDING_OPTIONS = {"n_neighbors": 64, "reg": 0.01, "n_jobs": 1}
DETECTIONS = {
    "codes": "Missing-value sentinel",
    "stray_columns": "Extreme values, in data that is standardized",
    "unequal_totals": "Counts with unequal totals",
}


def iter_datasets(data_directory, pattern):
    """Yield the name, X, y (or None) and whether to standardize, for each matching file."""
    sources = pd.read_csv(data_directory / "sources.csv", index_col="file")
    for path in sorted(data_directory.glob(f"{pattern}.npz")):
        arrays = np.load(path)
        standardize = sources["standardise"].get(f"{path.parent.name}/{path.stem}", False)
        yield path.stem, arrays["X"].astype(float), arrays.get("y"), bool(standardize)


def impute_with_lemdim(X):
    _, X_imputed = Preprocessor.fit_transform(X)
    return X_imputed


def measure_imputation(impute, X):
    """Return `impute(X)` and the processor time that it takes, in seconds."""
    start = time.process_time()
    X_imputed = impute(X)
    return X_imputed, time.process_time() - start


def select_n_components(X):
    return lemdim.select_dimension(X, cross_check=False, n_jobs=1).n_components


def evaluate_masked_recordings(data_directory):
    """Yield a table row for each recording, with `MISSING_FRACTION` of its values removed."""
    for name, X, _, standardize in iter_datasets(data_directory, "recordings/*"):
        if X.shape[1] < MIN_FEATURES:
            continue
        X = scale(X) if standardize else X
        X_masked = np.where(np.random.default_rng(0).random(X.shape) < MISSING_FRACTION, np.nan, X)
        X_lemdim, lemdim_seconds = measure_imputation(impute_with_lemdim, X_masked)
        X_knn, knn_seconds = measure_imputation(KNNImputer().fit_transform, X_masked)
        yield {
            "Set": name,
            "Error": np.sum((X_lemdim - X) ** 2) / np.sum((X_knn - X) ** 2),
            "Time": lemdim_seconds / knn_seconds,
            "d, whole": select_n_components(X),
            "d, filled": select_n_components(X_lemdim),
            "d, KNNImputer": select_n_components(X_knn),
        }


def score_embedding(X, y):
    """Return a linear SVM's cross-validated accuracy on an LLE embedding of X."""
    Y = lemdim.embed(X, n_components=min(20, X.shape[1]), **EMBEDDING_OPTIONS)
    is_scored = pd.Series(y).groupby(y).transform("size").to_numpy() >= N_FOLDS
    folds = StratifiedKFold(N_FOLDS, shuffle=True, random_state=0)
    model = make_pipeline(StandardScaler(), LinearSVC())
    return cross_val_score(model, Y[is_scored], y[is_scored], cv=folds).mean()


def evaluate_incomplete_tables(data_directory):
    """Yield a table row for each dataset that has missing values in its source."""
    for name, X, y, standardize in iter_datasets(data_directory, "gaps/*"):
        preprocessor, X_lemdim = Preprocessor.fit_transform(X, standardise=standardize)
        X_knn = KNNImputer().fit_transform(scale(X) if standardize else X)
        yield {
            "Set": name,
            "Rows": len(X),
            "Embedded": len(
                lemdim.embed(X, n_components=2, standardise=standardize, **EMBEDDING_OPTIONS)
            ),
            "Cells filled": preprocessor.report["n_filled"],
            "Accuracy": np.nan if y is None else score_embedding(X_lemdim, y),
            "After KNNImputer": np.nan if y is None else score_embedding(X_knn, y),
        }


def count_detections(data_directory):
    """Yield a table row for each of `DETECTIONS`, with the datasets on which it fires."""
    reports = {}
    for name, X, _, standardize in iter_datasets(data_directory, "*/*"):
        preprocessor, _ = Preprocessor.fit_transform(X, standardise=standardize)
        reports[name] = preprocessor.report
    for key, description in DETECTIONS.items():
        names = [name for name, report in reports.items() if report[key]]
        yield {
            "Detection": description,
            "Sets": f"{len(names)} of {len(reports)}",
            "": ", ".join(names),
        }


def main():
    data_directory = Path(sys.argv[1])
    # Compile the kernels before anything is timed.
    impute_with_lemdim(np.where(np.eye(40), np.nan, np.tri(40)))
    with threadpool_limits(1):
        masked = pd.DataFrame(evaluate_masked_recordings(data_directory))
        incomplete = pd.DataFrame(evaluate_incomplete_tables(data_directory))
        detections = pd.DataFrame(count_detections(data_directory))
    n_same = (masked["d, filled"] == masked["d, whole"]).sum()
    n_same_knn = (masked["d, KNNImputer"] == masked["d, whole"]).sum()
    text = f"""# Imputation of missing values

## Recordings with {MISSING_FRACTION:.0%} of their cells removed

Error (squared) and processor time are relative to `KNNImputer`'s. Their medians are
{masked["Error"].median():.2f} and {masked["Time"].median():.2f}.
The selected d is unchanged on {n_same} of {len(masked)}, and after `KNNImputer` \
on {n_same_knn}.

{masked.to_markdown(index=False, floatfmt=".2f")}

## Tables with missing values of their own

A linear SVM's accuracy over five folds, on up to 20 LLE coordinates of all rows (k = 64,
reg = 0.01). The mean is {incomplete["Accuracy"].mean():.3f}, and after `KNNImputer`
{incomplete["After KNNImputer"].mean():.3f}.

{incomplete.to_markdown(index=False, floatfmt=".3f").replace("nan", "   ")}

## Where each detection fires

{detections.to_markdown(index=False)}
"""
    (Path(__file__).parent / "results/gaps.md").write_text(text, encoding="utf-8")
    print(text)


if __name__ == "__main__":
    main()
