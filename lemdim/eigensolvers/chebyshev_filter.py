"""Chebyshev-filtered Lanczos: the smallest eigenvectors of M are the largest of a polynomial in M.

This is the fastest solver on manifolds of high dimension. There the LU factors of M would fill in,
but its eigenvalues are separated well enough for a polynomial of low degree.
"""

from dataclasses import dataclass
from functools import partial
from typing import TypeAlias

import numpy as np
from scipy.linalg import eigh_tridiagonal

from lemdim.core.arrays import FloatArray
from lemdim.core.jit import compile_kernel
from lemdim.core.simd import add_scaled_vector, compute_dot_product, load_vector, store_vector
from lemdim.eigensolvers.alignment_matrix import (
    AlignmentMatrix,
    CSRArrays,
    orthonormalize_with_constant,
    to_csr_arrays,
)
from lemdim.eigensolvers.lanczos import (
    BLOCK_WIDTH,
    allocate_block,
    compute_largest_eigenpairs,
    make_start_block,
    map_blocks,
    pad_block,
)

# The polynomial is about cosh(2 · STEEPNESS) at zero. A steeper one needs fewer iterations, but
# each is more expensive.
STEEPNESS = 2.2
# The cutoff is set above factor · n + offset eigenvalues if n are requested. The margin covers the
# error of the spectral density estimate, and leaves a gap after the last requested eigenvalue.
CUTOFF_MARGIN_FACTOR = 1.25
CUTOFF_MARGIN_OFFSET = 12
# The rank of a cutoff is the number of eigenvalues below it. These multiples of the lowest rank are
# compared: one beyond a cluster of tiny eigenvalues needs more iterations, but a far lower degree.
CUTOFF_RANK_MULTIPLES = (1, 2, 4)
# Lanczos takes about offset + slope · rank iterations, and each costs this much per point and
# iteration for the orthogonalization. Fitted on 1,800 to 8,000 samples of manifolds and images.
ITERATIONS_OFFSET = 7
ITERATIONS_PER_RANK = 0.2
ORTHOGONALIZATION_COST = 12
# The number of Lanczos steps in the first estimate of the spectral density. It must be even.
INITIAL_QUADRATURE_STEPS = 12
# From this many steps on, only the lowest quadrature nodes are computed.
MAX_FULL_QUADRATURE_STEPS = 500
# The estimate is precise enough once the weight of its lowest node is below this fraction of the
# eigenvalues under the cutoff, or once it has taken this many steps per degree of the filter.
MAX_LOWEST_WEIGHT_FRACTION = 0.6
MAX_QUADRATURE_STEPS_PER_DEGREE = 3
# The upper bound on the spectrum, as a multiple of the largest Ritz value, which underestimates it.
UPPER_BOUND_FACTOR = 1.02
# Added to a norm to prevent a division by zero.
MIN_NORM = 1e-300

# The left and right factors of M, in CSR format.
MatrixFactors: TypeAlias = tuple[CSRArrays, CSRArrays]
# The current block of a three-term recurrence, the previous block, and a workspace. Each has shape
# (n_points, BLOCK_WIDTH).
RecurrenceBuffers: TypeAlias = tuple[FloatArray, FloatArray, FloatArray]


@dataclass(frozen=True)
class ChebyshevFilter:
    """A Chebyshev polynomial that is within ±1 on [cutoff, upper_bound], and grows toward zero."""

    cutoff: float
    upper_bound: float

    @property
    def degree(self) -> int:
        """The degree. It is odd, so that an eigenvalue above `upper_bound` becomes negative."""
        return int(STEEPNESS * np.sqrt(self.upper_bound / self.cutoff)) | 1

    @property
    def value_at_zero(self) -> float:
        """The largest value that the polynomial can take on the spectrum of M."""
        ratio = (self.upper_bound + self.cutoff) / (self.upper_bound - self.cutoff)
        return float(np.cosh(self.degree * np.arccosh(ratio)))


