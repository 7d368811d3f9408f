"""The inner loop of nested cross-validation: validation errors that select hyperparameters."""

from collections.abc import Sequence
from functools import partial
from typing import Self, cast

import numpy as np
import pandas as pd

from lemdim.core.arrays import FloatArray, IndexArray, sample_indices
from lemdim.core.exceptions import EmbeddingError
from lemdim.core.hyperparameters import LOW_REG, Hyperparameters, NeighborhoodParameters
from lemdim.core.parallel import run_parallel
from lemdim.criteria.base import CandidateEmbedding, Criterion, ReferenceGeometry
from lemdim.criteria.selection_rules import DimensionBounds, DimensionChoice
from lemdim.embedding.base import Reducer
from lemdim.evaluation.folds import ScoringContext, ScoringTask, build_fold, run_scoring_task
from lemdim.evaluation.splitting import N_FOLDS, TrainTestSplit
from lemdim.evaluation.targets import Target
from lemdim.preprocessing.dataset import TrainingSet

# A score (accuracy or R²) within this of the best one is no longer an improvement.
SCORE_TOLERANCE = 0.002
# `LOW_REG` generalizes less reliably to new samples, so it must score this much higher.
LOW_REG_MARGIN = 0.01
# Bounds the work: up to this many points, the embedding is refitted without each validation fold.
# With more, one fit on all points, which saw no labels, serves every fold.
MAX_POINTS_FOR_REFITTING = 1000
# More labeled samples than this hardly change a selection.
MAX_VALIDATION_SAMPLES = 1500
# Up to this many labeled samples, a single inner split is too noisy.
MAX_SAMPLES_FOR_ALL_INNER_FOLDS = 500


class ValidationScorer:
    """The splits on which hyperparameters are validated.

    Attributes
    ----------
    target : Target
        The labeled samples.
    overall_splits : list of TrainTestSplit
        Splits of all of them, which select the embedded candidate.
    inner_splits : list of list of TrainTestSplit
        For each outer split, splits of its training samples, so its test samples select nothing.
    """

    def __init__(self, target: Target, outer_splits: Sequence[TrainTestSplit], seed: int) -> None:
        def make_inner_splits(indices: IndexArray, n_splits: int) -> list[TrainTestSplit]:
            indices = indices[sample_indices(len(indices), MAX_VALIDATION_SAMPLES, seed)]
            return target.splitter.make_splits(indices, n_splits, seed)

        n_inner_splits = N_FOLDS if len(target) <= MAX_SAMPLES_FOR_ALL_INNER_FOLDS else 1
        self.target = target
        self.overall_splits = make_inner_splits(np.arange(len(target)), N_FOLDS)
        self.inner_splits = [make_inner_splits(s.train, n_inner_splits) for s in outer_splits]

    def compute_errors(
        self, feature_sets: Sequence[FloatArray], splits: Sequence[TrainTestSplit]
    ) -> FloatArray:
        """Return one minus the mean score over `splits`, for each of `feature_sets`."""
        jobs = [partial(self.target.score_features, feature_sets, split, True) for split in splits]
        return np.asarray(1 - np.mean(list(run_parallel(jobs)), axis=0))


def find_tied_errors(errors: FloatArray) -> IndexArray:
    """Return the indices of the `errors` within `SCORE_TOLERANCE` of the lowest."""
    return np.flatnonzero(errors <= errors.min() + SCORE_TOLERANCE)


