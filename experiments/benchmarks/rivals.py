"""Baseline methods of selecting the dimension d."""

import warnings

import numpy as np
import skdim
from scipy.spatial.distance import pdist, squareform
from sklearn.manifold import Isomap

ESTIMATORS = {
    "MLE": skdim.id.MLE,
    "TLE": skdim.id.TLE,
}
# An estimator measures a larger scale on a sparser subsample.
SUBSAMPLING_FACTORS = (1, 4, 12)
ISOMAP_NEIGHBORS = (5, 8, 12, 20)
# Limits on the samples that a baseline is fitted on, and that Isomap is scored on.
MAX_SAMPLES = 1000
MIN_SUBSAMPLE_SIZE = 50
N_SCORED_SAMPLES = 400
# Isomap's residual variance may exceed its minimum by this, plus a tenth of its range.
RESIDUAL_VARIANCE_TOLERANCE = 0.01
# Singular values below this fraction of the largest are rounding errors.
MIN_SINGULAR_VALUE_RATIO = 1e-8


def estimate_levina_bickel(X):
    """Return scikit-dimension's maximum-likelihood estimate, rounded to a valid d."""
    estimate = skdim.id.MLE().fit(np.unique(X, axis=0)).dimension_
    return int(np.clip(np.round(estimate), 1, X.shape[1]))


def fit_isomap(X, n_neighbors, max_components=25):
    """Return Isomap's embedding, and the dimension that it selects.

    That is the smallest d whose residual variance is within the tolerance of the minimum.
    """
    n_components = min(max_components, X.shape[1], len(X) - 2)
    with warnings.catch_warnings(action="ignore"):
        model = Isomap(n_neighbors=n_neighbors, n_components=n_components).fit(X)
    geodesics = squareform(model.dist_matrix_[:N_SCORED_SAMPLES, :N_SCORED_SAMPLES], checks=False)
    Y = model.embedding_[:N_SCORED_SAMPLES]
    dimensions = range(1, Y.shape[1] + 1)
    curve = np.array([1 - np.corrcoef(geodesics, pdist(Y[:, :d]))[0, 1] ** 2 for d in dimensions])
    threshold = curve.min() + RESIDUAL_VARIANCE_TOLERANCE + np.ptp(curve) / 10
    return model.embedding_, dimensions[np.argmax(curve <= threshold)]


def denoise_with_pca(X):
    """Return the principal components above Gavish and Donoho's threshold for unknown noise."""
    U, singular_values, _ = np.linalg.svd(X - X.mean(axis=0), full_matrices=False)
    aspect_ratio = min(X.shape) / max(X.shape)
    threshold = np.polyval([0.56, -0.95, 1.82, 1.43], aspect_ratio) * np.median(singular_values)
    threshold = max(threshold, MIN_SINGULAR_VALUE_RATIO * singular_values[0])
    n_components = max(2, np.sum(singular_values > threshold))
    return (U * singular_values)[:, :n_components]


def estimate_with_skdim(X):
    """Return scikit-dimension's rounded default estimates, with NaN where one fails."""
    with warnings.catch_warnings(action="ignore"):
        return {
            name: np.round(estimator_class().fit(X).dimension_).clip(1)
            for name, estimator_class in ESTIMATORS.items()
        }


def estimate_at_all_scales(X):
    """Return estimates for X and for subsamples of its denoised form, keyed "name: variant"."""
    denoised = np.random.default_rng(0).permutation(denoise_with_pca(X))[:MAX_SAMPLES]
    variants = {"as given": X[:MAX_SAMPLES]}
    for factor in SUBSAMPLING_FACTORS:
        n_samples = max(len(denoised) // factor, MIN_SUBSAMPLE_SIZE)
        variants[f"cut, 1 in {factor}"] = denoised[:n_samples]
    return {
        f"{name}: {variant}": estimate
        for variant, points in variants.items()
        for name, estimate in estimate_with_skdim(points).items()
    }


def select_best_variants(scores):
    """Return each baseline's highest score, from a Series indexed by "baseline: variant"."""
    baseline_names = scores.index.str.partition(":").get_level_values(0)
    return scores.groupby(baseline_names, sort=False).max()