def compute_cutoff_rank(alignment: AlignmentMatrix, count: int) -> float:
    """Return the smallest number of eigenvalues below the cutoff, for `count` eigenvectors."""
    return CUTOFF_MARGIN_FACTOR * alignment.count_required_vectors(count) + CUTOFF_MARGIN_OFFSET


def estimate_filter_cost(alignment: AlignmentMatrix, degree: float, cutoff_rank: float) -> float:
    """Return the cost of Lanczos on a filter with `cutoff_rank` eigenvalues below its cutoff."""
    n_iterations = ITERATIONS_OFFSET + ITERATIONS_PER_RANK * cutoff_rank
    orthogonalization_cost = ORTHOGONALIZATION_COST * alignment.n_points * n_iterations
    return n_iterations * (degree * alignment.n_entries + orthogonalization_cost)


def solve_chebyshev_filtered(
    alignment: AlignmentMatrix, count: int, max_cost: float
) -> FloatArray | None:
    """Return the smallest non-constant eigenvectors of M, of shape (n_points, count).

    Returns None if the estimated cost exceeds `max_cost`, or if the filter's cutoff is too low.
    """
    n_points = alignment.n_points
    factors = (to_csr_arrays(alignment.build_left_factor()), to_csr_arrays(alignment.matrix))
    n_required = alignment.count_required_vectors(count)
    polynomial = _build_filter(alignment, factors, compute_cutoff_rank(alignment, count), max_cost)
    if polynomial is None:
        return None
    previous = allocate_block(n_points)
    workspace = allocate_block(n_points)

    def filter_block(block: FloatArray) -> FloatArray:
        buffers = (block, previous, workspace)
        filtered = _apply_filter(
            factors, polynomial.cutoff, polynomial.upper_bound, polynomial.degree, buffers
        )
        return filtered.copy()

    constant = orthonormalize_with_constant(np.empty((n_points, 0)))
    # Values below 1 come from eigenvalues above the cutoff, where the filter is not monotonic.
    values, vectors = compute_largest_eigenpairs(
        partial(map_blocks, filter_block), constant, n_required, (1, polynomial.value_at_zero)
    )
    if len(values) < n_required:
        return None
    return alignment.fix_null_basis(vectors)[:, :count]


def _build_filter(
    alignment: AlignmentMatrix, factors: MatrixFactors, min_rank: float, max_cost: float
) -> ChebyshevFilter | None:
    """Return the cheapest filter with at least about `min_rank` eigenvalues below its cutoff.

    The spectral density of M is estimated by stochastic Lanczos quadrature: the recurrence, started
    from random signs, gives the nodes of a Gauss rule, and each weight is a number of eigenvalues.
    Returns None if the estimated cost exceeds `max_cost`.
    """
    n_points = alignment.n_points
    ranks = min_rank * np.array(CUTOFF_RANK_MULTIPLES)
    signs = np.sign(make_start_block(n_points, BLOCK_WIDTH))
    start_block = pad_block(signs / np.sqrt(signs.size))
    buffers = (start_block, allocate_block(n_points), allocate_block(n_points))
    diagonal = np.empty(0)
    off_diagonal = np.zeros(1)
    upper_bound = 0.0
    while True:
        n_previous_steps = len(diagonal)
        # Extend the recurrence by a third, rounded down to an even number of steps.
        n_new_steps = n_previous_steps // 6 * 2 or INITIAL_QUADRATURE_STEPS
        diagonal = np.append(diagonal, np.empty(n_new_steps))
        off_diagonal = np.append(off_diagonal, np.empty(n_new_steps))
        _run_lanczos_steps(
            factors, diagonal[n_previous_steps:], off_diagonal[n_previous_steps:], buffers
        )
        nodes, weights = _compute_gauss_rule(diagonal, off_diagonal[1:-1], ranks[-1])
        counts = n_points * weights
        upper_bound = max(upper_bound, UPPER_BOUND_FACTOR * nodes[-1])
        cutoffs = np.interp(ranks, np.cumsum(counts) - counts, nodes)
        cutoffs = np.maximum(cutoffs, upper_bound * np.finfo(float).eps)
        polynomials = [ChebyshevFilter(float(cutoff), upper_bound) for cutoff in cutoffs]
        costs = [
            estimate_filter_cost(alignment, polynomial.degree, rank)
            for polynomial, rank in zip(polynomials, ranks, strict=True)
        ]
        best_index = int(np.argmin(costs))
        if costs[best_index] > max_cost:
            return None
        polynomial = polynomials[best_index]
        is_resolved = counts[0] < MAX_LOWEST_WEIGHT_FRACTION * ranks[best_index]
        if is_resolved or len(diagonal) > MAX_QUADRATURE_STEPS_PER_DEGREE * polynomial.degree:
            return polynomial


