"""Edge lengths in an embedding, measured in a local metric so that smooth stretching has no effect.

Around each point, least squares finds the linear map from offsets in the embedding back to offsets
in the data. The map undoes a stretch. It cannot restore a direction that the embedding has lost, so
edges along that direction are too short.
"""

from math import ceil

import numpy as np

from lemdim.core.arrays import FloatArray, IndexArray
from lemdim.core.jit import compile_kernel
from lemdim.core.parallel import map_batches
from lemdim.core.simd import allocate_aligned, load_vector, store_vector, sum_vector
from lemdim.geometry.points import BasePoints

# The largest neighborhood that the kernels take. They hold one in a SIMD vector of this width.
MAX_NEIGHBORHOOD_SIZE = 32
# The number of dimensions per SIMD vector: one cache line of float32.
DIMENSION_BLOCK_WIDTH = 16
# The regularization of the local least squares: a fraction of the mean squared norm of the offsets'
# columns, plus an absolute term, in squared units of the embedding.
TRACE_REGULARIZATION = 1e-5
ABSOLUTE_REGULARIZATION = 1e-16


def compute_neighborhood_grams(
    points: BasePoints, neighbors: IndexArray, unit: float
) -> FloatArray:
    """Return the Gram matrix of the offsets from each point to its `neighbors`, divided by unit².

    The result is float32 of shape (n_points, n_neighbors, MAX_NEIGHBORHOOD_SIZE), zero-padded.
    """
    n_points, n_neighbors = neighbors.shape
    indices = np.arange(n_points)
    grams = allocate_aligned((n_points, n_neighbors, MAX_NEIGHBORHOOD_SIZE), np.float32)

    def fill_batch(batch: slice) -> None:
        batch_grams = points.compute_grams(indices[batch], neighbors[batch])
        grams[batch, :, :n_neighbors] = batch_grams / unit**2

    map_batches(fill_batch, n_points, points.estimate_gram_bytes(n_neighbors))
    return grams


def compute_edge_lengths(
    coordinates: FloatArray, neighbors: IndexArray, grams: FloatArray, edges: IndexArray
) -> FloatArray:
    """Compute the length of each edge in every leading subset of the columns of `coordinates`.

    Parameters
    ----------
    coordinates : ndarray of shape (n_points, n_components)
        The embedding.
    neighbors : ndarray of shape (n_points, n_neighbors)
        The neighborhoods on which the local maps are fitted.
    grams : ndarray of shape (n_points, n_neighbors, MAX_NEIGHBORHOOD_SIZE)
        The result of `compute_neighborhood_grams`.
    edges : ndarray of shape (n_edges, 2)
        The point indices of each edge.

    Returns
    -------
    ndarray of shape (n_components, n_edges)
        Row j has the lengths in the first j + 1 columns. The squared length of an edge is the mean
        over the metrics at its two endpoints.

    Notes
    -----
    The metric at a point is C⁻¹ ZᵀΓZ C⁻¹, where Z holds the neighbors' offsets in the embedding, Γ
    is their Gram matrix in the data, and C = ZᵀZ = LLᵀ. With Q = ZL⁻ᵀ, an offset δ has the squared
    length wᵀ(QᵀΓQ)w, where w = L⁻¹δ. L is triangular, so the same quantities for fewer columns are
    leading blocks, and one pass gives all dimensions.
    """
    n_points, n_components = coordinates.shape
    padded_width = ceil(n_components / DIMENSION_BLOCK_WIDTH) * DIMENSION_BLOCK_WIDTH
    # For each point, the transposes of L⁻¹ and TL⁻¹, concatenated horizontally. T is the lower
    # triangle of QᵀΓQ with its off-diagonal entries doubled, so that column a adds
    # (L⁻¹δ)_a (TL⁻¹δ)_a to the squared length.
    maps = allocate_aligned((n_points, n_components, 2 * padded_width), np.float32)

    def fit_batch(batch: slice) -> None:
        _fit_local_maps(coordinates, batch.start, neighbors[batch], grams[batch], maps[batch])

    map_batches(fit_batch, n_points, 4 * grams[0].nbytes)
    return _measure_edges(coordinates, maps, edges)


