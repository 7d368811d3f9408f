"""The outer loop of nested cross-validation: test scores of the selection and of its baselines."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from statistics import median_low

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from lemdim.core.arrays import FloatArray, Matrix, to_dense
from lemdim.core.exceptions import EmbeddingError, ScoringError
from lemdim.core.hyperparameters import DIMENSION_STEPS, Hyperparameters
from lemdim.core.limits import METHOD_NAMES, ProtocolName
from lemdim.core.parallel import run_parallel
from lemdim.core.task_runner import TaskRunner
from lemdim.core.text_formatting import format_count, format_hyperparameters
from lemdim.embedding.base import Reducer
from lemdim.evaluation.baselines import BaselineContext, BaselineScore, BaselineTask, score_baseline
from lemdim.evaluation.folds import (
    ScoringContext,
    ScoringTask,
    build_fold,
    group_by_embedding,
    run_scoring_task,
)
from lemdim.evaluation.plan import EvaluationPlan
from lemdim.evaluation.results import AccuracyResult, ScoreSummary, summarize_scores
from lemdim.evaluation.splitting import TrainTestSplit
from lemdim.evaluation.validation import ValidationScorer
from lemdim.preprocessing.dataset import TrainingSet

# If the grid needs more embeddings than this for each split, only the selections are refitted.
MAX_REFITTED_EMBEDDINGS = 4
# The model on all features is skipped above this many stored values times one-vs-rest models.
MAX_FULL_FEATURE_WORK = 50_000_000
# A sparse matrix of up to this many entries is made dense, so that it can be standardized.
MAX_DENSE_VALUES = 5_000_000
STAGE = "Cross-validating"
BASELINE_STAGE = "Scoring the baselines"


@dataclass(frozen=True)
class NestedSelection:
    """Hyperparameters selected on all samples, and on the training samples of each outer split."""

    overall: Hyperparameters
    by_split: tuple[Hyperparameters, ...]


@dataclass(frozen=True, eq=False)
class CrossValidator:
    """Scores embeddings of `dataset` by `reducer` on the outer `splits` of the labels."""

    dataset: TrainingSet
    reducer: Reducer
    scorer: ValidationScorer
    splits: Sequence[TrainTestSplit]
    protocol: ProtocolName
    runner: TaskRunner

    @property
    def holds_out(self) -> bool:
        """Whether each embedding is fitted without the test samples."""
        return self.protocol == "held-out" and self.reducer.supports_transform

    def score_selections(
        self, selections: Mapping[str, NestedSelection], candidates: Collection[Hyperparameters]
    ) -> AccuracyResult:
        """Score `selections`, of which "chosen" is embedded, with the baselines.

        The grid's `candidates` near the chosen one are scored too. Raises `ScoringError` if a
        training set cannot be embedded with the chosen hyperparameters.
        """
        chosen = selections["chosen"]
        refitted = self._select_refitted_candidates(selections, candidates)
        candidates_by_split = [
            refitted | {selection.by_split[index] for selection in selections.values()}
            for index in range(len(self.splits))
        ]
        context = self._build_context(set.union(*candidates_by_split))
        candidate_scores = self._score_folds(context, candidates_by_split, chosen)
        table = [
            summarize_scores(candidate_scores[candidate], candidate)
            for candidate in sorted(refitted)
            if np.isfinite(candidate_scores[candidate]).all()
        ]
        notes = self._list_notes(context, refitted, n_failed=len(refitted) - len(table))

        scores = {}
        summaries = {}
        for name, selection in selections.items():
            # One candidate has one score, also where two rules select it.
            nested = chosen if selection.overall == chosen.overall else selection
            if np.isfinite(split_scores := _get_nested_scores(nested, candidate_scores)).all():
                scores[name] = split_scores
                summaries[name] = summarize_scores(split_scores, selection.overall)
        summaries["best cell"] = max(table, key=_get_ranking_key, default=summaries["chosen"])
        for name, results in self._score_baselines(context, notes).items():
            scores[name] = np.array([result.score for result in results])
            n_components = median_low([result.n_components or 0 for result in results]) or None
            summaries[name] = summarize_scores(scores[name])._replace(n_components=n_components)

        target = self.scorer.target
        columns = ["n_neighbors", "reg", "n_components", "mean", "std"]
        return AccuracyResult(
            table=pd.DataFrame(table, columns=ScoreSummary._fields)[columns].apply(pd.to_numeric),
            scores=summaries,
            rmse={
                name: self._compute_rmse(scores[name]) for name in scores if target.is_continuous
            },
            protocol="held-out" if self.holds_out else "paper",
            n_splits=len(self.splits),
            split_by=target.split_by,
            notes=tuple(notes),
            warnings=target.warnings,
            measure="r2" if target.is_continuous else "accuracy",
        )

    def score_selection(self, selection: NestedSelection) -> ScoreSummary:
        """Score `selection` alone. Raises `ScoringError` if a training set cannot be embedded."""
        context = self._build_context(selection.by_split)
        scores = self._score_folds(context, [{c} for c in selection.by_split], selection)
        return summarize_scores(_get_nested_scores(selection, scores), selection.overall)

    def _select_refitted_candidates(
        self, selections: Mapping[str, NestedSelection], candidates: Collection[Hyperparameters]
    ) -> set[Hyperparameters]:
        """Return all of a small grid; else the selections, and the chosen k and reg at other d."""
        if len(group_by_embedding(candidates, self.reducer)) <= MAX_REFITTED_EMBEDDINGS:
            return set(candidates)
        chosen = selections["chosen"].overall
        refitted = {selection.overall for selection in selections.values()}
        for candidate in candidates:
            if candidate.neighborhood == chosen.neighborhood:
                refitted.add(candidate)
        if self.reducer.is_nested:
            lower_dimensions = (d for d in DIMENSION_STEPS if d < chosen.n_components)
            min_dimension = min(candidate.n_components for candidate in candidates)
            refitted.update(
                chosen.neighborhood.add_dimension(d) for d in lower_dimensions if d >= min_dimension
            )
        return refitted

    def _score_folds(
        self,
        context: ScoringContext,
        candidates_by_split: Sequence[set[Hyperparameters]],
        chosen: NestedSelection,
    ) -> Mapping[Hyperparameters, FloatArray]:
        """Return each candidate's score on each split, with NaN where it has none."""
        n_splits = len(self.splits)
        tasks = [
            ScoringTask(index, group)
            for index, candidates in enumerate(candidates_by_split)
            for group in group_by_embedding(candidates, self.reducer)
        ]
        scores: dict[Hyperparameters, FloatArray] = defaultdict(lambda: np.full(n_splits, np.nan))
        results = self.runner.run(STAGE, run_scoring_task, context, tasks)
        for task, result in zip(tasks, results, strict=True):
            if not isinstance(result, EmbeddingError):
                for candidate, score in zip(task.candidates, result, strict=True):
                    scores[candidate][task.fold_index] = score
            elif (selected := chosen.by_split[task.fold_index]) in task.candidates:
                description = format_hyperparameters(selected._asdict())
                raise ScoringError(
                    f"The training rows cannot be embedded at {description}: {result}"
                )
        return scores

    def _score_baselines(
        self, context: ScoringContext, notes: list[str]
    ) -> dict[str, list[BaselineScore]]:
        """Return each baseline's result on each split. What was left out is appended to `notes`."""
        names = ["PCA"]
        features = None
        try:
            features = self._get_full_features()
        except ScoringError as error:
            notes.append(f"There is no score without reduction: {error}")
        else:
            if issparse(features):
                notes.append(
                    "Without reduction, the sparse columns were scaled by their largest values."
                )
            elif self.scorer.target.is_continuous:
                names.append("PLS")
            names.append("no reduction")
        is_tuned = self.protocol != "paper"  # The paper's SVM has C = 1.
        shared = BaselineContext(context.folds, self.scorer, features, is_tuned)
        tasks = [BaselineTask(name, index) for name in names for index in range(len(self.splits))]
        results: dict[str, list[BaselineScore]] = {name: [] for name in names}
        for task, result in zip(
            tasks, self.runner.run(BASELINE_STAGE, score_baseline, shared, tasks), strict=True
        ):
            results[task.name].append(result)
        return results

    def _get_full_features(self) -> Matrix:
        """Return the unreduced features of the scored samples, or raise `ScoringError`."""
        if self.dataset.matrix is None:
            raise ScoringError("precomputed distances have no columns to train on.")
        target = self.scorer.target
        n_rows, n_columns = target.matrix.shape
        n_models = 1 if target.is_continuous else target.values.max()
        if target.matrix.size / n_rows * len(target) * n_models > MAX_FULL_FEATURE_WORK:
            raise ScoringError(f"a model on all {n_columns:,} columns would take too long.")
        features = target.matrix[target.rows].astype(np.float64)
        return to_dense(features) if np.prod(features.shape) <= MAX_DENSE_VALUES else features

    def _compute_rmse(self, r2_scores: FloatArray) -> float:
        """Return the mean RMSE over the splits, in the target's units, from their R²."""
        target = self.scorer.target
        variances = [target.values[split.test].var() or 1 for split in self.splits]
        return float(target.unit * np.mean(np.sqrt((1 - r2_scores) * variances)))

    def _build_context(self, candidates: Collection[Hyperparameters]) -> ScoringContext:
        max_neighbors = max(c.neighborhood.effective_n_neighbors for c in candidates)
        jobs = [
            partial(
                build_fold, self.dataset, self.scorer.target, split, self.holds_out, max_neighbors
            )
            for split in self.splits
        ]
        return ScoringContext(list(run_parallel(jobs)), self.reducer, self.scorer.target)

    def _list_notes(
        self, context: ScoringContext, candidates: set[Hyperparameters], n_failed: int
    ) -> list[str]:
        notes = list(self.scorer.target.notes)
        if self.protocol == "held-out" and not self.holds_out:
            notes.append(
                f"{METHOD_NAMES.get(self.reducer.name, self.reducer.name)} cannot transform new "
                "rows, so it was fitted on all rows before they were split, as in the paper."
            )
        if n_failed:
            failed = format_count(n_failed, "candidate")
            notes.append(f"Left out {failed} that failed on the training rows.")
        if any(fold.clip_hyperparameters(c) != c for fold in context.folds for c in candidates):
            notes.append(
                "Where the training rows were too few for a k or d, it was lowered to fit."
            )
        return notes


def build_cross_validator(
    plan: EvaluationPlan, dataset: TrainingSet, reducer: Reducer, runner: TaskRunner
) -> CrossValidator | None:
    """Return the validator for `plan`, or None if it has no target or no outer splits."""
    if not (plan.scorer and plan.protocol):
        return None
    return CrossValidator(dataset, reducer, plan.scorer, plan.outer_splits, plan.protocol, runner)


def _get_nested_scores(
    selection: NestedSelection, scores: Mapping[Hyperparameters, FloatArray]
) -> FloatArray:
    """Return, for each split, the test score of what its training samples selected."""
    return np.array(
        [scores[candidate][index] for index, candidate in enumerate(selection.by_split)]
    )


def _get_ranking_key(summary: ScoreSummary) -> tuple[float, int]:
    """Rank by the score without rounding noise, and among ties prefer the smaller d."""
    return round(summary.mean, 12), -(summary.n_components or 0)
