"""The search for the smallest d beyond which a held-out error stops improving."""

from collections.abc import Collection, Iterable, Sequence
from typing import cast

from lemdim.core.hyperparameters import (
    DIMENSION_STEPS,
    LOW_REG,
    Hyperparameters,
    NeighborhoodParameters,
)
from lemdim.criteria.base import GroupwiseCriterion
from lemdim.evaluation.validation import LOW_REG_MARGIN, ValidationErrorCriterion
from lemdim.search.candidate_evaluator import CandidateEvaluator, CriterionSelection
from lemdim.search.parameter_grid import ParameterGrid
from lemdim.search.search_space import find_nearest_neighborhood

# Wide neighborhoods average out noise, so these parameters do best at large d.
DETAIL_NEIGHBORHOOD = NeighborhoodParameters(n_neighbors=64, reg=0.01)
LOW_REG_NEIGHBORHOOD = NeighborhoodParameters(DETAIL_NEIGHBORHOOD.n_neighbors, LOW_REG)
# The range of d first ends here, and doubles until it is twice the selected d.
INITIAL_RANGE_END = 32
# From this many points on, `LOW_REG` is so slow to solve that it is first tried on a subsample.
MIN_POINTS_FOR_SCREENING = 2500
# Bounds the work: the geodesic cost's `rebuild_error` ranks the candidates at one d nearly as the
# reconstruction error does, so only this many of the best get the latter.
N_RECONSTRUCTED = 2
DETAIL_STAGE = "Selecting the dimension"


class DetailSearch:
    """Evaluates held-out errors with `evaluator`, within the values that `grid` allows."""

    def __init__(self, evaluator: CandidateEvaluator, grid: ParameterGrid) -> None:
        dataset = evaluator.dataset
        self.evaluator = evaluator
        self.grid = grid
        self.max_dimension = min(DIMENSION_STEPS[-1], dataset.signal.rank, dataset.max_components)
        self.neighborhood = find_nearest_neighborhood(grid, DETAIL_NEIGHBORHOOD)
        self.low_reg_neighborhood = find_nearest_neighborhood(grid, LOW_REG_NEIGHBORHOOD)

    def list_prefetched_candidates(self, has_labels: bool) -> list[Hyperparameters]:
        """Return the embeddings that are fitted in advance, in parallel with the shape's search."""
        initial_dimension = self._list_dimensions(1, INITIAL_RANGE_END)[-1]
        if not (has_labels and self.evaluator.reducer.is_nested):
            return [self.neighborhood.add_dimension(initial_dimension)]
        # Labels usually extend the range, and one wide fit costs less than three of growing width.
        widest_dimension = self._list_dimensions(1, DIMENSION_STEPS[-1])[-1]
        candidates = [self.neighborhood.add_dimension(widest_dimension)]
        if not self._screens_low_reg:
            candidates.append(self.low_reg_neighborhood.add_dimension(initial_dimension))
        return candidates

    def select_by_validation(
        self, criterion: GroupwiseCriterion, shape: Hyperparameters
    ) -> CriterionSelection:
        """Select among the shape's (k, reg) as far as it was searched, and the detail's two."""
        steps = self._list_dimensions(shape.n_components, DIMENSION_STEPS[-1])
        candidates = [
            candidate
            for candidate in self.evaluator.costs
            if candidate.neighborhood == shape.neighborhood and candidate.n_components in steps
        ]
        if self._screens_low_reg:
            self._screen_low_reg(cast(ValidationErrorCriterion, criterion.criterion), shape)
        neighborhoods = [self.neighborhood, self.low_reg_neighborhood]
        return self._select(criterion, neighborhoods, shape.n_components, candidates)

    def select_by_reconstruction(
        self, criterion: GroupwiseCriterion, shape: Hyperparameters
    ) -> CriterionSelection:
        """Select among the best candidates of the shape's search, and the detail's (k, reg)."""
        costs = self.evaluator.costs
        searched = [candidate for candidate, row in costs.items() if "rebuild_error" in row]
        searched.sort(key=lambda candidate: (costs[candidate]["rebuild_error"], candidate))
        candidates = []
        for dimension in self._list_dimensions(shape.n_components, DIMENSION_STEPS[-1]):
            candidates += [c for c in searched if c.n_components == dimension][:N_RECONSTRUCTED]
        return self._select(criterion, [self.neighborhood], shape.n_components, candidates)

    def select_on_full_grid(self, criterion: GroupwiseCriterion) -> CriterionSelection:
        """Select among every (k, reg) evaluated so far and the detail's, from d = 1."""
        neighborhoods = {candidate.neighborhood for candidate in self.evaluator.costs}
        neighborhoods |= {self.neighborhood, self.low_reg_neighborhood}
        return self._select(criterion, neighborhoods, 1, [])

    def _select(
        self,
        criterion: GroupwiseCriterion,
        neighborhoods: Collection[NeighborhoodParameters],
        min_dimension: int,
        extra_candidates: Iterable[Hyperparameters],
    ) -> CriterionSelection:
        """Evaluate `neighborhoods` over a growing range of d, and select d ≥ `min_dimension`."""
        range_end = INITIAL_RANGE_END
        while True:
            dimensions = self._list_dimensions(min_dimension, range_end)
            candidates = [n.add_dimension(d) for n in neighborhoods for d in dimensions]
            self.evaluator.evaluate_candidates(
                DETAIL_STAGE, [*candidates, *extra_candidates], [criterion]
            )
            selection = self.evaluator.select_candidate(criterion, min_dimension)
            is_converged = 2 * selection.candidate.n_components <= range_end
            if is_converged or self.grid.n_components or range_end >= self.max_dimension:
                return selection
            neighborhoods = {self.neighborhood, selection.candidate.neighborhood}
            range_end *= 2

    @property
    def _screens_low_reg(self) -> bool:
        is_large = len(self.evaluator.dataset) >= MIN_POINTS_FOR_SCREENING
        return is_large and self.evaluator.reducer.has_reg and not self.grid.reg

    def _screen_low_reg(self, criterion: ValidationErrorCriterion, shape: Hyperparameters) -> None:
        """Mark `LOW_REG` as skipped unless it wins by its margin on a subsample."""
        dimensions = self._list_dimensions(shape.n_components, INITIAL_RANGE_END)
        default_score, low_reg_score = criterion.score_on_subsample(
            [self.neighborhood, self.low_reg_neighborhood], dimensions
        )
        if low_reg_score <= default_score + LOW_REG_MARGIN:
            self.evaluator.prune_candidates(
                map(self.low_reg_neighborhood.add_dimension, dimensions)
            )

    def _list_dimensions(self, min_dimension: int, range_end: int) -> Sequence[int]:
        """Return the user's values of d, or `min_dimension` and the steps up to `range_end`."""
        if self.grid.n_components:
            return self.grid.n_components
        steps = {min(d, range_end, self.max_dimension) for d in DIMENSION_STEPS}
        return sorted(steps | {min_dimension})
