"""Modified LLE, LTSA and Hessian LLE, equal to scikit-learn's up to column signs and scales.

Each variant assembles M from one small block per point, computed from the principal axes of its
neighborhood. The blocks depend on `n_components`, so no variant is nested, but the axes do not.
"""

import threading
from abc import abstractmethod
from typing import Self, TypeAlias
from weakref import WeakKeyDictionary

import numpy as np
from scipy.sparse import csr_array

from lemdim.core.arrays import BoolArray, FloatArray
from lemdim.core.exceptions import EmbeddingError, Parameter
from lemdim.core.hyperparameters import DEFAULT_REG, NeighborhoodParameters
from lemdim.eigensolvers.alignment_matrix import AlignmentMatrix
from lemdim.embedding.base import EmbeddingResult, Reducer
from lemdim.embedding.lle import solve_embedding
from lemdim.embedding.local_pca import LocalPCA
from lemdim.geometry.points import BasePoints
from lemdim.geometry.sample_set import SampleSet

# A smaller α in modified LLE is rounding error, and no safe divisor. It arises in a symmetric
# neighborhood, where the entries of each minor axis can sum to zero.
MIN_ALPHA = 1e-6

# The embeddings of each point set, by (n_neighbors, n_components).
EmbeddingStore: TypeAlias = WeakKeyDictionary[BasePoints, dict[tuple[int, int], EmbeddingResult]]


class _LocalPCACache(threading.local):
    """Each thread's latest `LocalPCA` of each point set.

    One entry suffices, since a thread fits every `n_components` of one `n_neighbors` in turn.
    """

    def __init__(self) -> None:
        self.entries: WeakKeyDictionary[BasePoints, LocalPCA] = WeakKeyDictionary()


class LLEVariant(Reducer):
    """The base class of the methods that build their alignment matrix from a `LocalPCA`."""

    has_neighbors = True
    has_reg = False
    is_nested = False
    is_local = True
    # Whether offsets are from the neighbors' mean, and not from the point itself.
    centered: bool
    # The formula of `get_min_neighbors`, for the error message.
    min_neighbors_formula = "d + 2"

    def __init__(self) -> None:
        self._cache = _LocalPCACache()

    def __reduce__(self) -> tuple[type[Self], tuple[()]]:
        # The thread-local cache cannot be pickled.
        return type(self), ()

    def fit(
        self, data: SampleSet, neighborhood: NeighborhoodParameters, n_components: int
    ) -> EmbeddingResult:
        """Embed `data`, or raise `EmbeddingError` if `n_neighbors` is below the minimum."""
        n_neighbors = neighborhood.effective_n_neighbors
        min_neighbors = self.get_min_neighbors(n_components)
        if n_neighbors < min_neighbors:
            raise EmbeddingError(
                Parameter("method", self.name),
                " needs ",
                Parameter("n_neighbors"),
                f" of at least {self.min_neighbors_formula}, which is {min_neighbors} "
                f"at d = {n_components}, and here it is {n_neighbors}.",
            )
        return self._embed_points(data.points, n_neighbors, n_components)

    def get_min_neighbors(self, n_components: int) -> int:
        """Return the smallest valid `n_neighbors`.

        With fewer, half or all of the blocks would be zero, and the embedding arbitrary.
        """
        return n_components + 2

    @abstractmethod
    def build_matrix(self, local_pca: LocalPCA, n_components: int) -> csr_array:
        """Return the symmetric alignment matrix M, of shape (n_points, n_points)."""

    def _embed_points(
        self, points: BasePoints, n_neighbors: int, n_components: int
    ) -> EmbeddingResult:
        matrix = self.build_matrix(self._get_local_pca(points, n_neighbors), n_components)
        return solve_embedding(AlignmentMatrix.from_matrix(matrix, squared=False), n_components)

    def _get_local_pca(self, points: BasePoints, n_neighbors: int) -> LocalPCA:
        local_pca = self._cache.entries.get(points)
        if local_pca is None or local_pca.n_neighbors != n_neighbors:
            local_pca = LocalPCA.from_points(points, n_neighbors, centered=self.centered)
            self._cache.entries[points] = local_pca
        return local_pca


class LTSA(LLEVariant):
    """Local tangent space alignment.

    Instances with the same `store`, including those of `HessianLLE`, reuse each other's embeddings.
    """

    name = "ltsa"
    centered = True

    def __init__(self, store: EmbeddingStore | None = None) -> None:
        super().__init__()
        self._store = store

    def build_matrix(self, local_pca: LocalPCA, n_components: int) -> csr_array:
        """Sum the projectors orthogonal to the affine functions of the tangent coordinates."""
        constant = np.full_like(local_pca.axes[:, :1], local_pca.n_neighbors**-0.5)
        affine_basis = np.concatenate([constant, local_pca.axes[:, :n_components]], axis=1)
        return local_pca.assemble_blocks(affine_basis, np.full(affine_basis.shape[:2], -1.0))

    def _embed_points(
        self, points: BasePoints, n_neighbors: int, n_components: int
    ) -> EmbeddingResult:
        # Only the embeddings that Hessian LLE can have are worth their memory.
        if self._store is None or n_neighbors < _count_quadratic_terms(n_components):
            return super()._embed_points(points, n_neighbors, n_components)
        embeddings = self._store.setdefault(points, {})
        key = (n_neighbors, n_components)
        if key not in embeddings:
            embeddings[key] = super()._embed_points(points, n_neighbors, n_components)
        return embeddings[key]


