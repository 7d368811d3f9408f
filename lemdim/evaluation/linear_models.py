"""Test scores of linear models: ridge regression for a continuous target, an SVM for classes."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from lemdim.core.arrays import FloatArray, IndexArray, Matrix
from lemdim.evaluation.splitting import TrainTestSplit
from lemdim.evaluation.svm import fit_svm_lbfgs, fit_svm_newton
from lemdim.preprocessing.scaling import TrimmedStandardScaler

# Above this many columns, Newton's dense systems cost more than L-BFGS.
MAX_NEWTON_COLUMNS = 100
# Relative tolerances of Newton's method: for a reported score, and for ranking candidates.
SCORING_TOLERANCE = 1e-4
RANKING_TOLERANCE = 3e-2


def standardize_columns(matrix: FloatArray, train: IndexArray | slice) -> FloatArray:
    """Standardize all rows of `matrix` by the means and standard deviations of the rows `train`."""
    return TrimmedStandardScaler.from_matrix(matrix[train], trim_extremes=False).transform(matrix)


def score_ridge(features: FloatArray, target: FloatArray, split: TrainTestSplit) -> float:
    """Return the test R² of scikit-learn's `Ridge()` on standardized `features`."""
    train = features[split.train]
    intercept = target[split.train].mean()
    gram = train.T @ train + np.eye(train.shape[1])
    weights = np.linalg.solve(gram, train.T @ (target[split.train] - intercept))
    return compute_r2(target[split.test], intercept + features[split.test] @ weights)


def compute_r2(target: FloatArray, predicted: FloatArray) -> float:
    """Return the coefficient of determination."""
    return float(1 - np.mean((predicted - target) ** 2) / (target.var() or 1))


def score_linear_svm(
    feature_sets: Sequence[FloatArray],
    classes: IndexArray,
    split: TrainTestSplit,
    for_selection: bool = False,
) -> FloatArray:
    """Return the test accuracy of scikit-learn's `LinearSVC()` on each of `feature_sets`.

    They are standardized, and in order of increasing width: each fit starts from the previous
    weights. With `for_selection`, the score is the balanced accuracy, at a looser tolerance.
    """
    signs, train_classes = _encode_one_vs_rest(classes[split.train])
    test_classes = classes[split.test]
    sample_weights = np.ones(len(test_classes))
    if for_selection:
        sample_weights /= np.bincount(test_classes)[test_classes]
    tolerance = RANKING_TOLERANCE if for_selection else SCORING_TOLERANCE
    weights = np.zeros((len(signs), 0))
    scores = []
    for features in feature_sets:
        design = _add_intercept(features)
        weights = np.pad(weights, [(0, 0), (0, design.shape[1] - weights.shape[1])])
        fit_svm_newton(design[split.train], signs, weights, tolerance)
        is_correct = _predict_classes(design[split.test], weights, train_classes) == test_classes
        scores.append(is_correct @ sample_weights / sample_weights.sum())
    return np.array(scores)


def score_ridge_path(
    features: Matrix, target: FloatArray, split: TrainTestSplit, alphas: Sequence[float]
) -> FloatArray:
    """Return the test R² of `Ridge(alpha)` on dense or sparse `features`, for each of `alphas`."""
    from sklearn.linear_model import Ridge

    # With one copy of the target for each alpha, the Gram matrix is computed only once.
    targets = np.tile(target[split.train, None], len(alphas))
    model = Ridge(alpha=np.array(alphas)).fit(features[split.train], targets)
    predictions = model.predict(features[split.test]).reshape(-1, len(alphas))
    return np.array([compute_r2(target[split.test], predicted) for predicted in predictions.T])


def score_svm_path(
    features: Matrix, classes: IndexArray, split: TrainTestSplit, c_values: Sequence[float]
) -> FloatArray:
    """Return the test accuracy of `LinearSVC(C)` on dense or sparse `features`, for each C.

    Each fit starts from the previous weights, so `c_values` should be in ascending order.
    """
    signs, train_classes = _encode_one_vs_rest(classes[split.train])
    train = _add_intercept(features[split.train])
    test = _add_intercept(features[split.test])
    weights = np.zeros((len(signs), train.shape[1]))
    scores = []
    for c in c_values:
        # The problem at C has the solution of the problem at 1 on a design scaled by √C.
        scale = c**0.5
        weights /= scale
        if sparse.issparse(train) or features.shape[1] > MAX_NEWTON_COLUMNS:
            weights = fit_svm_lbfgs(scale * train, signs, weights)
        else:
            fit_svm_newton(scale * train, signs, weights, SCORING_TOLERANCE)
        weights *= scale
        scores.append(
            np.mean(_predict_classes(test, weights, train_classes) == classes[split.test])
        )
    return np.array(scores)


def _add_intercept(features: Matrix) -> Matrix:
    ones = np.ones((features.shape[0], 1))
    if sparse.issparse(features):
        return sparse.hstack([sparse.csr_array(ones), features], format="csr")
    return np.hstack([ones, features])


def _encode_one_vs_rest(classes: IndexArray) -> tuple[FloatArray, IndexArray]:
    """Return ±1 of shape (n_models, n_samples), and the distinct classes. Two need one model."""
    distinct_classes = np.unique(classes)
    positive_classes = distinct_classes[1:] if len(distinct_classes) == 2 else distinct_classes
    return np.where(classes == positive_classes[:, None], 1.0, -1.0), distinct_classes


def _predict_classes(design: Matrix, weights: FloatArray, classes: IndexArray) -> IndexArray:
    decisions = design @ weights.T
    class_indices = decisions[:, 0] > 0 if len(classes) == 2 else decisions.argmax(axis=1)
    return np.asarray(classes[class_indices.astype(int)])
