"""Rules that select a dimension and a candidate from their costs.

docs/method.md gives the reason for each constant.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from math import log
from typing import NamedTuple, overload

import numpy as np
from numpy.typing import ArrayLike

from lemdim.core.arrays import FloatArray, IndexArray
from lemdim.core.hyperparameters import DEFAULT_N_NEIGHBORS, HIGH_REG, Hyperparameters

# The cost added per unit of ln(1 + d). The minimal embedding has the lowest penalized cost.
DIMENSION_PENALTY = 0.68
# The dimensions selected with the penalty multiplied and divided by this factor are the ends of
# `reasonable_range`.
PENALTY_RANGE_FACTOR = 2.0


class CostCurve(NamedTuple):
    """The lowest cost at each dimension, over all values of `n_neighbors` and `reg`.

    Attributes
    ----------
    dimensions : ndarray of shape (n_dimensions,)
        The evaluated values of `n_components`, in ascending order.
    costs : ndarray of shape (n_dimensions,)
        The lowest cost at each of them, without the dimension penalty.
    """

    dimensions: IndexArray
    costs: FloatArray

    @classmethod
    def from_costs(
        cls, candidates: Iterable[Hyperparameters], costs: Iterable[float]
    ) -> "CostCurve":
        """Build the curve from the costs of individual candidates.

        Parameters
        ----------
        candidates : iterable of Hyperparameters
            The evaluated candidates, in any order.
        costs : iterable of float
            The cost of each candidate.

        Returns
        -------
        CostCurve
            The minimum of `costs` for each `n_components`.
        """
        min_costs: dict[int, float] = {}
        for candidate, cost in zip(candidates, costs, strict=True):
            dimension = candidate.n_components
            min_costs[dimension] = min(cost, min_costs.get(dimension, cost))
        dimensions = sorted(min_costs)
        return cls(np.array(dimensions), np.array([min_costs[d] for d in dimensions]))

    def truncate_at(self, dimension: int) -> "CostCurve":
        """Drop the end of the curve.

        Parameters
        ----------
        dimension : int
            The dimension that the result must cover.

        Returns
        -------
        CostCurve
            The curve up to and including its first dimension that is at least `dimension`, or the
            whole curve if there is none.
        """
        end = 1 + int(self.dimensions.searchsorted(dimension))
        return CostCurve(self.dimensions[:end], self.costs[:end])


class DimensionBounds(NamedTuple):
    """Bounds on the dimension that are known without embedding the data.

    Attributes
    ----------
    rank : int
        The number of directions that the data spans. More coordinates than this reduce nothing.
    layout : int, default=1
        The number of coordinates that the centroids of separated clusters need.
    """

    rank: int
    layout: int = 1


class DimensionChoice(NamedTuple):
    """A selected dimension and its uncertainty, as `Criterion.read` returns them.

    Attributes
    ----------
    dimension : int
        The selected `n_components`. It must be one of the curve's dimensions.
    sharp : bool
        Whether the selection is stable, such as under a change of the dimension penalty.
    reasonable_range : tuple of int
        The lowest and the highest dimension that the costs also support.
    """

    dimension: int
    sharp: bool
    reasonable_range: tuple[int, int]

    @classmethod
    def from_dimension(cls, dimension: int) -> "DimensionChoice":
        """Build a choice that has no estimate of its uncertainty.

        Parameters
        ----------
        dimension : int
            The selected `n_components`.

        Returns
        -------
        DimensionChoice
            A choice that is not sharp, and whose range holds only `dimension`.
        """
        return cls(dimension, sharp=False, reasonable_range=(dimension, dimension))


@dataclass(frozen=True)
class ScoredCandidate:
    """A candidate, its cost, and whether its embedding is unique."""

    candidate: Hyperparameters
    cost: float
    is_unique: bool


@overload
def compute_dimension_penalty(dimension: int, price: float = ...) -> float: ...
@overload
def compute_dimension_penalty(dimension: ArrayLike, price: float = ...) -> FloatArray: ...
def compute_dimension_penalty(
    dimension: ArrayLike, price: float = DIMENSION_PENALTY
) -> float | FloatArray:
    """Return ``price * ln((1 + dimension) / 2)``, elementwise, which is zero for one dimension.

    The penalty is concave, since each further coordinate has less to gain.
    """
    penalty: FloatArray = price * np.log(np.add(1, dimension) / 2)
    return penalty


def select_penalized_dimension(curve: CostCurve, bounds: DimensionBounds) -> DimensionChoice:
    """Select the dimension with the lowest penalized cost, within `bounds`.

    It is sharp if it is the same with the penalty multiplied or divided by `PENALTY_RANGE_FACTOR`.
    """
    curve = curve.truncate_at(max(bounds.rank, bounds.layout))
    penalties = compute_dimension_penalty(curve.dimensions)

    def minimize_cost(penalty_factor: float) -> int:
        return int(curve.dimensions[np.argmin(curve.costs + penalty_factor * penalties)])

    low = minimize_cost(PENALTY_RANGE_FACTOR)
    high = minimize_cost(1 / PENALTY_RANGE_FACTOR)
    min_dimension = int(curve.truncate_at(bounds.layout).dimensions[-1])
    return DimensionChoice(
        dimension=max(minimize_cost(1), min_dimension),
        sharp=min_dimension <= low == high,
        reasonable_range=(low, max(high, min_dimension)),
    )


def select_lowest_cost(scored_candidates: Iterable[ScoredCandidate]) -> Hyperparameters:
    """Return the candidate with the lowest cost.

    Ties go to a unique embedding, then to the `reg` nearest to `HIGH_REG`, then to the
    `n_neighbors` nearest to `DEFAULT_N_NEIGHBORS`.
    """

    def get_sort_key(scored: ScoredCandidate) -> tuple[float, bool, float, float]:
        neighborhood = scored.candidate.neighborhood
        reg_distance = abs(log(neighborhood.effective_reg / HIGH_REG))
        k_distance = abs(log(neighborhood.effective_n_neighbors / DEFAULT_N_NEIGHBORS))
        return scored.cost, not scored.is_unique, reg_distance, k_distance

    return min(scored_candidates, key=get_sort_key).candidate