def _compute_gauss_rule(
    diagonal: FloatArray, off_diagonal: FloatArray, n_below_cutoff: float
) -> tuple[FloatArray, FloatArray]:
    """Return the ascending nodes and the weights of a tridiagonal matrix's Gauss rule."""
    # For a long recurrence, all eigenvectors would exhaust the memory, and an earlier rule has
    # already found the largest node.
    needs_all_nodes = len(diagonal) < max(MAX_FULL_QUADRATURE_STEPS, 4 * n_below_cutoff)
    nodes, eigenvectors = eigh_tridiagonal(
        diagonal,
        off_diagonal,
        select="a" if needs_all_nodes else "i",
        select_range=(0, int(3 * n_below_cutoff)),
    )
    return nodes, eigenvectors[0] ** 2


@compile_kernel
def _run_lanczos_steps(
    factors: MatrixFactors,
    diagonal: FloatArray,
    off_diagonal: FloatArray,
    buffers: RecurrenceBuffers,
) -> None:
    """Fill `diagonal` and ``off_diagonal[1:]``, treating each block as one long vector.

    The number of steps must be even, since each step swaps the current and the previous buffer.
    """
    for step in range(len(diagonal)):
        buffers = _step_recurrence(factors, 1.0, 0.0, -off_diagonal[step], buffers)
        current_block, previous_block, _ = buffers
        current = current_block.ravel()
        previous = previous_block.ravel()
        diagonal[step] = compute_dot_product(previous, current)
        add_scaled_vector(current, -diagonal[step], previous)
        norm = np.sqrt(compute_dot_product(current, current)) + MIN_NORM
        off_diagonal[step + 1] = norm
        for index in range(len(current)):
            current[index] *= 1 / norm


@compile_kernel
def _apply_filter(
    factors: MatrixFactors,
    cutoff: float,
    upper_bound: float,
    degree: int,
    buffers: RecurrenceBuffers,
) -> FloatArray:
    """Return the polynomial in M times the current block. All three buffers are overwritten."""
    radius = (upper_bound - cutoff) / 2
    center = (upper_bound + cutoff) / 2
    for step in range(degree):
        # T₁(x) = x, and Tₙ₊₁(x) = 2x Tₙ(x) − Tₙ₋₁(x).
        scale = 2 / radius if step else 1 / radius
        previous_coefficient = -1.0 if step else 0.0
        buffers = _step_recurrence(factors, -scale, scale * center, previous_coefficient, buffers)
    current, _, _ = buffers
    return current


@compile_kernel
def _step_recurrence(
    factors: MatrixFactors, a: float, b: float, c: float, buffers: RecurrenceBuffers
) -> RecurrenceBuffers:
    """Compute a · M · current + b · current + c · previous, and return it as the current block."""
    left, right = factors
    current, previous, workspace = buffers
    indptr, indices, data = right
    for i in range(len(current)):
        row = 0 * load_vector(BLOCK_WIDTH, current, i)
        for entry in range(indptr[i], indptr[i + 1]):
            row += data[entry] * load_vector(BLOCK_WIDTH, current, indices[entry])
        store_vector(a * row, workspace, i)
    indptr, indices, data = left
    for i in range(len(current)):
        row = b * load_vector(BLOCK_WIDTH, current, i) + c * load_vector(BLOCK_WIDTH, previous, i)
        for entry in range(indptr[i], indptr[i + 1]):
            row += data[entry] * load_vector(BLOCK_WIDTH, workspace, indices[entry])
        store_vector(row, previous, i)
    return previous, current, workspace