class HessianLLE(LTSA):
    """Hessian LLE as scikit-learn implements it.

    scikit-learn penalizes everything orthogonal to the affine functions, not only the quadratic
    functions. The matrix is therefore LTSA's, and only the minimum `n_neighbors` differs.
    """

    name = "hessian"
    min_neighbors_formula = "d(d + 3)/2 + 1"

    def get_min_neighbors(self, n_components: int) -> int:
        """Return the number of coefficients of a quadratic in `n_components` variables."""
        return _count_quadratic_terms(n_components)


class ModifiedLLE(LLEVariant):
    """Modified LLE, which reconstructs each point with one weight vector per minor axis.

    As in scikit-learn, the regularization is always `DEFAULT_REG`.
    """

    name = "modified"
    centered = False

    def build_matrix(self, local_pca: LocalPCA, n_components: int) -> csr_array:
        """Sum the blocks WWᵀ of the weight vectors W, as low-rank updates of the identity."""
        k = local_pca.n_neighbors
        is_major = _find_major_axes(local_pca.eigenvalues, n_components)
        is_major = is_major[:, is_major.any(axis=0)]
        n_points, n_axes = is_major.shape
        axes = local_pca.axes[:, :n_axes]

        # Let P be the projector on the s minor axes, α² = 1ᵀP1 / s, and u = (1 − α) times LLE's
        # weights. Then WWᵀ = P + huᵀ + uhᵀ, where h = P1 / α + su / 2.
        n_minor = k - is_major.sum(axis=1, keepdims=True)
        projected_ones = _subtract_projections_from_ones(is_major, axes)
        norms = np.linalg.norm(projected_ones, axis=1, keepdims=True)
        alpha = norms / np.sqrt(np.maximum(n_minor, 1))
        u = (1 - alpha) * _compute_regularized_weights(local_pca.eigenvalues, local_pca.axes)
        h = projected_ones / np.where(alpha > MIN_ALPHA, alpha, np.inf) + n_minor * u / 2

        # The rank-one terms are the major axes, then h + u and h − u, then two constant vectors.
        vectors = np.zeros((n_points, n_axes + 4, k + 1))
        vectors[:, :n_axes, 1:] = axes
        vectors[:, n_axes, 1:] = h + u
        vectors[:, n_axes + 1, 1:] = h - u
        # Member 0 is the point itself, with minus the sum of its neighbors' entries. That changes
        # the identity in P to I + (k − 1) eeᵀ − e1ᵀ − 1eᵀ, which the two constant vectors supply.
        vectors[:, :, 0] = -vectors.sum(axis=2)
        vectors[:, n_axes + 2] = [(k + 1) / 2] + [-1] * k
        vectors[:, n_axes + 3] = [(k - 3) / 2] + [-1] * k
        update_scales = np.tile([0.5, -0.5, 0.5, -0.5], (n_points, 1))
        return local_pca.assemble_blocks(vectors, np.hstack([-1.0 * is_major, update_scales]))


def _count_quadratic_terms(n_variables: int) -> int:
    return n_variables * (n_variables + 3) // 2 + 1


def _find_major_axes(eigenvalues: FloatArray, n_components: int) -> BoolArray:
    """Return a mask, of shape (n_points, n_axes), of the axes that are not minor.

    The minor axes are the trailing ones whose ratio of variance to that of the preceding axes is
    below the median, over all points, of that ratio after `n_components` axes.
    """
    leading_sums = np.cumsum(eigenvalues, axis=1) + np.finfo(float).tiny
    ratios = (leading_sums[:, -1:] - leading_sums) / leading_sums
    threshold = np.median(ratios[:, min(n_components, ratios.shape[1]) - 1])
    is_major = eigenvalues > 0
    is_major[:, 1:] &= ratios[:, :-1] >= threshold
    return is_major


def _compute_regularized_weights(eigenvalues: FloatArray, axes: FloatArray) -> FloatArray:
    """Return LLE's weights, of shape (n_points, n_neighbors), from the Gram eigenpairs."""
    ridge = DEFAULT_REG * eigenvalues.sum(axis=1, keepdims=True) + np.finfo(float).tiny
    weights = _subtract_projections_from_ones(eigenvalues / (eigenvalues + ridge), axes)
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))


def _subtract_projections_from_ones(
    fractions: FloatArray | BoolArray, axes: FloatArray
) -> FloatArray:
    """Return 1 − Σ_j fractions_j (axes_jᵀ1) axes_j, of shape (n_points, n_neighbors)."""
    coefficients = axes.sum(axis=2) * fractions
    return np.asarray(1 - (coefficients[:, None] @ axes)[:, 0])
