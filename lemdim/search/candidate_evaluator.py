"""Fits the embeddings of candidates in parallel, and computes the criteria's costs."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from math import nan
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from lemdim.core.exceptions import EmbeddingError, InputError
from lemdim.core.hyperparameters import Hyperparameters
from lemdim.core.task_runner import TaskRunner
from lemdim.core.text_formatting import format_hyperparameters
from lemdim.criteria.base import CandidateEmbedding, Criterion, GroupwiseCriterion
from lemdim.criteria.selection_rules import DimensionChoice
from lemdim.embedding.base import EmbeddingResult, Reducer
from lemdim.embedding.component_alignment import fit_embedding
from lemdim.evaluation.folds import group_by_embedding
from lemdim.preprocessing.dataset import TrainingSet
from lemdim.search.embedding_cache import EmbeddingCache

PRUNED_REASON = "On a subsample, other hyperparameters did better."
# One candidate's values by column name: `unique`, the costs, and arrays that criteria reuse.
CostRow: TypeAlias = dict[str, Any]


@dataclass(frozen=True, eq=False)
class CriterionSelection:
    """The `candidate` that `criterion` selects among the rows of `table`, and its certainty."""

    criterion: Criterion
    table: pd.DataFrame
    candidate: Hyperparameters
    choice: DimensionChoice


@dataclass(frozen=True, eq=False)
class EmbeddingTask:
    """One embedding, fitted at `widest` unless it is cached, and its `candidates` to evaluate."""

    widest: Hyperparameters
    candidates: Sequence[Hyperparameters]
    embedding: EmbeddingResult | None


@dataclass(frozen=True, eq=False)
class EvaluationContext:
    """The data that every `EmbeddingTask` reads. Each worker receives it once."""

    dataset: TrainingSet
    reducer: Reducer
    criteria: Sequence[GroupwiseCriterion]


@dataclass(frozen=True, eq=False)
class BatchResult:
    """The costs or the error of each candidate in a batch, and the newly fitted embeddings."""

    costs: dict[Hyperparameters, CostRow] = field(default_factory=dict)
    errors: dict[Hyperparameters, EmbeddingError] = field(default_factory=dict)
    embeddings: dict[Hyperparameters, EmbeddingResult] = field(default_factory=dict)


class CandidateEvaluator:
    """Accumulates the costs of the candidates that a search evaluates.

    Attributes
    ----------
    costs : dict of Hyperparameters to CostRow
        The evaluated candidates.
    errors : dict of Hyperparameters to EmbeddingError
        The skipped candidates, with the reason.
    embeddings : EmbeddingCache
        The embeddings that were fitted.
    """

    def __init__(self, dataset: TrainingSet, reducer: Reducer, runner: TaskRunner) -> None:
        self.dataset = dataset
        self.reducer = reducer
        self.runner = runner
        self.costs: dict[Hyperparameters, CostRow] = {}
        self.errors: dict[Hyperparameters, EmbeddingError] = {}
        self.embeddings = EmbeddingCache(dataset, reducer)

    def evaluate_candidates(
        self,
        stage: str,
        candidates: Iterable[Hyperparameters],
        criteria: Sequence[GroupwiseCriterion],
        prefetched: Iterable[Hyperparameters] = (),
    ) -> None:
        """Compute the costs by `criteria` that `candidates` lack, and report progress as `stage`.

        The embeddings of `prefetched` are fitted in the same parallel run, but not evaluated.
        Raises `InputError` if no candidate so far could be embedded.
        """
        columns = {groupwise.criterion.column for groupwise in criteria}
        clipped = set(map(self.clip_hyperparameters, candidates)) - self.errors.keys()
        pending = {c for c in clipped if not columns <= self.costs.get(c, {}).keys()}
        if not pending:
            return
        batches_by_k = any(groupwise.criterion.batches_by_n_neighbors for groupwise in criteria)
        batches: dict[object, list[EmbeddingTask]] = defaultdict(list)
        embedded = pending.union(map(self.clip_hyperparameters, prefetched))
        for group in group_by_embedding(embedded, self.reducer):
            widest = group[-1]
            evaluated = [candidate for candidate in group if candidate in pending]
            task = EmbeddingTask(widest, evaluated, self.embeddings.get_embedding(widest))
            batches[widest.n_neighbors if batches_by_k else widest.neighborhood].append(task)
        context = EvaluationContext(self.dataset, self.reducer, criteria)
        # The largest k takes longest, so it starts first.
        for result in self.runner.run(stage, _evaluate_batch, context, [*batches.values()][::-1]):
            self._store_result(result)
        if not self.costs:
            candidate = min(self.errors)
            description = format_hyperparameters(candidate._asdict())
            raise InputError(
                f"The method fails with every combination of hyperparameters. At {description}: ",
                *self.errors[candidate].parts,
            )

    def select_candidate(
        self, groupwise: GroupwiseCriterion, min_dimension: int = 1
    ) -> CriterionSelection:
        """Apply the criterion's rule to the candidates it evaluated, from `min_dimension` on."""
        column = groupwise.criterion.column
        table = build_cost_table(
            {
                candidate: row
                for candidate, row in self.costs.items()
                if column in row and candidate.n_components >= min_dimension
            }
        )
        candidate, choice = groupwise.select_candidate(table)
        return CriterionSelection(groupwise.criterion, table, candidate, choice)

    def prune_candidates(self, candidates: Iterable[Hyperparameters]) -> None:
        """Mark as skipped those `candidates` that have not been evaluated."""
        for candidate in set(map(self.clip_hyperparameters, candidates)) - self.costs.keys():
            self.errors[candidate] = EmbeddingError(PRUNED_REASON)

    def _store_result(self, result: BatchResult) -> None:
        for candidate, row in result.costs.items():
            self.costs.setdefault(candidate, {}).update(row)
        self.errors |= result.errors
        for candidate, embedding in result.embeddings.items():
            self.embeddings.store_embedding(candidate, embedding)

    def clip_hyperparameters(self, candidate: Hyperparameters) -> Hyperparameters:
        """Cap k at n_samples - 1, and set parameters that the reducer lacks to None."""
        reducer = self.reducer
        neighborhood = candidate.neighborhood.clip_to_samples(len(self.dataset))
        return Hyperparameters(
            n_neighbors=neighborhood.n_neighbors if reducer.has_neighbors else None,
            reg=neighborhood.reg if reducer.has_reg else None,
            n_components=candidate.n_components,
        )


