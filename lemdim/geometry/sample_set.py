"""A point set together with the feature matrix that it was computed from."""

from dataclasses import dataclass
from functools import cached_property

from lemdim.core.arrays import FloatArray, IndexArray, Matrix, to_dense
from lemdim.core.exceptions import InputError, Parameter
from lemdim.geometry.denoising import SignalSubspace, find_signal_subspace
from lemdim.geometry.points import BasePoints


@dataclass(frozen=True)
class SampleSet:
    """The samples to embed, as points and as features.

    Attributes
    ----------
    points : BasePoints
        The geometry of the samples.
    rows : ndarray of shape (n_points,)
        The row of `matrix` for each point.
    matrix : ndarray or sparse array of shape (n_rows, n_features), or None
        The features, or None if the input was a distance matrix.
    feature_names : list of str or None
        The names of the columns of `matrix`, if it has any.
    """

    points: BasePoints
    rows: IndexArray
    matrix: Matrix | None
    feature_names: list[str] | None

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def signal(self) -> SignalSubspace:
        """The principal components above the noise floor, computed on first use."""
        return find_signal_subspace(self.points)

    def features(self, needed_by: str | Parameter, columns: IndexArray | None = None) -> FloatArray:
        """Return the points' features, in the units of the input.

        Parameters
        ----------
        needed_by : str or Parameter
            What requires the features. It is the subject of the error message.
        columns : ndarray of int, optional
            The indices of the features to return. By default, all.

        Returns
        -------
        ndarray of shape (n_points, n_columns)
            The features, as float64.

        Raises
        ------
        InputError
            If the input was a distance matrix.
        """
        if self.matrix is None:
            raise InputError(
                needed_by,
                " needs features, and ",
                Parameter("metric", "precomputed"),
                " gives only distances.",
            )
        matrix = self.matrix if columns is None else self.matrix[:, columns]
        return to_dense(matrix[self.rows])

    def get_feature_name(self, column: int) -> str:
        """Return the name of the feature at index `column`, such as "x3" if it has none."""
        return self.feature_names[column] if self.feature_names else f"x{column}"
