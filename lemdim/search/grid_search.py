"""The grid search, which extends the range of d until each selection lies well inside it."""

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from types import MappingProxyType

import numpy as np

from lemdim.core.arrays import sample_indices
from lemdim.core.exceptions import EmbeddingError
from lemdim.core.hyperparameters import Hyperparameters, NeighborhoodParameters
from lemdim.core.parallel import run_parallel
from lemdim.core.task_runner import TaskRunner
from lemdim.criteria import GeodesicCost
from lemdim.criteria.base import (
    Criterion,
    GroupwiseCriterion,
    ReferenceGeometry,
    build_reference_geometries,
)
from lemdim.criteria.reconstruction import ReconstructionError
from lemdim.embedding.base import Reducer
from lemdim.evaluation.validation import ValidationErrorCriterion
from lemdim.preprocessing.dataset import TrainingSet
from lemdim.search.candidate_evaluator import CandidateEvaluator, CostRow, CriterionSelection
from lemdim.search.detail_search import DETAIL_NEIGHBORHOOD, DETAIL_STAGE, DetailSearch
from lemdim.search.embedding_cache import EmbeddingCache
from lemdim.search.parameter_grid import ParameterGrid
from lemdim.search.search_space import list_dimensions, list_neighborhoods

# After screening, and when the range of d is extended, this many default (k, reg) are retained.
N_RETAINED_NEIGHBORHOODS = 3
# From this many points on, the default (k, reg) are first screened on a subsample.
MIN_ROWS_FOR_SCREENING = 10_000
SCREENING_ROWS = 2500


@dataclass(frozen=True, eq=False)
class SearchConfig:
    """What to search.

    Attributes
    ----------
    grid : ParameterGrid
        The requested hyperparameter values.
    reducer : Reducer
        The embedding method.
    criterion : Criterion
        The primary criterion, unfitted.
    seed : int
        Seeds all subsamples.
    secondary_criteria : sequence of Criterion
        Computed for the same candidates, and reported with the primary one.
    detail_criteria : sequence of Criterion
        The reconstruction error and, with labels, the validation error unless it is primary.
        Each is evaluated on its own candidates. Without any, no detail is selected.
    """

    grid: ParameterGrid
    reducer: Reducer
    criterion: Criterion
    seed: int
    secondary_criteria: Sequence[Criterion] = ()
    detail_criteria: Sequence[Criterion] = ()


@dataclass(frozen=True, eq=False)
class SearchResult:
    """Everything that a search computed.

    Attributes
    ----------
    config : SearchConfig
        What was searched.
    criteria : mapping of str to GroupwiseCriterion
        The fitted criteria by name.
    selections : mapping of str to CriterionSelection
        The selections of the primary criterion and of the secondary ones.
    reconstruction, validation : CriterionSelection or None
        The selections by the two held-out errors, at the shape's d or above.
    costs, errors : mapping with Hyperparameters as keys
        The costs of the evaluated candidates, and why the others were skipped.
    embeddings : EmbeddingCache
        The embeddings that were fitted.
    """

    config: SearchConfig
    criteria: Mapping[str, GroupwiseCriterion]
    selections: Mapping[str, CriterionSelection]
    reconstruction: CriterionSelection | None
    validation: CriterionSelection | None
    costs: Mapping[Hyperparameters, CostRow]
    errors: Mapping[Hyperparameters, EmbeddingError]
    embeddings: EmbeddingCache

    @property
    def dataset(self) -> TrainingSet:
        """The points that were embedded."""
        return self.embeddings.dataset

    @property
    def primary_selection(self) -> CriterionSelection:
        """The selection of `config.criterion`."""
        return self.selections[self.config.criterion.name]

    @property
    def dimensions(self) -> list[int]:
        """The evaluated values of d, in ascending order."""
        return sorted({candidate.n_components for candidate in self.costs})

    @property
    def grid_candidates(self) -> list[Hyperparameters]:
        """The candidates that have a geodesic cost, and not only a held-out error."""
        return [candidate for candidate, row in self.costs.items() if GeodesicCost.column in row]

    def get_detail(self) -> CriterionSelection:
        """Return the detail, or the primary selection if no held-out error was evaluated."""
        return self.validation or self.reconstruction or self.primary_selection


