"""The work on one outer split: embed the training samples, transform the rest, and score."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from lemdim.core.arrays import FloatArray
from lemdim.core.exceptions import EmbeddingError
from lemdim.core.hyperparameters import Hyperparameters
from lemdim.core.limits import MIN_ROWS
from lemdim.embedding.base import Reducer
from lemdim.embedding.component_alignment import fit_embedding
from lemdim.evaluation.splitting import TrainTestSplit
from lemdim.evaluation.targets import Target
from lemdim.geometry.points import BasePoints
from lemdim.preprocessing.dataset import TrainingSet


@dataclass(frozen=True, eq=False)
class CrossValidationFold:
    """A split, and the training set of its embeddings.

    `parent_points` are all fitted points, whose cached neighbors save a search, if available.
    """

    split: TrainTestSplit
    training_set: TrainingSet
    parent_points: BasePoints | None

    def clip_hyperparameters(self, candidate: Hyperparameters) -> Hyperparameters:
        """Lower k and d to what the training set supports."""
        neighborhood = candidate.neighborhood.clip_to_samples(len(self.training_set))
        n_components = min(candidate.n_components, self.training_set.max_components)
        return neighborhood.add_dimension(n_components)


def build_fold(
    dataset: TrainingSet, target: Target, split: TrainTestSplit, held_out: bool, max_neighbors: int
) -> CrossValidationFold:
    """Return the fold of `split`. With `held_out`, its training set excludes the test points."""
    test_points = np.setdiff1d(target.point_indices[split.test], target.point_indices[split.train])
    training_points = np.flatnonzero(~np.isin(dataset.ids, test_points))
    is_complete = len(dataset) == dataset.diagnostics.n_fitted
    parent_points = dataset.points if is_complete else None
    if not held_out or len(training_points) < MIN_ROWS:
        return CrossValidationFold(split, dataset, parent_points)
    training_set = dataset.take(training_points, max_neighbors)
    training_set.search_neighbors(max_neighbors)
    return CrossValidationFold(split, training_set, parent_points)


@dataclass(frozen=True, eq=False)
class ScoringTask:
    """Candidates that share one embedding, in order of d."""

    fold_index: int
    candidates: Sequence[Hyperparameters]


@dataclass(frozen=True, eq=False)
class ScoringContext:
    """The data that every `ScoringTask` reads. Each worker receives it once."""

    folds: Sequence[CrossValidationFold]
    reducer: Reducer
    target: Target
    for_selection: bool = False


def group_by_embedding(
    candidates: Iterable[Hyperparameters], reducer: Reducer
) -> list[list[Hyperparameters]]:
    """Partition `candidates` into lists, in order of d, that one fit of `reducer` serves."""
    if not reducer.is_nested:
        return [[candidate] for candidate in sorted(candidates)]
    groups = groupby(sorted(candidates), lambda candidate: candidate.neighborhood)
    return [list(group) for _, group in groups]


def run_scoring_task(context: ScoringContext, task: ScoringTask) -> FloatArray | EmbeddingError:
    """Return the test score of each of the task's candidates, or the error of their embedding."""
    fold = context.folds[task.fold_index]
    candidates = [fold.clip_hyperparameters(candidate) for candidate in task.candidates]
    neighborhood = candidates[-1].neighborhood
    dimensions = [candidate.n_components for candidate in candidates]
    try:
        embedding = fit_embedding(fold.training_set, context.reducer, neighborhood, dimensions[-1])
    except EmbeddingError as error:
        return error
    feature_sets = context.target.embed_samples(
        fold.training_set, neighborhood, embedding, dimensions, fold.parent_points
    )
    return context.target.score_features(feature_sets, fold.split, context.for_selection)
