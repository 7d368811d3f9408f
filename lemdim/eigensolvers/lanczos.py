"""The block Lanczos method with full reorthogonalization, for a symmetric linear operator."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from lemdim.core.arrays import FloatArray
from lemdim.core.jit import compile_kernel
from lemdim.core.simd import add_scaled_vector, allocate_aligned, compute_dot_product

# Maps an array of shape (n_points, n_vectors) to one of the same shape.
Operator: TypeAlias = Callable[[FloatArray], FloatArray]

# The largest residual of a converged eigenpair, relative to its scale: the eigenvalue, or its
# distance from the upper bound if that is smaller.
RESIDUAL_TOLERANCE = 1e-7
# The smallest scale, as a fraction of the eigenvalue. Below it, rounding errors dominate.
MIN_SCALE_RATIO = 1e-4
# Eigenvalues below this fraction of the largest are lost in its rounding error.
MIN_EIGENVALUE_RATIO = 1e-7
# Eigenvalues that differ by less than this fraction of their scale may be one multiple eigenvalue.
MULTIPLICITY_TOLERANCE = 1e-4
# One iteration seldom reduces the residual by more than this many decimal digits.
MAX_DIGITS_PER_ITERATION = 2
# An eigenpair with a larger relative residual has less than half of the required digits.
UNCONVERGED_RESIDUAL = RESIDUAL_TOLERANCE**0.5
# The cost of a convergence check is cubic in the size of the basis, which therefore grows by at
# least this fraction between checks.
MIN_GROWTH_PER_CHECK = 0.06
# A unit vector that is shorter than this after orthogonalization is orthogonalized again.
REORTHOGONALIZATION_THRESHOLD = 0.5
# The number of vectors per pass over a sparse matrix: one cache line of float64.
BLOCK_WIDTH = 8
# An arbitrary seed, which is unlikely to have generated the user's data as well.
START_BLOCK_SEED = 0x1E3D1A


def compute_largest_eigenpairs(
    operator: Operator,
    known: FloatArray,
    count: int,
    bounds: tuple[float, float] = (0, np.inf),
    width: int = BLOCK_WIDTH,
) -> tuple[FloatArray, FloatArray]:
    """Compute the largest eigenpairs of `operator` in the orthogonal complement of `known`.

    Parameters
    ----------
    operator : callable
        The symmetric operator, applied to arrays of shape (n_points, n_vectors).
    known : ndarray of shape (n_points, n_known)
        Orthonormal eigenvectors to deflate.
    count : int
        The number of eigenpairs requested.
    bounds : tuple of float, default=(0, inf)
        A lower bound on the requested eigenvalues, and an upper bound on all eigenvalues.
    width : int, default=8
        The block size. A block finds at most `width` copies of a multiple eigenvalue, so if it
        finds that many, the method restarts with twice the width.

    Returns
    -------
    eigenvalues : ndarray of shape (n_eigenpairs,)
        In descending order. There are fewer than `count` if the rest are below the lower bound, or
        below `MIN_EIGENVALUE_RATIO` times the largest.
    eigenvectors : ndarray of shape (n_points, n_eigenpairs)
        Orthonormal columns.
    """
    lower_bound, upper_bound = bounds
    n_points, n_known = known.shape
    # The rows are the known vectors, then the Krylov basis. The capacity doubles when needed.
    basis = np.empty((n_known + 3 * count + 16 * width, n_points))
    basis[:n_known] = known.T
    basis[n_known : n_known + width] = make_start_block(n_points, width).T
    # The operator's projection on the Krylov basis.
    projection = np.zeros((len(basis) + width, len(basis) + width))
    krylov_size = 0
    next_check_size = count + 3 * width
    while n_known + krylov_size + 2 * width <= n_points:
        end = n_known + krylov_size + width
        if end + width > len(basis):
            basis = np.vstack([basis, np.empty_like(basis)])
            projection = np.pad(projection, (0, len(basis) + width - len(projection)))
        if krylov_size == 0:
            _orthonormalize_block(basis[:n_known], basis[n_known:end], n_recent=n_known)
        next_block = basis[end : end + width]
        next_block[:] = operator(basis[end - width : end].T).T
        coefficients = _orthonormalize_block(basis[:end], next_block, n_recent=2 * width)
        krylov_size += width
        new_columns = slice(krylov_size - width, krylov_size)
        projection[: krylov_size + width, new_columns] = coefficients[n_known:]
        if krylov_size < next_check_size:
            continue

        values, ritz_coefficients = _solve_projected_problem(
            projection[:krylov_size, :krylov_size], count, lower_bound
        )
        scales = np.minimum(values, np.maximum(upper_bound - values, MIN_SCALE_RATIO * values))
        residuals = np.linalg.norm(coefficients[-width:] @ ritz_coefficients[-width:], axis=0)
        error = np.max(residuals / scales, initial=0)
        if error > RESIDUAL_TOLERANCE:
            # A convergence check costs as much as an iteration, so skip those that would fail.
            missing_digits = np.log10(error / RESIDUAL_TOLERANCE)
            n_iterations = int(missing_digits / MAX_DIGITS_PER_ITERATION + 0.5)
            # Each eigenpair that is far from convergence needs at least one more vector.
            n_unconverged = int(np.count_nonzero(residuals > UNCONVERGED_RESIDUAL * scales))
            min_growth = int(MIN_GROWTH_PER_CHECK * krylov_size)
            next_check_size = krylov_size + max(width * n_iterations, n_unconverged, min_growth)
            continue
        block_ranges = values[:-width] - values[width - 1 : -1]
        if np.any(block_ranges < MULTIPLICITY_TOLERANCE * scales[:-width]):
            return compute_largest_eigenpairs(operator, known, count, bounds, 2 * width)
        return values, basis[n_known:end].T @ ritz_coefficients

    # The Krylov basis would span the whole space, so solve the dense problem.
    complement = np.linalg.qr(known, "complete").Q[:, n_known:]
    values, ritz_coefficients = _solve_projected_problem(
        complement.T @ operator(complement), count, lower_bound
    )
    return values, complement @ ritz_coefficients


def make_start_block(n_points: int, width: int) -> FloatArray:
    """Return uniform noise of shape (n_points, width), which is the same on every call."""
    return np.random.default_rng(START_BLOCK_SEED).uniform(-1, 1, (n_points, width))


def project_out_basis(basis: FloatArray, block: FloatArray) -> FloatArray:
    """Subtract from `block`, in place, its projection on the orthonormal columns of `basis`."""
    block -= basis.dot(basis.T.dot(block))
    return block


def _solve_projected_problem(
    matrix: FloatArray, count: int, lower_bound: float
) -> tuple[FloatArray, FloatArray]:
    """Return up to `count` of the largest eigenpairs of a dense matrix (Rayleigh–Ritz)."""
    # Rounding makes a nearly singular inverse asymmetric, and using only one triangle would
    # propagate that error.
    values, vectors = np.linalg.eigh((matrix + matrix.T) / 2)
    threshold = max(lower_bound, MIN_EIGENVALUE_RATIO * values[-1])
    count = min(count, int(np.count_nonzero(values > threshold)))
    return values[::-1][:count], np.ascontiguousarray(vectors[:, ::-1][:, :count])


def _orthonormalize_block(basis: FloatArray, block: FloatArray, n_recent: int) -> FloatArray:
    """Orthonormalize the rows of `block` in place, against those of `basis` and each other.

    The last `n_recent` rows of `basis` are expected to hold most of the block, and are projected
    out first. Returns the coefficients of the original rows in the extended basis, of shape
    (len(basis) + len(block), len(block)).
    """
    coefficients = np.eye(len(basis) + len(block), len(block), -len(basis))
    basis_coefficients = coefficients[: len(basis)]
    block_coefficients = coefficients[len(basis) :]

    def project_out_rows(start: int) -> float:
        overlaps = block @ basis[start:].T
        np.subtract(block, overlaps @ basis[start:], out=block)
        basis_coefficients[start:] += overlaps.T @ block_coefficients
        return _apply_gram_schmidt(block, block_coefficients)

    project_out_rows(max(len(basis) - n_recent, 0))
    min_norm = 0.0
    # After a large cancellation, the remainder is partly rounding error and needs another pass.
    while min_norm < REORTHOGONALIZATION_THRESHOLD:
        min_norm = project_out_rows(0)
    return coefficients


@compile_kernel
def _apply_gram_schmidt(block: FloatArray, coefficients: FloatArray) -> float:
    """Orthonormalize the rows of `block` by modified Gram–Schmidt, and return the smallest norm.

    `coefficients` is updated so that ``coefficients.T @ block`` is unchanged.
    """
    min_norm = np.inf
    for i in range(len(block)):
        row = block[i]
        norm = np.sqrt(compute_dot_product(row, row))
        for point in range(len(row)):
            # A zero row is replaced by an arbitrary direction.
            row[point] = row[point] * (1 / norm) if norm else np.sin(point * point + i)
        for column in range(len(block)):
            coefficients[i, column] *= norm
        for j in range(i + 1, len(block)):
            overlap = compute_dot_product(row, block[j]) if norm else 0.0
            add_scaled_vector(block[j], -overlap, row)
            add_scaled_vector(coefficients[i], overlap, coefficients[j])
        min_norm = min(min_norm, norm)
    return min_norm


def allocate_block(n_points: int) -> FloatArray:
    """Return zeros of shape (n_points, BLOCK_WIDTH), with each row on one cache line."""
    return allocate_aligned((n_points, BLOCK_WIDTH))


def pad_block(columns: FloatArray) -> FloatArray:
    """Copy up to `BLOCK_WIDTH` columns into a new block, padded with zeros."""
    block = allocate_block(len(columns))
    block[:, : columns.shape[1]] = columns
    return block


def map_blocks(operator: Operator, columns: FloatArray) -> FloatArray:
    """Apply `operator`, which takes one block and may overwrite it, to any number of columns."""
    n_columns = columns.shape[1]
    blocks = [
        operator(pad_block(columns[:, start : start + BLOCK_WIDTH]))
        for start in range(0, n_columns, BLOCK_WIDTH)
    ]
    result = np.hstack(blocks) if len(blocks) > 1 else blocks[0]
    return result[:, :n_columns]
