"""The stability of the selected dimension under random subsampling."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from lemdim.core.limits import GoalName
from lemdim.core.task_runner import TaskRunner
from lemdim.criteria import GeodesicCost
from lemdim.preprocessing.dataset import TrainingSet
from lemdim.search.grid_search import SearchConfig, search_subsample

# The fraction of the points in each subsample.
SUBSAMPLE_FRACTION = 0.8


@dataclass(frozen=True, eq=False)
class _RepeatContext:
    dataset: TrainingSet
    config: SearchConfig


def count_votes(
    dataset: TrainingSet, config: SearchConfig, goal: GoalName, n_repeats: int, runner: TaskRunner
) -> dict[int, int]:
    """Return how often the rule that selects the embedding gives each d, on random subsamples."""
    if not n_repeats:
        return {}
    selects_detail = config.criterion.name == GeodesicCost.name and goal != "shape"
    detail_criteria = config.detail_criteria if selects_detail else ()
    # The validation error is evaluated on the (k, reg) of the shape's search.
    secondary_criteria = [GeodesicCost()] if config.criterion.needs_labels else []
    config = replace(config, secondary_criteria=secondary_criteria, detail_criteria=detail_criteria)
    seeds = np.random.default_rng(config.seed).integers(2**31, size=n_repeats).tolist()
    dimensions = runner.run("Repeating", _repeat_search, _RepeatContext(dataset, config), seeds)
    return dict(sorted(Counter(dimensions).items()))


def _repeat_search(context: _RepeatContext, seed: int) -> int:
    config = replace(context.config, seed=seed)
    result = search_subsample(context.dataset, config, SUBSAMPLE_FRACTION, TaskRunner(1))
    return result.get_detail().candidate.n_components
