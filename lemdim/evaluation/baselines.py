"""The baselines of a selection: PCA, PLS, and a linear model on all features.

Each has one hyperparameter, which is tuned on the inner splits of each outer split's training set.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import issparse

from lemdim.core.arrays import FloatArray, Matrix, to_dense
from lemdim.core.hyperparameters import DIMENSION_STEPS
from lemdim.evaluation.folds import CrossValidationFold
from lemdim.evaluation.linear_models import (
    compute_r2,
    score_ridge_path,
    score_svm_path,
    standardize_columns,
)
from lemdim.evaluation.splitting import TrainTestSplit
from lemdim.evaluation.targets import Target
from lemdim.evaluation.validation import ValidationScorer, find_tied_errors
from lemdim.geometry.denoising import NEGLIGIBLE_VARIANCE

# On standardized features, from the strongest regularization to the weakest.
SVM_C_VALUES = (1e-4, 1e-3, 1e-2, 1e-1, 1.0)
RIDGE_ALPHAS = (1e5, 1e4, 1e3, 1e2, 1e1, 1.0, 1e-1, 1e-2, 1e-3, 1e-4)
MAX_PLS_COMPONENTS = 24
# A PLS component that orthogonalization shrinks below this fraction is rounding noise.
MIN_PLS_NORM = 1e-10


@dataclass(frozen=True)
class BaselineScore:
    """A baseline's test score on one split, and the number of components that it selected."""

    score: float
    n_components: int | None = None


@dataclass(frozen=True)
class BaselineTask:
    """The baseline "PCA", "PLS" or "no reduction", on one outer split."""

    name: str
    fold_index: int


@dataclass(frozen=True, eq=False)
class BaselineContext:
    """What every `BaselineTask` reads. Unless `tunes_regularization`, C and alpha are 1."""

    folds: Sequence[CrossValidationFold]
    scorer: ValidationScorer
    features: Matrix | None
    tunes_regularization: bool


def score_baseline(context: BaselineContext, task: BaselineTask) -> BaselineScore:
    """Tune the task's baseline on the training samples of its split, and test it on the rest."""
    fold = context.folds[task.fold_index]
    inner_splits = context.scorer.inner_splits[task.fold_index]
    if task.name == "PCA":
        return _score_pca(fold, context.scorer, inner_splits)
    features = _scale_features(context.features, fold.split)
    target = context.scorer.target
    if task.name == "PLS":
        return _score_pls(features, target, fold.split, inner_splits)
    tuning_splits = inner_splits if context.tunes_regularization else []
    return _score_full_features(features, target, fold.split, tuning_splits)


def _score_pca(
    fold: CrossValidationFold, scorer: ValidationScorer, inner_splits: Sequence[TrainTestSplit]
) -> BaselineScore:
    """Score the principal components of the fold, at a d selected as the embedding's is."""
    training_set = fold.training_set
    target = scorer.target
    variances, project = training_set.points.compute_principal_components()
    rank = int(np.sum(variances > NEGLIGIBLE_VARIANCE * variances[0]))
    dimensions = sorted({min(d, rank) for d in DIMENSION_STEPS})
    matrix = target.matrix[target.rows]
    queries = training_set.encoder.encode_queries(matrix, training_set.retained_indices)
    components = project(queries, dimensions[-1])
    feature_sets = [components[:, :d] for d in dimensions]
    errors = scorer.compute_errors(feature_sets, inner_splits)
    selected = find_tied_errors(errors)[0]
    [score] = target.score_features([feature_sets[selected]], fold.split)
    return BaselineScore(float(score), dimensions[selected])


def _score_full_features(
    features: Matrix, target: Target, split: TrainTestSplit, inner_splits: Sequence[TrainTestSplit]
) -> BaselineScore:
    """Score a linear model on all `features`. Without `inner_splits`, its C or alpha is 1."""
    score_path: Callable[[Matrix, Matrix, TrainTestSplit, Sequence[float]], FloatArray]
    score_path = score_ridge_path if target.is_continuous else score_svm_path
    selected = 1.0
    if inner_splits:
        path = RIDGE_ALPHAS if target.is_continuous else SVM_C_VALUES
        scores = [score_path(features, target.values, inner, path) for inner in inner_splits]
        selected = path[np.mean(scores, axis=0).argmax()]
    return BaselineScore(score_path(features, target.values, split, [selected]).item())


def _score_pls(
    features: FloatArray,
    target: Target,
    split: TrainTestSplit,
    inner_splits: Sequence[TrainTestSplit],
) -> BaselineScore:
    """Score partial least squares regression on the standardized, dense `features`."""
    min_train_size = min(len(inner.train) for inner in inner_splits)
    max_components = max(1, min(MAX_PLS_COMPONENTS, features.shape[1], min_train_size - 1))
    scores = [_score_pls_path(features, target.values, s, max_components) for s in inner_splits]
    n_components = 1 + int(find_tied_errors(1 - np.mean(scores, axis=0))[0])
    score = _score_pls_path(features, target.values, split, n_components)[-1]
    return BaselineScore(float(score), n_components)


def _scale_features(features: Matrix, split: TrainTestSplit) -> Matrix:
    if not issparse(features):
        return standardize_columns(features, split.train)
    # At unit variance, columns that are almost always zero would dominate the rest.
    max_values = to_dense(abs(features[split.train]).max(axis=0)).ravel()
    return features.multiply(1 / np.where(max_values > 0, max_values, 1)).tocsr()


def _score_pls_path(
    features: FloatArray, target: FloatArray, split: TrainTestSplit, max_components: int
) -> FloatArray:
    """Return the test R² with 1 to `max_components` components, which are nested, from one fit.

    The components are an orthogonal basis of the Krylov space of XᵀX and Xᵀy (PLS1, without
    deflation of X). Once that space is exhausted, the score stays constant.
    """
    mean = features[split.train].mean(axis=0)
    train = features[split.train] - mean
    test = features[split.test] - mean
    residual = target[split.train] - target[split.train].mean()
    predicted = np.full(len(test), target[split.train].mean())
    train_scores = np.zeros((max_components, len(train)))
    test_scores = np.zeros((max_components, len(test)))
    r2 = np.empty(max_components)
    for index in range(max_components):
        weights = residual @ train
        component = train @ weights
        initial_norm = float(np.linalg.norm(component))
        overlaps = train_scores @ component
        component -= overlaps @ train_scores
        norm = np.linalg.norm(component)
        if norm > MIN_PLS_NORM * max(initial_norm, 1):
            train_scores[index] = component / norm
            test_scores[index] = (test @ weights - overlaps @ test_scores) / norm
            coefficient = train_scores[index] @ residual
            residual -= coefficient * train_scores[index]
            predicted += coefficient * test_scores[index]
        r2[index] = compute_r2(target[split.test], predicted)
    return r2
