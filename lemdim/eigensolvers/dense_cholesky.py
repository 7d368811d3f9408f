"""Lanczos on the inverse of M, through a dense Cholesky factorization.

This is the fastest solver for a small `reg` on manifolds of high dimension, up to several thousand
points. There sparse factors would fill in, and a filter would need a degree in the thousands.
"""

from functools import partial

import numpy as np
from scipy.linalg.lapack import dtrtri

from lemdim.core.arrays import FloatArray
from lemdim.core.parallel import run_parallel
from lemdim.eigensolvers.alignment_matrix import AlignmentMatrix, orthonormalize_with_constant
from lemdim.eigensolvers.lanczos import compute_largest_eigenpairs, project_out_basis

# The height of a block row of the factor: enough for matrix products to run at full speed.
BLOCK_ROW_SIZE = 256
# The Lanczos block size, and the number of its vectors that one thread solves for. Narrower blocks
# need fewer vectors in total, but are limited by the memory bandwidth.
LANCZOS_WIDTH = 32
VECTORS_PER_JOB = 16
# Added to the diagonal, as a fraction of the norm of M, so that rounding leaves it definite.
SHIFT_RATIO = 1e-11
# Below this fraction of the norm, the rounding errors of a dense M affect an eigenvector.
MIN_RESOLVED_EIGENVALUE_RATIO = 1e-9
# The number of times that the subspace may grow by a block to reach a resolved eigenvalue.
MAX_EXTENSIONS = 4
# The factor takes 4 bytes per squared point: 100 MB at 5,000 points, and this at about 11,500.
MAX_FACTOR_BYTES = 512 << 20
# The cost per cubed point of the factorization, and per squared point of the solves, with and
# without the number of eigenvectors as a factor. Fitted to CPU times on 600 to 5,000 points.
FACTORIZATION_COST = 1 / 90
SOLVE_COST = 22
SOLVE_COST_PER_VECTOR = 1 / 3


def estimate_cholesky_cost(alignment: AlignmentMatrix, count: int) -> float:
    """Return the cost of `solve_dense_cholesky`, or infinity if its factor is too large."""
    n_points = alignment.n_points
    if 4 * n_points**2 > MAX_FACTOR_BYTES:
        return np.inf
    solve_cost = SOLVE_COST + SOLVE_COST_PER_VECTOR * alignment.count_required_vectors(count)
    return n_points**2 * (FACTORIZATION_COST * n_points + solve_cost)


def solve_dense_cholesky(alignment: AlignmentMatrix, count: int) -> FloatArray | None:
    """Return the smallest non-constant eigenvectors of M, of shape (n_points, count).

    Forming M = AᵀA squares the condition number, which mixes eigenvectors with tiny eigenvalues.
    Their span stays accurate, so the subspace is extended to include all of them, and they are then
    separated with A itself. Returns None if there are too many.
    """
    norm = alignment.estimate_norm()
    shift = SHIFT_RATIO * norm
    factor = CholeskyFactor(alignment, shift, constant_eigenvalue=norm)
    converged = orthonormalize_with_constant(np.empty((alignment.n_points, 0)))
    n_required = alignment.count_required_vectors(count)
    max_required = min(n_required + MAX_EXTENSIONS * LANCZOS_WIDTH, alignment.n_points - 1)
    while n_required <= max_required:
        operator = partial(_apply_deflated_inverse, factor, converged)
        n_missing = n_required + 1 - converged.shape[1]
        values, vectors = compute_largest_eigenpairs(
            operator, converged, n_missing, (0, 1 / shift), LANCZOS_WIDTH
        )
        converged = np.hstack([converged, vectors])
        # An eigenvalue near zero dominates the inverse. The next pass deflates it, and finds more.
        if len(values) < n_missing:
            continue
        if 1 / values[-1] > MIN_RESOLVED_EIGENVALUE_RATIO * norm:
            return alignment.refine_eigenvectors(converged[:, 1:])[:, :count]
        n_required += LANCZOS_WIDTH
    return None


class CholeskyFactor:
    """The upper triangular R with RᵀR = M + shift · I + constant_eigenvalue · 11ᵀ / n_points.

    R is stored as block rows of `BLOCK_ROW_SIZE` rows, each from its diagonal block on, and with
    that block inverted. Unlike a LAPACK factorization, this takes half the memory of M, and its
    matrix products are divided among the threads of the pool.
    """

    def __init__(self, alignment: AlignmentMatrix, shift: float, constant_eigenvalue: float):
        left = alignment.build_left_factor()

        def build_block_row(start: int) -> FloatArray:
            block_row = (
                left[start : start + BLOCK_ROW_SIZE] @ alignment.matrix[:, start:]
            ).toarray()
            block_row += constant_eigenvalue / alignment.n_points
            block_row[np.diag_indices(len(block_row))] += shift
            return np.asarray(block_row)

        self._starts = range(0, alignment.n_points, BLOCK_ROW_SIZE)
        self._block_rows = list(
            run_parallel([partial(build_block_row, start) for start in self._starts])
        )
        _factorize_block_row(self._block_rows[0])
        n_block_rows = len(self._block_rows)
        for source in range(n_block_rows - 1):
            targets = range(source + 1, n_block_rows)
            list(
                run_parallel(
                    [partial(self._update_block_row, source, target) for target in targets]
                )
            )

    def solve(self, columns: FloatArray) -> FloatArray:
        """Return (RᵀR)⁻¹ times `columns`, of shape (n_points, n_vectors)."""
        jobs = [
            partial(self._solve_rows, columns.T[start : start + VECTORS_PER_JOB])
            for start in range(0, columns.shape[1], VECTORS_PER_JOB)
        ]
        return np.vstack(list(run_parallel(jobs))).T

    def _update_block_row(self, source: int, target: int) -> None:
        """Eliminate the factorized block row `source` from `target`, and factorize that if next."""
        block_row = self._block_rows[target]
        trailing = self._block_rows[source][:, -block_row.shape[1] :]
        block_row -= trailing[:, : len(block_row)].T @ trailing
        if target == source + 1:
            _factorize_block_row(block_row)

    def _solve_rows(self, right_sides: FloatArray) -> FloatArray:
        """Solve for each row of `right_sides`, by forward and then back substitution."""
        rows = right_sides.copy()
        block_rows = list(zip(self._starts, self._block_rows, strict=True))
        for start, block_row in block_rows:
            stop = start + len(block_row)
            rows[:, start:stop] = rows[:, start:stop] @ block_row[:, : len(block_row)]
            rows[:, stop:] -= rows[:, start:stop] @ block_row[:, len(block_row) :]
        for start, block_row in reversed(block_rows):
            stop = start + len(block_row)
            rows[:, start:stop] -= rows[:, stop:] @ block_row[:, len(block_row) :].T
            rows[:, start:stop] = rows[:, start:stop] @ block_row[:, : len(block_row)].T
        return rows


def _factorize_block_row(block_row: FloatArray) -> None:
    """Overwrite the leading rows of a Schur complement with their block row of the factor."""
    n_rows = len(block_row)
    lower_inverse, _ = dtrtri(np.linalg.cholesky(block_row[:, :n_rows]), lower=True)
    block_row[:, n_rows:] = lower_inverse @ block_row[:, n_rows:]
    block_row[:, :n_rows] = lower_inverse.T


def _apply_deflated_inverse(
    factor: CholeskyFactor, converged: FloatArray, block: FloatArray
) -> FloatArray:
    """Apply the inverse to `block`, in the orthogonal complement of `converged`."""
    return project_out_basis(converged, factor.solve(block))