def run_search(dataset: TrainingSet, config: SearchConfig, runner: TaskRunner) -> SearchResult:
    """Evaluate the grid on `dataset`, and apply each criterion's selection rule."""
    criteria = _fit_criteria(dataset, config)
    evaluator = CandidateEvaluator(dataset, config.reducer, runner)
    detail_search = DetailSearch(evaluator, config.grid)
    names = [criterion.name for criterion in (config.criterion, *config.secondary_criteria)]
    # The validation error is too slow to compute for every candidate of the grid.
    grid_criteria = [criteria[name] for name in names if not criteria[name].criterion.needs_labels]
    validation_criterion = criteria.get(ValidationErrorCriterion.name)
    prefetched = []
    if config.detail_criteria:
        prefetched = detail_search.list_prefetched_candidates(validation_criterion is not None)

    selections = {}
    # The shape is searched first, so that the other criteria cannot change it.
    for name in GeodesicCost.name, config.criterion.name:
        if name in names and name not in selections and not criteria[name].criterion.needs_labels:
            grid_search = _GridSearch(evaluator, config, criteria[name], grid_criteria)
            selections[name] = grid_search.search_until_converged(prefetched)
    if validation_criterion and config.criterion.needs_labels:
        selections[config.criterion.name] = detail_search.select_on_full_grid(validation_criterion)
    selections = {n: selections.get(n) or evaluator.select_candidate(criteria[n]) for n in names}

    reconstruction = validation = None
    if config.detail_criteria:
        shape = selections[GeodesicCost.name].candidate
        if validation_criterion:
            validation = detail_search.select_by_validation(validation_criterion, shape)
        reconstruction = detail_search.select_by_reconstruction(
            criteria[ReconstructionError.name], shape
        )
        # What may be embedded gets every cost, for the comparison with PCA.
        embedded = [(validation or reconstruction).candidate, selections[names[0]].candidate]
        evaluator.evaluate_candidates(DETAIL_STAGE, embedded, grid_criteria)
    return SearchResult(
        config=config,
        criteria=MappingProxyType(criteria),
        selections=MappingProxyType(selections),
        reconstruction=reconstruction,
        validation=validation,
        costs=MappingProxyType(evaluator.costs),
        errors=MappingProxyType(evaluator.errors),
        embeddings=evaluator.embeddings,
    )


def search_subsample(
    dataset: TrainingSet, config: SearchConfig, fraction: float, runner: TaskRunner
) -> SearchResult:
    """Run the search on `fraction` of the points of each group."""
    # An embedding in d dimensions needs d + 2 points.
    min_size = max(config.grid.n_components or [1]) + 2
    indices = []
    for members in dataset.group_members:
        size = max(round(fraction * len(members)), min_size)
        indices.append(members[sample_indices(len(members), size, config.seed)])
    return run_search(dataset.take(np.concatenate(indices)), config, runner)


def _fit_criteria(dataset: TrainingSet, config: SearchConfig) -> dict[str, GroupwiseCriterion]:
    group_references = build_reference_geometries(dataset, config.seed)
    full_reference = ReferenceGeometry(dataset, np.arange(len(dataset)), 1, config.seed)

    def fit_criterion(criterion: Criterion) -> GroupwiseCriterion:
        references = [full_reference] if criterion.spans_groups else group_references
        is_primary = criterion is config.criterion
        return GroupwiseCriterion([copy(criterion).fit(r, is_primary) for r in references])

    criteria = [config.criterion, *config.secondary_criteria, *config.detail_criteria]
    fitted_criteria = run_parallel([partial(fit_criterion, criterion) for criterion in criteria])
    return {fitted.criterion.name: fitted for fitted in fitted_criteria}