def build_cost_table(costs: Mapping[Hyperparameters, CostRow]) -> pd.DataFrame:
    """Return a row for each `candidate`, with its hyperparameters and costs; NaN if absent."""
    candidates = sorted(costs)
    rows = [costs[candidate] for candidate in candidates]
    columns: dict[str, object] = {
        "candidate": candidates,
        "n_neighbors": [candidate.n_neighbors for candidate in candidates],
        "reg": [candidate.reg for candidate in candidates],
        "n_components": [candidate.n_components for candidate in candidates],
    }
    for name in dict.fromkeys(chain.from_iterable(rows)):
        values = [row.get(name, nan) for row in rows]
        has_arrays = any(isinstance(value, np.ndarray) for value in values)
        columns[name] = values if has_arrays else np.array(values)
    return pd.DataFrame(columns, copy=False)


def _evaluate_batch(context: EvaluationContext, tasks: Sequence[EmbeddingTask]) -> BatchResult:
    result = BatchResult()
    candidate_embeddings = []
    for task in tasks:
        neighborhood = task.widest.neighborhood
        embedding = task.embedding
        if embedding is None:
            try:
                embedding = fit_embedding(
                    context.dataset, context.reducer, neighborhood, task.widest.n_components
                )
            except EmbeddingError as error:
                result.errors.update(dict.fromkeys(task.candidates, error))
                continue
            result.embeddings[task.widest] = embedding
        if task.candidates:
            result.costs.update({c: {"unique": embedding.unique} for c in task.candidates})
            dimensions = [candidate.n_components for candidate in task.candidates]
            candidate_embeddings.append(
                CandidateEmbedding(neighborhood, embedding.coordinates, dimensions, embedding)
            )
    if candidate_embeddings:
        for criterion in context.criteria:
            criterion_rows = criterion.evaluate_candidates(candidate_embeddings)
            for row, values in zip(result.costs.values(), criterion_rows, strict=True):
                row.update(values)
    return result
