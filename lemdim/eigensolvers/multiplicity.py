"""Equal and nearly equal eigenvalues, whose eigenvectors are free to rotate.

All functions take the ascending result of `AlignmentMatrix.compute_singular_values`, since the
rounding errors of the solvers are proportional to the norm of A, and not to that of M.
"""

from itertools import pairwise

import numpy as np

from lemdim.core.arrays import FloatArray
from lemdim.eigensolvers.alignment_matrix import AlignmentMatrix
from lemdim.eigensolvers.dispatch import compute_smallest_eigenvectors
from lemdim.eigensolvers.lanczos import make_start_block

# Singular values that differ by less are equal up to rounding errors.
EQUALITY_TOLERANCE = 1e-13
# An eigenvector is reproducible to about 1e-5 if its gaps exceed the sum of these: a fraction of
# the singular value for the error of Lanczos, and an absolute term for rounding errors.
STABLE_RELATIVE_GAP = 1e-5
STABLE_ABSOLUTE_GAP = 1e-9


def fix_eigenspace_bases(
    alignment: AlignmentMatrix, vectors: FloatArray, singular_values: FloatArray
) -> FloatArray:
    """Rotate the `vectors` of each multiple eigenvalue in place, and return them.

    The new basis depends only on their span: it orthonormalizes the projections of fixed vectors.
    The null vectors of the closed classes already have a fixed basis.
    """
    first = min(alignment.n_classes - 1, len(singular_values))
    gaps = np.diff(singular_values[first:], prepend=-np.inf, append=np.inf)
    for start, stop in pairwise(first + np.flatnonzero(gaps > EQUALITY_TOLERANCE)):
        if stop - start > 1:
            eigenspace = vectors[:, start:stop]
            projections = eigenspace.T @ make_start_block(*eigenspace.shape)
            eigenspace[:] = eigenspace @ np.linalg.qr(projections).Q
    return vectors


def is_null_space_larger(alignment: AlignmentMatrix, singular_values: FloatArray) -> bool:
    """Return whether the computed eigenvectors are null vectors, and the next one is too."""
    count = len(singular_values) + 1
    if singular_values[-1] > EQUALITY_TOLERANCE or count == alignment.n_points:
        return False
    vectors = compute_smallest_eigenvectors(alignment, count)
    return bool(alignment.compute_singular_values(vectors)[-1] <= EQUALITY_TOLERANCE)


def count_stable_vectors(singular_values: FloatArray) -> int:
    """Return how many leading eigenvectors do not depend on the number that is computed."""
    min_gaps = STABLE_RELATIVE_GAP * singular_values[1:] + STABLE_ABSOLUTE_GAP
    is_tied_with_next = np.diff(singular_values) < min_gaps
    # The last value counts as tied, since the next one is unknown.
    return int(np.argmax(np.append(is_tied_with_next, True)))
