"""The candidates of a search: the user's grid, completed by defaults and bounded by the data."""

from collections.abc import Sequence
from itertools import product
from math import log

from lemdim.core.exceptions import InputError, Parameter
from lemdim.core.hyperparameters import DEFAULT_REG, HIGH_REG, NeighborhoodParameters
from lemdim.preprocessing.dataset import TrainingSet
from lemdim.search.parameter_grid import ParameterGrid

# A small k follows sparsely sampled curves, and a large k averages out noise. A small `reg` unrolls
# thin sheets, and a large one keeps manifolds that curve in many directions from collapsing.
DEFAULT_NEIGHBORHOODS = (
    NeighborhoodParameters(3, 0.03),
    NeighborhoodParameters(5, 0.03),
    NeighborhoodParameters(6, 0.001),
    NeighborhoodParameters(8, 0.003),
    NeighborhoodParameters(11, 0.001),
    NeighborhoodParameters(12, 0.03),
    NeighborhoodParameters(32, 0.01),
    NeighborhoodParameters(64, 0.001),
    NeighborhoodParameters(64, 0.01),
)
DEFAULT_DIMENSIONS = (*range(1, 25), 28, 32, 40, 50)


def list_neighborhoods(grid: ParameterGrid) -> list[NeighborhoodParameters]:
    """Return every (k, reg) to search, before clipping."""
    if grid.has_default_neighborhoods:
        return list(DEFAULT_NEIGHBORHOODS)
    default_counts = {neighborhood.effective_n_neighbors for neighborhood in DEFAULT_NEIGHBORHOODS}
    pairs = product(grid.n_neighbors or sorted(default_counts), grid.reg or [DEFAULT_REG, HIGH_REG])
    return [NeighborhoodParameters(n_neighbors, reg) for n_neighbors, reg in pairs]


def find_nearest_neighborhood(
    grid: ParameterGrid, neighborhood: NeighborhoodParameters
) -> NeighborhoodParameters:
    """Replace k and reg by the nearest, in ratio, of the user's values for them, if any."""
    n_neighbors = neighborhood.effective_n_neighbors
    reg = neighborhood.effective_reg
    return NeighborhoodParameters(
        min(grid.n_neighbors or [n_neighbors], key=lambda value: abs(log(value / n_neighbors))),
        min(grid.reg or [reg], key=lambda value: abs(log(value / reg))),
    )


def get_max_neighbors(grid: ParameterGrid) -> int:
    """Return the largest k that a search of `grid` uses."""
    return max(neighborhood.effective_n_neighbors for neighborhood in list_neighborhoods(grid))


def list_dimensions(grid: ParameterGrid, dataset: TrainingSet, requested_max: int) -> Sequence[int]:
    """Return the user's values of d, or the defaults as far as `requested_max`."""
    if grid.n_components:
        return grid.n_components
    limit = min(
        DEFAULT_DIMENSIONS[-1], dataset.max_components, dataset.n_varying_features or len(dataset)
    )
    max_dimension = min([limit, *(d for d in DEFAULT_DIMENSIONS if d >= requested_max)])
    dimensions = {*DEFAULT_DIMENSIONS, dataset.signal.rank, max_dimension}
    return sorted(d for d in dimensions if d <= max_dimension)


def check_grid(grid: ParameterGrid, dataset: TrainingSet) -> None:
    """Raise `InputError` if `grid` has a k or d that `dataset` cannot support."""
    n_points = len(dataset)
    if grid.n_neighbors and max(grid.n_neighbors) >= n_points:
        raise InputError(
            Parameter("n_neighbors", max(grid.n_neighbors)),
            f" is too many for {n_points} distinct rows: the largest allowed is {n_points - 1}.",
        )
    n_groups = len(dataset.group_members)
    limit = dataset.max_components
    cause = f"the {n_groups} groups" if n_groups > 1 else f"the {n_points} distinct rows"
    n_features = dataset.diagnostics.n_features
    if n_features is not None and n_features <= limit:
        limit = n_features
        cause = f"{n_features} columns"
    if grid.n_components and max(grid.n_components) > limit:
        raise InputError(
            Parameter("n_components", max(grid.n_components)),
            f" is too many for {cause}: the largest allowed is {limit}.",
        )