@dataclass(frozen=True, eq=False)
class _GridSearch:
    """The search for the selection of `groupwise`. Each candidate gets all `grid_criteria`."""

    evaluator: CandidateEvaluator
    config: SearchConfig
    groupwise: GroupwiseCriterion
    grid_criteria: Sequence[GroupwiseCriterion]

    def search_until_converged(self, prefetched: Sequence[Hyperparameters]) -> CriterionSelection:
        """Return the selection, once d extends to twice the top of its reasonable range."""
        evaluator = self.evaluator
        dataset = evaluator.dataset
        grid = self.config.grid
        criterion = self.groupwise.criterion
        neighborhoods = list_neighborhoods(grid)
        initial_max = max(criterion.initial_max_dimension, self.groupwise.dimension_bounds.layout)
        dimensions = list_dimensions(grid, dataset, initial_max)
        candidates = _list_candidates(evaluator, neighborhoods, dimensions)
        n_neighborhoods = len({candidate.neighborhood for candidate in candidates})
        may_prune = grid.has_default_neighborhoods and n_neighborhoods > N_RETAINED_NEIGHBORHOODS
        is_large = len(dataset) >= MIN_ROWS_FOR_SCREENING
        if may_prune and is_large and evaluator.reducer.supports_screening:
            self._screen_candidates(candidates)
        evaluator.evaluate_candidates(
            "Searching the grid", candidates, self.grid_criteria, prefetched
        )

        while True:
            selection = evaluator.select_candidate(self.groupwise)
            _, range_top = selection.choice.reasonable_range
            extended = list_dimensions(grid, dataset, min(2 * range_top, criterion.max_dimension))
            if max(extended) <= max(dimensions):
                return selection
            if may_prune:
                neighborhoods = _select_top_neighborhoods(
                    evaluator.costs, criterion, max(dimensions)
                )
            dimensions = extended
            candidates = _list_candidates(evaluator, neighborhoods, dimensions)
            evaluator.evaluate_candidates(
                "Extending the range of d", candidates, self.grid_criteria
            )

    def _screen_candidates(self, candidates: set[Hyperparameters]) -> None:
        """Mark as skipped the `candidates` whose (k, reg) are not among the best on a subsample."""
        evaluator = self.evaluator
        criterion = type(self.groupwise.criterion)()
        config = replace(
            self.config, criterion=criterion, secondary_criteria=(), detail_criteria=()
        )
        fraction = SCREENING_ROWS / len(evaluator.dataset)
        result = search_subsample(evaluator.dataset, config, fraction, evaluator.runner)
        dimension = result.primary_selection.candidate.n_components
        retained = _select_top_neighborhoods(result.costs, criterion, dimension)
        retained.append(
            evaluator.clip_hyperparameters(DETAIL_NEIGHBORHOOD.add_dimension(1)).neighborhood
        )
        evaluator.prune_candidates(c for c in candidates if c.neighborhood not in retained)


def _list_candidates(
    evaluator: CandidateEvaluator,
    neighborhoods: Sequence[NeighborhoodParameters],
    dimensions: Sequence[int],
) -> set[Hyperparameters]:
    return {
        evaluator.clip_hyperparameters(neighborhood.add_dimension(d))
        for neighborhood, d in product(neighborhoods, dimensions)
    }


def _select_top_neighborhoods(
    costs: Mapping[Hyperparameters, CostRow], criterion: Criterion, dimension: int
) -> list[NeighborhoodParameters]:
    """Return the (k, reg) with the lowest costs at d = `dimension`."""
    candidates = [candidate for candidate in costs if candidate.n_components == dimension]
    candidates.sort(key=lambda candidate: costs[candidate][criterion.column])
    return [candidate.neighborhood for candidate in candidates[:N_RETAINED_NEIGHBORHOODS]]
