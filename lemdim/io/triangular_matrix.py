"""Complete a distance matrix of which the file stores only one triangle."""

from dataclasses import replace

import numpy as np

from lemdim.core.exceptions import InputError
from lemdim.io.raw_table import RawTable
from lemdim.io.read_options import ReadOptions
from lemdim.io.sampling import MIN_PATTERN_ROWS


def mirror_triangular_matrix(table: RawTable, options: ReadOptions) -> RawTable:
    """Mirror the leading or trailing square block of `table`, if one of its triangles is empty.

    With `options.distances`, a triangle of zeros is empty too. Raises `InputError` if the diagonal
    of a triangular block is neither empty nor zero.
    """
    n_rows, n_columns = table.values.shape
    is_dense = isinstance(table.values, np.ndarray)
    if options.features or not is_dense or not MIN_PATTERN_ROWS <= n_rows <= n_columns:
        return table
    for start in (n_columns - n_rows, 0):
        columns = slice(start, start + n_rows)
        block = table.values[:, columns]
        is_empty = ~(np.abs(block) > 0) if options.distances else np.isnan(block)
        is_lower_empty = all(is_empty[row, :row].all() for row in range(n_rows))
        is_upper_empty = all(is_empty[:row, row].all() for row in range(n_rows))
        if is_lower_empty == is_upper_empty:
            continue
        if np.nan_to_num(block.diagonal()).any():
            raise InputError(
                "The matrix is triangular and its diagonal is not zero, so it holds neither "
                "features nor distances. Convert similarities to distances."
            )
        values = table.values.copy()
        values[:, columns] = np.where(is_empty, block.T, block)
        np.fill_diagonal(values[:, columns], 0)
        return replace(table, values=values).append_notes("Mirrored a triangular matrix.")
    return table
