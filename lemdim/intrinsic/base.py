"""Input validation and the result type that all intrinsic-dimension estimators use."""

from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from lemdim.core.arrays import to_dense
from lemdim.core.exceptions import InputError, Parameter
from lemdim.core.limits import MIN_ROWS
from lemdim.core.validation import as_matrix
from lemdim.geometry.points import BasePoints, CoordinatePoints

# The largest dimension and sample size that were simulated. No calibration holds beyond them.
MAX_DIMENSION = 64
MAX_CALIBRATED_ROWS = 5000

PointsLike: TypeAlias = ArrayLike | BasePoints


class Reading(NamedTuple):
    """The result of an intrinsic-dimension estimator.

    Attributes
    ----------
    dimension : float
        The estimated dimension.
    bound : {"lower", "upper"} or None, default=None
        Set if the estimate is at a limit: the true dimension is at least `dimension` if
        ``"lower"``, and at most `dimension` if ``"upper"``.
    """

    dimension: float
    bound: Literal["lower", "upper"] | None = None

    def clip_to_data(self, n_rows: int, n_features: int | None) -> "Reading":
        """Cap the dimension at ``min(n_features, n_rows - 1, 64)``.

        Parameters
        ----------
        n_rows : int
            The number of distinct samples.
        n_features : int or None
            The number of features, if it is known.

        Returns
        -------
        Reading
            An upper bound if `n_features` is the cap, a lower bound if another limit is, and
            otherwise this result unchanged.
        """
        max_dimension = min(MAX_DIMENSION, n_rows - 1)
        if n_features is not None and n_features <= min(self.dimension, max_dimension):
            return Reading(float(n_features), "upper" if n_features > 1 else None)
        if self.dimension >= max_dimension:
            return Reading(float(max_dimension), "lower")
        return self


def as_points(data: PointsLike) -> BasePoints:
    """Return the distinct rows of an (n_samples, n_features) array, in their original order.

    A `BasePoints` is assumed to be validated and deduplicated already.
    """
    if not isinstance(data, BasePoints):
        values = to_dense(as_matrix(data))
        _, first_indices = np.unique(values, axis=0, return_index=True)
        data = CoordinatePoints(values[np.sort(first_indices)])
    if len(data) < MIN_ROWS:
        raise InputError(
            f"Estimating the dimension requires {MIN_ROWS} distinct rows; the data has {len(data)}."
        )
    return data


def resolve_neighbor_count(
    name: str, requested: int | None, *, default: int, minimum: int, maximum: int
) -> int:
    """Validate the value of the parameter `name`. If it is None, cap `default` at `maximum`."""
    if requested is None:
        return min(default, maximum)
    if requested < minimum:
        raise InputError(
            Parameter(name, requested), f" is too small; it must be at least {minimum}."
        )
    if requested > maximum:
        raise InputError(
            Parameter(name, requested), f" is too large; it must be at most {maximum} here."
        )
    return requested


def subsample_points(data: PointsLike, random_state: int) -> BasePoints:
    """Return the distinct points, or a random `MAX_CALIBRATED_ROWS` of them if there are more."""
    points = as_points(data)
    if len(points) <= MAX_CALIBRATED_ROWS:
        return points
    rng = np.random.default_rng(random_state)
    return points.take(np.sort(rng.choice(len(points), MAX_CALIBRATED_ROWS, replace=False)))


def get_feature_count(points: BasePoints, n_features: int | None = None) -> int | None:
    """Return `n_features` if it is set, else the number of coordinates, or None for distances."""
    if n_features:
        return n_features
    return points.values.shape[1] if isinstance(points, CoordinatePoints) else None