@compile_kernel
def _fit_local_maps(  # noqa: C901
    coordinates: FloatArray,
    first_point: int,
    neighbors: IndexArray,
    grams: FloatArray,
    maps: FloatArray,
) -> None:
    """Fill `maps` for a batch of points that starts at row `first_point` of `coordinates`."""
    n_points, n_neighbors = neighbors.shape
    d = maps.shape[1]
    padded_width = maps.shape[2] // 2
    # These hold Zᵀ, L⁻¹, Qᵀ and Tᵀ.
    offsets = np.zeros((d, MAX_NEIGHBORHOOD_SIZE))
    whitening = np.zeros((d, padded_width))
    basis = np.zeros((d, MAX_NEIGHBORHOOD_SIZE), np.float32)
    triangular_form = np.zeros((d, padded_width), np.float32)
    for point in range(n_points):
        center = first_point + point
        for j in range(n_neighbors):
            for a in range(d):
                offsets[a, j] = coordinates[neighbors[point, j], a] - coordinates[center, a]
        _orthonormalize_offsets(offsets, whitening)
        for a in range(d):
            for j in range(MAX_NEIGHBORHOOD_SIZE):
                basis[a, j] = offsets[a, j]
            for b in range(a + 1):
                maps[point, b, a] = whitening[a, b]
        gram = grams[point]
        point_maps = maps[point]
        for a in range(d):
            gram_product = 0 * load_vector(MAX_NEIGHBORHOOD_SIZE, basis, a)
            for j in range(n_neighbors):
                gram_product += basis[a, j] * load_vector(MAX_NEIGHBORHOOD_SIZE, gram, j)
            for b in range(a + 1):
                entry = sum_vector(gram_product * load_vector(MAX_NEIGHBORHOOD_SIZE, basis, b))
                triangular_form[b, a] = entry * np.float32(1 + (b < a))
        for start in range(0, padded_width, DIMENSION_BLOCK_WIDTH):
            for b in range(d):
                column = 0 * load_vector(DIMENSION_BLOCK_WIDTH, triangular_form, b)
                for a in range(b, d):
                    form_row = load_vector(DIMENSION_BLOCK_WIDTH, triangular_form, a, start)
                    column += point_maps[b, a] * form_row
                store_vector(column, point_maps, b, padded_width + start)


@compile_kernel
def _orthonormalize_offsets(offsets: FloatArray, whitening: FloatArray) -> None:
    """Apply regularized Gram–Schmidt to the rows of `offsets`, in place.

    `whitening` receives the lower triangular matrix that maps the original rows to the new ones.
    """
    d, padded_width = whitening.shape
    regularization = np.empty(d)
    trace = 0.0
    for a in range(d):
        row = load_vector(MAX_NEIGHBORHOOD_SIZE, offsets, a)
        trace += sum_vector(row * row)
        # The regularization makes the metric zero where a neighborhood has collapsed to a point.
        regularization[a] = TRACE_REGULARIZATION * trace / (a + 1) + ABSOLUTE_REGULARIZATION
        for b in range(padded_width):
            whitening[a, b] = a == b
    for a in range(d):
        row = load_vector(MAX_NEIGHBORHOOD_SIZE, offsets, a)
        scale = 1 / np.sqrt(regularization[a] + sum_vector(row * row))
        row *= scale
        store_vector(row, offsets, a)
        for start in range(0, a + 1, DIMENSION_BLOCK_WIDTH):
            scaled = scale * load_vector(DIMENSION_BLOCK_WIDTH, whitening, a, start)
            store_vector(scaled, whitening, a, start)
        for b in range(a + 1, d):
            later_row = load_vector(MAX_NEIGHBORHOOD_SIZE, offsets, b)
            overlap = sum_vector(row * later_row)
            store_vector(later_row - overlap * row, offsets, b)
            for start in range(0, a + 1, DIMENSION_BLOCK_WIDTH):
                projection = overlap * load_vector(DIMENSION_BLOCK_WIDTH, whitening, a, start)
                remainder = load_vector(DIMENSION_BLOCK_WIDTH, whitening, b, start) - projection
                store_vector(remainder, whitening, b, start)


@compile_kernel
def _measure_edges(coordinates: FloatArray, maps: FloatArray, edges: IndexArray) -> FloatArray:
    """Return the edge lengths under `maps`, as float32 of shape (n_components, n_edges)."""
    d = maps.shape[1]
    padded_width = maps.shape[2] // 2
    rows = maps.reshape(len(maps) * d, 2 * padded_width)
    lengths = np.empty((d, len(edges)), np.float32)
    terms = np.empty((1, padded_width), np.float32)
    for edge in range(len(edges)):
        i, j = edges[edge, 0], edges[edge, 1]
        for start in range(0, d, DIMENSION_BLOCK_WIDTH):
            # These accumulate L⁻¹δ and TL⁻¹δ at each endpoint.
            zeros = 0 * load_vector(DIMENSION_BLOCK_WIDTH, rows, i * d)
            whitened_i = whitened_j = mapped_i = mapped_j = zeros
            mapped_start = padded_width + start
            for b in range(min(d, start + DIMENSION_BLOCK_WIDTH)):
                offset = coordinates[i, b] - coordinates[j, b]
                whitened_i += offset * load_vector(DIMENSION_BLOCK_WIDTH, rows, i * d + b, start)
                whitened_j += offset * load_vector(DIMENSION_BLOCK_WIDTH, rows, j * d + b, start)
                mapped_i += offset * load_vector(
                    DIMENSION_BLOCK_WIDTH, rows, i * d + b, mapped_start
                )
                mapped_j += offset * load_vector(
                    DIMENSION_BLOCK_WIDTH, rows, j * d + b, mapped_start
                )
            store_vector((whitened_i * mapped_i + whitened_j * mapped_j) / 2, terms, 0, start)
        squared_length = np.float32(0)
        for a in range(d):
            squared_length += terms[0, a]
            lengths[a, edge] = np.sqrt(max(squared_length, np.float32(0)))
    return lengths
