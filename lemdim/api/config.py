"""The arguments of `select_dimension`, validated once before any data is read."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import get_args

from lemdim.api.argument_types import DataLike, TransformerLike
from lemdim.core.exceptions import InputError, Parameter
from lemdim.core.limits import GoalName, LabelType, ProtocolName
from lemdim.core.parameter_checks import check_choice, check_integer, check_n_jobs
from lemdim.core.task_runner import TaskRunner
from lemdim.criteria import CRITERIA, Criterion, GeodesicCost, ResidualVariance
from lemdim.criteria.reconstruction import ReconstructionError
from lemdim.embedding.base import Reducer
from lemdim.evaluation.plan import EvaluationConfig, EvaluationPlan
from lemdim.evaluation.validation import ValidationErrorCriterion
from lemdim.geometry.points import SUBSET_SEARCH_FACTOR
from lemdim.intrinsic.ensemble import count_estimator_neighbors
from lemdim.preprocessing.pipeline import PreprocessedData, PreprocessingConfig, preprocess_data
from lemdim.search.grid_search import SearchConfig
from lemdim.search.parameter_grid import ParameterGrid
from lemdim.search.search_space import check_grid, get_max_neighbors

MAX_REPEATS = 1000


@dataclass(frozen=True, eq=False)
class SelectionConfig:
    """The validated arguments of a selection. Construction raises `InputError` for invalid ones.

    Attributes
    ----------
    preprocessing : PreprocessingConfig
        How X becomes the training set.
    evaluation : EvaluationConfig
        How `y` is scored.
    grid : ParameterGrid
        The hyperparameter values to search.
    method : str or transformer
        The argument that `reducer` was built from.
    reducer : Reducer
        The embedding method.
    runner : TaskRunner
        Runs the parallel tasks and reports their progress.
    criterion : subclass of Criterion
        The primary criterion.
    goal, compare, n_repeats
        As in `select_dimension`.
    """

    preprocessing: PreprocessingConfig
    evaluation: EvaluationConfig
    grid: ParameterGrid
    method: str | TransformerLike
    reducer: Reducer
    runner: TaskRunner
    criterion: type[Criterion] = GeodesicCost
    goal: GoalName = "auto"
    compare: bool = False
    n_repeats: int = 0

    def __post_init__(self) -> None:
        check_integer("n_repeats", self.n_repeats, 0, MAX_REPEATS)
        check_n_jobs(self.runner.n_jobs)
        check_choice("goal", self.goal, get_args(GoalName))
        if self.evaluation.protocol is not None:
            check_choice("protocol", self.evaluation.protocol, get_args(ProtocolName))
        if self.evaluation.label_type is not None:
            check_choice("label_type", self.evaluation.label_type, get_args(LabelType))

    @property
    def seed(self) -> int:
        """The integer form of `random_state`."""
        return self.preprocessing.seed

    @property
    def secondary_criteria(self) -> Sequence[type[Criterion]]:
        """The criteria that are reported with the primary one."""
        has_features = self.preprocessing.metric != "precomputed"
        criteria = CRITERIA.values() if self.compare else [GeodesicCost, ResidualVariance]
        return [
            criterion
            for criterion in criteria
            if criterion.name != self.criterion.name
            and (has_features or not criterion.needs_features)
        ]


def resolve_criterion(criterion: object, has_labels: bool) -> type[Criterion]:
    """Return the class for the `criterion` argument, which is a name or a subclass."""
    if isinstance(criterion, str):
        criteria = CRITERIA | {ValidationErrorCriterion.name: ValidationErrorCriterion}
        check_choice("criterion", criterion, criteria)
        criterion = criteria[criterion]
    if not (isinstance(criterion, type) and issubclass(criterion, Criterion)):
        raise InputError(
            Parameter("criterion", criterion), " is neither a name nor a subclass of Criterion."
        )
    if criterion.needs_labels and not has_labels:
        raise InputError(
            Parameter("criterion", criterion.name),
            " needs labels or a target: pass y, or give --label.",
        )
    return criterion


def preprocess_for_search(
    X: DataLike, config: SelectionConfig, has_labels: bool
) -> PreprocessedData:
    """Preprocess X with one neighbor search that serves the grid, the estimators and the folds."""
    max_neighbors = get_max_neighbors(config.grid)
    if has_labels and config.evaluation.protocol == "held-out":
        max_neighbors *= SUBSET_SEARCH_FACTOR
    data = preprocess_data(
        X, config.preprocessing, lambda n: max(max_neighbors, count_estimator_neighbors(n))
    )
    check_grid(config.grid, data.dataset)
    return data


def build_search_config(config: SelectionConfig, plan: EvaluationPlan) -> SearchConfig:
    """Instantiate the criteria. Raise `InputError` if the primary one lacks usable labels."""
    detail_criteria: list[Criterion] = [ReconstructionError()]
    criterion: Criterion
    if not config.criterion.needs_labels:
        criterion = config.criterion()
        if plan.scorer:
            detail_criteria.append(ValidationErrorCriterion(plan.scorer, config.reducer))
    elif plan.scorer:
        criterion = ValidationErrorCriterion(plan.scorer, config.reducer)
    else:
        raise InputError(
            Parameter("criterion", config.criterion.name),
            f" cannot use these labels. {plan.skip_reason}",
        )
    return SearchConfig(
        grid=config.grid,
        reducer=config.reducer,
        criterion=criterion,
        seed=config.seed,
        secondary_criteria=[secondary() for secondary in config.secondary_criteria],
        detail_criteria=detail_criteria,
    )
