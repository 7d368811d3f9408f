"""Logarithms of symmetric matrices, for the Log-Euclidean distance (Arsigny et al. 2006)."""

from collections.abc import Callable

import numpy as np

from lemdim.core.arrays import FloatArray

# An eigenvalue below this fraction of the largest magnitude is treated as rounding error.
MIN_EIGENVALUE_RATIO = 1e-10


def map_eigenvalues(matrix: FloatArray, function: Callable[[FloatArray], FloatArray]) -> FloatArray:
    """Return V diag(f(λ)) Vᵀ for symmetric matrices V diag(λ) Vᵀ of shape (..., n, n)."""
    eigenvalues, eigenvectors = np.linalg.eigh(matrix)
    return np.asarray((eigenvectors * function(eigenvalues)[..., None, :]) @ eigenvectors.mT)


def compute_matrix_log(matrix: FloatArray, log_scale: float = 0.0) -> FloatArray:
    """Return Log A = V diag(ln |λ|) Vᵀ for the symmetric A = exp(`log_scale`) · `matrix`.

    For a positive definite A this is the matrix logarithm. A distance matrix has negative
    eigenvalues, so the result is the logarithm of |A|. A negligible λ contributes 0.
    """

    def compute_log_magnitudes(eigenvalues: FloatArray) -> FloatArray:
        magnitudes = np.abs(eigenvalues)
        is_significant = magnitudes > MIN_EIGENVALUE_RATIO * magnitudes.max()
        logarithms = np.log(np.where(is_significant, magnitudes, 1.0)) + log_scale
        return np.asarray(is_significant * logarithms)

    return map_eigenvalues(matrix, compute_log_magnitudes)
