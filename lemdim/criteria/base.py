"""The base class of the criteria, and the reference data that they compare embeddings with."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np
import pandas as pd

from lemdim.core.arrays import FloatArray, IndexArray, select_evenly_spaced
from lemdim.core.exceptions import InputError
from lemdim.core.hyperparameters import Hyperparameters, NeighborhoodParameters, clip_n_neighbors
from lemdim.criteria.selection_rules import (
    CostCurve,
    DimensionBounds,
    DimensionChoice,
    ScoredCandidate,
    select_lowest_cost,
)
from lemdim.embedding.base import EmbeddingResult
from lemdim.geometry.classical_mds import count_layout_dimensions
from lemdim.geometry.graph import (
    N_LANDMARKS,
    Graph,
    LandmarkShortestPaths,
    close_loop,
    join_components,
)
from lemdim.geometry.sample_set import SampleSet
from lemdim.preprocessing.dataset import TrainingSet

# One row of the results table, by column name. A value is a scalar or an array.
TableRow: TypeAlias = dict[str, Any]

# The number of neighbors in the reference graph. docs/method.md gives the reason.
GRAPH_NEIGHBORS = 10
# Means over samples or pairs use this many samples, so that their time does not grow with n.
SAMPLED_ROWS = 200


@dataclass(frozen=True)
class ReferenceGeometry:
    """One group of the data, with geodesic distances that are the same for every candidate.

    The reference graph does not depend on a candidate's `n_neighbors`, so all costs are comparable.

    Attributes
    ----------
    data : SampleSet
        The group's points and features.
    members : ndarray of shape (n_points,)
        The indices of the group's points in an embedding of all groups.
    layout : int
        The number of coordinates that the centroids of the groups need.
    seed : int
        The seed for a criterion's subsamples.
    """

    data: SampleSet
    members: IndexArray
    layout: int
    seed: int

    @property
    def dimension_bounds(self) -> DimensionBounds:
        """The bounds on this group's dimension."""
        return DimensionBounds(rank=self.data.signal.rank, layout=self.layout)

    @cached_property
    def graph(self) -> Graph:
        """The connected graph of mutual neighbors. A short-circuit edge is seldom mutual."""
        points = self.data.points
        neighbors = points.find_neighbors(clip_n_neighbors(GRAPH_NEIGHBORS, len(points)))
        graph = join_components(Graph.from_mutual_neighbors(neighbors), points)
        # Without the cap, the ends of an open curve with few samples would be neighbors.
        n_closing_neighbors = min(2 * GRAPH_NEIGHBORS, len(points) // 4)
        return close_loop(graph, points, n_closing_neighbors)

    @cached_property
    def landmarks(self) -> IndexArray:
        """Evenly spaced point indices. Points are sorted by radius, so these cover every radius."""
        return select_evenly_spaced(len(self.members), N_LANDMARKS)

    @cached_property
    def paths(self) -> LandmarkShortestPaths:
        """The function from the graph's edge lengths to the geodesic distances of the landmarks."""
        return LandmarkShortestPaths(self.graph, self.landmarks)

    @cached_property
    def unit(self) -> float:
        """The mean edge length. In this unit, single precision is sufficient."""
        return float(np.mean(self.graph.lengths)) or 1.0

    @cached_property
    def geodesics(self) -> FloatArray:
        """The geodesic distances in multiples of `unit`, of shape (n_landmarks, n_landmarks)."""
        return self.paths((self.graph.lengths / self.unit).astype(np.float32))


def build_reference_geometries(dataset: TrainingSet, seed: int) -> list[ReferenceGeometry]:
    """Return the reference geometry of each major group of `dataset`."""
    layout = count_layout_dimensions(dataset.group_centroids[dataset.major_groups])
    return [
        ReferenceGeometry(dataset.groups[index], dataset.group_members[index], layout, seed)
        for index in dataset.major_groups
    ]


@dataclass(frozen=True)
class CandidateEmbedding:
    """Nested embeddings to evaluate: the first d columns of `coordinates`, for each dimension d.

    Attributes
    ----------
    neighborhood : NeighborhoodParameters
        The `n_neighbors` and `reg` of the fit.
    coordinates : ndarray of shape (n_points, n_components)
        The coordinates of the points that the criterion is fitted to.
    dimensions : sequence of int
        The dimensions to evaluate, in ascending order.
    fit : EmbeddingResult
        The embedding of all groups, from which `coordinates` is taken.
    """

    neighborhood: NeighborhoodParameters
    coordinates: FloatArray
    dimensions: Sequence[int]
    fit: EmbeddingResult


class Criterion:
    """The base class of criteria, which give each embedding a cost and select from the costs.

    A subclass needs to define only `cost`, and may override `read`. If the data has separated
    clusters, one copy of the criterion is fitted to each, and a candidate gets the highest of
    their costs.

    Attributes
    ----------
    name : str
        The key in ``Selection.picks``. By default, the class name in lower case with hyphens.
    column : str
        The column in ``Selection.table``. By default, `name` with underscores.
    label : str, default="Cost"
        The axis label in plots.
    needs_features : bool, default=False
        Whether it needs the features, which precomputed distances lack.
    needs_labels : bool, default=False
        Whether it needs class labels or a continuous target.
    batches_by_n_neighbors : bool, default=False
        Whether `evaluate_candidates` saves work by receiving all candidates of one `n_neighbors`.
    spans_groups : bool, default=False
        Whether it is fitted to all points, and not to each separated cluster.
    price : float, default=0.0
        The dimension penalty per unit of ln(1 + d) that `read` applies. Plots show it.
    initial_max_dimension : int, default=12
        The largest d with which the default grid starts.
    max_dimension : int, default=50
        The largest d to which the default grid is extended.
    reference : ReferenceGeometry
        The data that embeddings are compared with. It is set by `fit`.
        ``reference.data.features(needed_by=self.name)`` returns the features.

    Examples
    --------
    >>> import numpy as np
    >>> import lemdim
    >>> class NearThree(lemdim.Criterion):
    ...     def cost(self, embedding):
    ...         return abs(embedding.shape[1] - 3)
    >>> X = np.random.default_rng(0).normal(size=(100, 5))
    >>> lemdim.select_dimension(X, criterion=NearThree, n_neighbors=12).n_components
    3
    """

    name: ClassVar[str]
    column: ClassVar[str]
    label: ClassVar[str] = "Cost"
    needs_features: ClassVar[bool] = False
    needs_labels: ClassVar[bool] = False
    batches_by_n_neighbors: ClassVar[bool] = False
    spans_groups: ClassVar[bool] = False
    price: ClassVar[float] = 0.0
    initial_max_dimension: ClassVar[int] = 12
    max_dimension: ClassVar[int] = 50

    def __init_subclass__(cls) -> None:
        # `name` and `column` are not inherited, so a subclass gets its own key and column.
        default_name = re.sub(r"(?<=[a-z])(?=[A-Z])", "-", cls.__name__).lower()
        cls.name = vars(cls).get("name") or default_name
        cls.column = vars(cls).get("column") or cls.name.replace("-", "_")

    def fit(self, reference: ReferenceGeometry, is_primary: bool) -> Self:
        """Precompute everything that does not depend on the embedding.

        Parameters
        ----------
        reference : ReferenceGeometry
            The data that embeddings will be compared with.
        is_primary : bool
            False if the criterion is only reported for comparison, and may be approximated.

        Returns
        -------
        self : Criterion
            The fitted criterion.
        """
        self.reference = reference
        return self

    def cost(self, embedding: FloatArray) -> float:
        """Compute the cost of one embedding.

        Parameters
        ----------
        embedding : ndarray of shape (n_points, n_components)
            Row i holds the coordinates of point i of ``self.reference.data``.

        Returns
        -------
        float
            A finite cost. Lower is better.
        """
        raise NotImplementedError(f"{type(self).__name__} must define cost(self, embedding).")

    def evaluate_candidates(
        self, candidates: Sequence[CandidateEmbedding]
    ) -> list[dict[str, FloatArray]]:
        """Evaluate several fits. Override this to share work between them.

        Parameters
        ----------
        candidates : sequence of CandidateEmbedding
            The fits. If `batches_by_n_neighbors` is true, they all have one `n_neighbors`.

        Returns
        -------
        list of dict
            The result of `evaluate_candidate` for each fit.
        """
        return [self.evaluate_candidate(candidate) for candidate in candidates]

    def evaluate_candidate(self, candidate: CandidateEmbedding) -> dict[str, FloatArray]:
        """Evaluate one fit at each of its dimensions. By default, this calls `cost` for each.

        Parameters
        ----------
        candidate : CandidateEmbedding
            The coordinates, and the dimensions to evaluate.

        Returns
        -------
        dict of str to ndarray
            Columns of the results table, including `column`, with one entry per dimension.
            Two-dimensional arrays are for the criterion's own use, and are not shown to the user.
        """
        costs = [self.cost(candidate.coordinates[:, :d]) for d in candidate.dimensions]
        return {self.column: np.array(costs)}

    def read(self, curve: CostCurve, evidence: DimensionBounds) -> DimensionChoice:
        """Select the dimension from the costs. By default, it is the one with the lowest cost.

        Parameters
        ----------
        curve : CostCurve
            The lowest cost at each dimension.
        evidence : DimensionBounds
            The rank of the data, and the number of coordinates that separated clusters need.

        Returns
        -------
        DimensionChoice
            The dimension and its uncertainty.
        """
        return DimensionChoice.from_dimension(int(curve.dimensions[curve.costs.argmin()]))

    def select_candidate(
        self, table: pd.DataFrame, evidence: DimensionBounds
    ) -> tuple[Hyperparameters, DimensionChoice]:
        """Select the candidate with the lowest cost at the dimension that `read` selects.

        The result depends only on the arguments.

        Parameters
        ----------
        table : DataFrame
            One row per candidate, with the columns ``"candidate"``, ``"unique"`` and `column`.
        evidence : DimensionBounds
            Passed to `read`.

        Returns
        -------
        candidate : Hyperparameters
            The selected `n_neighbors`, `reg` and `n_components`.
        choice : DimensionChoice
            The result of `read`.
        """
        candidates = table["candidate"]
        costs = table[self.column]
        choice = self.read(CostCurve.from_costs(candidates, costs), evidence)
        selected = select_lowest_cost(
            ScoredCandidate(candidate, cost, is_unique)
            for candidate, cost, is_unique in zip(candidates, costs, table["unique"], strict=True)
            if candidate.n_components == choice.dimension
        )
        return selected, choice

    def select_by_split(
        self, table: pd.DataFrame, pick: Hyperparameters, n_splits: int
    ) -> list[Hyperparameters]:
        """Select a candidate for each cross-validation split, without that split's test labels.

        Parameters
        ----------
        table : DataFrame
            One row per candidate, as for `select_candidate`.
        pick : Hyperparameters
            The candidate selected with all labels.
        n_splits : int
            The number of splits.

        Returns
        -------
        list of Hyperparameters
            One candidate per split. For a criterion that uses no labels, each is `pick`.
        """
        return [pick] * n_splits

    def get_outputs(self, row: TableRow) -> dict[str, Any]:
        """Return the additional fields that this criterion contributes to the result.

        Parameters
        ----------
        row : dict
            The table's row for the candidate that this criterion selected.

        Returns
        -------
        dict
            Values by the name of a field of `Selection`. Empty by default.
        """
        return {}


@dataclass(frozen=True)
class GroupwiseCriterion:
    """One criterion, fitted to each group. The cost of a candidate is the maximum over groups."""

    by_group: list[Criterion]

    @property
    def criterion(self) -> Criterion:
        """The first group's copy, for the attributes and methods that all copies share."""
        return self.by_group[0]

    @property
    def dimension_bounds(self) -> DimensionBounds:
        """The bounds of the group with the highest rank. All groups have the same `layout`."""
        group_bounds = (criterion.reference.dimension_bounds for criterion in self.by_group)
        return max(group_bounds, key=lambda bounds: bounds.rank)

    @property
    def _group_costs_column(self) -> str:
        return f"{self.criterion.column}_by_group"

    def evaluate_candidates(self, candidates: Sequence[CandidateEmbedding]) -> list[TableRow]:
        """Return one table row for each dimension of each candidate, in order.

        A row has the values of the group with the highest cost, and the costs of all groups.
        """
        group_columns = [_evaluate_group(criterion, candidates) for criterion in self.by_group]
        costs = np.array([columns[self.criterion.column] for columns in group_columns])
        if not np.isfinite(costs).all():
            raise InputError(
                f"The {self.criterion.name} criterion returned a cost that is not finite."
            )
        worst_groups = costs.argmax(axis=0)
        row_indices = np.arange(costs.shape[1])
        merged = {
            name: np.array([columns[name] for columns in group_columns])[worst_groups, row_indices]
            for name in group_columns[0]
        }
        merged[self._group_costs_column] = costs.T
        return [dict(zip(merged, row, strict=True)) for row in zip(*merged.values(), strict=True)]

    def select_candidate(self, table: pd.DataFrame) -> tuple[Hyperparameters, DimensionChoice]:
        """Apply `Criterion.select_candidate` with the bounds of all groups."""
        return self.criterion.select_candidate(table, self.dimension_bounds)

    def select_group_dimensions(self, table: pd.DataFrame) -> list[int]:
        """Return the dimension that each group would get alone."""
        group_costs = np.stack(table[self._group_costs_column].tolist(), axis=1)
        dimensions = []
        for criterion, costs in zip(self.by_group, group_costs, strict=True):
            curve = CostCurve.from_costs(table["candidate"], costs)
            bounds = DimensionBounds(rank=criterion.reference.dimension_bounds.rank)
            dimensions.append(criterion.read(curve, bounds).dimension)
        return dimensions


def _evaluate_group(
    criterion: Criterion, candidates: Sequence[CandidateEmbedding]
) -> dict[str, FloatArray]:
    """Evaluate the points of the criterion's group, and concatenate the candidates' columns."""
    members = criterion.reference.members
    results = criterion.evaluate_candidates(
        [replace(candidate, coordinates=candidate.coordinates[members]) for candidate in candidates]
    )
    return {name: np.concatenate([columns[name] for columns in results]) for name in results[0]}