class ValidationErrorCriterion(Criterion):
    """Selects the smallest d whose cross-validated score is about as high as any."""

    name = "accuracy"
    column = "validation_error"
    label = "Validation error"
    spans_groups = True
    needs_labels = True

    def __init__(self, scorer: ValidationScorer, reducer: Reducer) -> None:
        self.scorer = scorer
        self.reducer = reducer

    def fit(self, reference: ReferenceGeometry, is_primary: bool) -> Self:
        """Build the folds of the validation splits, if the embedding is fast enough to refit."""
        dataset = cast(TrainingSet, reference.data)
        scorer = self.scorer
        self._split_sets = [scorer.overall_splits, *scorer.inner_splits]
        self._refit_contexts = []
        if self.reducer.is_nested and len(dataset) <= MAX_POINTS_FOR_REFITTING:
            for splits in self._split_sets:
                folds = [build_fold(dataset, scorer.target, split, True, 0) for split in splits]
                context = ScoringContext(folds, self.reducer, scorer.target, for_selection=True)
                self._refit_contexts.append(context)
        return super().fit(reference, is_primary)

    def evaluate_candidate(self, candidate: CandidateEmbedding) -> dict[str, FloatArray]:
        """Return the errors on all samples, and those within each outer split as `inner_errors`."""
        if self._refit_contexts:
            jobs = [
                partial(
                    _compute_refit_errors, context, candidate.neighborhood, candidate.dimensions
                )
                for context in self._refit_contexts
            ]
        else:
            dataset = cast(TrainingSet, self.reference.data)
            feature_sets = self.scorer.target.embed_samples(
                dataset, candidate.neighborhood, candidate.fit, candidate.dimensions
            )
            jobs = [partial(self.scorer.compute_errors, feature_sets, s) for s in self._split_sets]
        overall_errors, *inner_errors = run_parallel(jobs)
        return {
            self.column: overall_errors,
            "inner_errors": np.reshape(inner_errors, (-1, len(candidate.dimensions))).T,
        }

    def score_on_subsample(
        self, neighborhoods: Sequence[NeighborhoodParameters], dimensions: Sequence[int]
    ) -> list[float]:
        """Return each neighborhood's best score, fitted on one validation split's samples alone."""
        dataset = cast(TrainingSet, self.reference.data)
        split = self.scorer.overall_splits[0]
        target = self.scorer.target.take_samples(np.concatenate([split.train, split.test]))
        subset = dataset.take(np.flatnonzero(np.isin(dataset.ids, target.point_indices)))
        fold = build_fold(subset, target, split.renumber_samples(), True, 0)
        context = ScoringContext([fold], self.reducer, target, for_selection=True)
        jobs = [partial(_compute_refit_errors, context, n, dimensions) for n in neighborhoods]
        return [float(1 - errors.min()) for errors in run_parallel(jobs)]

    def select_candidate(
        self, table: pd.DataFrame, evidence: DimensionBounds
    ) -> tuple[Hyperparameters, DimensionChoice]:
        """Select among the rows of `table`. The range of d ends where the error is lowest."""
        candidates = table["candidate"].tolist()
        errors = table[self.column].to_numpy()
        selected = _select_simplest_candidate(candidates, errors)
        best_dimension = candidates[errors.argmin()].n_components
        dimension = selected.n_components
        return selected, DimensionChoice(
            dimension, False, (dimension, max(dimension, best_dimension))
        )

    def select_by_split(
        self, table: pd.DataFrame, selected: Hyperparameters, n_splits: int
    ) -> list[Hyperparameters]:
        """Repeat the selection on the errors within each outer split."""
        candidates = table["candidate"].tolist()
        inner_errors = np.stack(table["inner_errors"].tolist(), axis=1)
        return [_select_simplest_candidate(candidates, errors) for errors in inner_errors]


def _compute_refit_errors(
    context: ScoringContext, neighborhood: NeighborhoodParameters, dimensions: Sequence[int]
) -> FloatArray:
    """Return the mean error over the folds at each d. A fold that cannot be embedded scores 0."""
    candidates = [neighborhood.add_dimension(d) for d in dimensions]
    tasks = [ScoringTask(index, candidates) for index in range(len(context.folds))]
    scores = np.zeros(len(candidates))
    for result in run_parallel([partial(run_scoring_task, context, task) for task in tasks]):
        if not isinstance(result, EmbeddingError):
            scores += result
    return 1 - scores / len(tasks)


def _select_simplest_candidate(
    candidates: Sequence[Hyperparameters], errors: FloatArray
) -> Hyperparameters:
    """Return, of the candidates that are tied with the best, the best one at the smallest d."""
    errors = errors + [LOW_REG_MARGIN * (candidate.reg == LOW_REG) for candidate in candidates]
    tied_indices: list[int] = find_tied_errors(errors).tolist()
    return candidates[min(tied_indices, key=lambda i: (candidates[i].n_components, errors[i]))]
