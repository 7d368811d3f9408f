"""`compare_methods`: several reducers on the same data, each with its own hyperparameters."""

import time
from collections.abc import Sequence
from dataclasses import replace
from math import nan
from typing import TYPE_CHECKING, ClassVar

import pandas as pd
from numpy.typing import ArrayLike

from lemdim.api.argument_types import DataLike, MissingOption, RandomStateLike, StandardiseOption
from lemdim.api.config import SelectionConfig, build_search_config, preprocess_for_search
from lemdim.api.serialization import serialize_diagnostics
from lemdim.core import limits
from lemdim.core.arrays import FloatArray, resolve_seed
from lemdim.core.exceptions import InputError, ScoringError
from lemdim.core.parallel import use_thread_pool
from lemdim.core.records import MethodComparisonRecord, serialize_table
from lemdim.core.task_runner import ProgressCallback, TaskRunner
from lemdim.criteria import GeodesicCost
from lemdim.embedding import iter_reducers, make_reducer
from lemdim.evaluation.cross_validation import build_cross_validator
from lemdim.evaluation.plan import EvaluationConfig, EvaluationPlan, build_evaluation_plan
from lemdim.evaluation.results import ScoreSummary
from lemdim.model.explanation import compute_neighbor_recall
from lemdim.preprocessing.pipeline import PreprocessedData, PreprocessingConfig
from lemdim.report.summary import format_method_comparison
from lemdim.search.goal_resolution import resolve_goal
from lemdim.search.grid_search import run_search
from lemdim.search.parameter_grid import FloatValues, IntegerValues, ParameterGrid
from lemdim.search.search_diagnostics import build_explainer

if TYPE_CHECKING:
    from matplotlib.figure import Figure

COMPARED_METHODS = ("lle", "modified", "hessian", "ltsa", "isomap", "pca")


class MethodComparison(pd.DataFrame):
    """The result of `compare_methods`: a DataFrame with a row for each method.

    Attributes
    ----------
    embeddings : dict of str to ndarray of shape (n_samples, n_components)
        Each method's embedding.
    labels : Series or None
        The validated `y`.
    label_type : {"classes", "target"} or None
        How `y` was interpreted.
    record : dict
        The result in the stored JSON format.
    """

    _metadata: ClassVar[list[str]] = ["embeddings", "labels", "label_type", "record"]
    embeddings: dict[str, FloatArray]
    labels: pd.Series | None
    label_type: str | None
    record: MethodComparisonRecord

    def summary(self, input_notes: Sequence[str] = (), *, verbose: bool = False) -> str:
        """Describe the comparison in plain text.

        Parameters
        ----------
        input_notes : sequence of str, default=()
            Sentences about the input, to list with the notes on preprocessing.
        verbose : bool, default=False
            Whether to give every note in full, even if the summary then exceeds 25 lines.

        Returns
        -------
        str
            Whether another method outperforms LLE, followed by the table.
        """
        return format_method_comparison(self, self.record, input_notes, verbose=verbose)

    def plot(self) -> "Figure":  # type: ignore[override]
        """Plot the first two coordinates of each embedding.

        Returns
        -------
        matplotlib.figure.Figure
            A new figure, with a panel for each method.
        """
        from lemdim.report.embedding_plots import plot_methods

        return plot_methods(self)

    def __repr__(self) -> str:
        return self.summary()


def compare_methods(
    X: DataLike,
    y: ArrayLike | None = None,
    *,
    n_neighbors: IntegerValues = None,
    n_components: IntegerValues = None,
    reg: FloatValues = None,
    metric: limits.MetricName = "euclidean",
    standardise: StandardiseOption = False,
    missing: MissingOption = "auto",
    categories: ArrayLike | None = None,
    drop: ArrayLike | None = None,
    label_type: limits.LabelType | None = None,
    split_by: ArrayLike | None = None,
    max_samples: int | None = limits.DEFAULT_MAX_SAMPLES,
    protocol: limits.ProtocolName | None = "held-out",
    random_state: RandomStateLike = 0,
    n_jobs: int | None = -1,
    progress: ProgressCallback | None = None,
) -> MethodComparison:
    """Compare LLE, its three variants, Isomap and PCA, each with its own hyperparameters.

    Each method gets the selection of `select_dimension`, with its default `goal`.

    Parameters
    ----------
    X : array-like, DataFrame, sparse matrix or AnnData of shape (n_samples, n_features)
        The data. With ``metric="precomputed"``, distances of shape (n_samples, n_samples).
    y : array-like of shape (n_samples,) or str, optional
        Class labels or a continuous target, on which every method is scored with the same splits.
        A string names a column, as in `select_dimension`.
    n_neighbors, n_components, reg
        The grid, as in `select_dimension`.
    metric, standardise, missing, categories, drop, max_samples
        The preprocessing, as in `select_dimension`.
    label_type, split_by, protocol
        The scoring, as in `select_dimension`.
    random_state, n_jobs, progress
        As in `select_dimension`.

    Returns
    -------
    MethodComparison
        A DataFrame indexed by method, with `n_components`, `n_neighbors`, `reg`, `cost`,
        `neighbors_kept`, `variance_explained`, the held-out `score` on `y` with its standard
        deviation over the splits, `score_std`, and `seconds`.

    Raises
    ------
    InputError
        If the data or an argument is invalid.

    Examples
    --------
    >>> import lemdim
    >>> X = lemdim.datasets.make_manifold("S2", n_samples=200)
    >>> lemdim.compare_methods(X, n_neighbors=12).index.tolist()
    ['lle', 'modified', 'hessian', 'ltsa', 'isomap', 'pca']
    """
    seed = resolve_seed(random_state)
    config = SelectionConfig(
        preprocessing=PreprocessingConfig(
            metric=metric,
            standardise=standardise,
            missing=missing,
            categories=categories,
            split_by=split_by,
            label_column=y if isinstance(y, str) else None,
            drop=drop,
            max_samples=max_samples,
            seed=seed,
        ),
        evaluation=EvaluationConfig(protocol=protocol, label_type=label_type, seed=seed),
        grid=ParameterGrid.from_arguments(n_neighbors, n_components, reg),
        method="lle",
        reducer=make_reducer("lle", seed),
        runner=TaskRunner(n_jobs, progress),
    )
    rows = {}
    embeddings = {}
    with use_thread_pool(n_jobs):
        data = preprocess_for_search(X, config, has_labels=y is not None)
        plan = build_evaluation_plan(y, data, config.evaluation, config.reducer, missing)
        notes = [f"No score: {plan.skip_reason}"] if plan.skip_reason else []
        for method, reducer in zip(COMPARED_METHODS, iter_reducers(COMPARED_METHODS), strict=True):
            method_config = replace(config, method=method, reducer=reducer)
            try:
                rows[method], embeddings[method] = _evaluate_method(data, plan, method_config)
            except InputError as error:
                notes.append(f"Left out {method}: {error}")

    table = pd.DataFrame.from_dict(rows, "index").astype({"n_neighbors": "Int64"})
    comparison = MethodComparison(table.rename_axis("method"))
    comparison.embeddings = embeddings
    comparison.labels = plan.labels.values if plan.labels else None
    comparison.label_type = plan.labels.label_type if plan.labels else None
    comparison.record = {
        **serialize_diagnostics(data.dataset.diagnostics),
        "preparation": data.preprocessor.report,
        "methods": serialize_table(comparison.reset_index()),
        "n_splits": len(plan.outer_splits),
        "notes": notes,
    }
    return comparison


def _evaluate_method(
    data: PreprocessedData, plan: EvaluationPlan, config: SelectionConfig
) -> tuple[dict[str, float | None], FloatArray]:
    """Return the table row and the embedding of `config.method`."""
    start_time = time.perf_counter()
    search_config = replace(build_search_config(config, plan), secondary_criteria=())
    search = run_search(data.dataset, search_config, config.runner)
    resolution = resolve_goal(search, config.goal, len(plan.outer_splits), data.dependence)
    selected = resolution.selected
    explainer = build_explainer(data, search, selected, config.runner.n_jobs)
    embedding = explainer.training_result.coordinates
    row = {
        "n_components": selected.n_components,
        "n_neighbors": selected.n_neighbors,
        "reg": selected.reg,
        "cost": search.costs[selected][GeodesicCost.column],
        "neighbors_kept": compute_neighbor_recall(data.dataset, explainer.mapper.coordinates),
        "variance_explained": explainer.explained,
    }
    if validator := build_cross_validator(plan, data.dataset, config.reducer, config.runner):
        try:
            score = validator.score_selection(resolution.selections["chosen"])
        except ScoringError:
            score = ScoreSummary(mean=nan, std=nan)
        row["score"] = score.mean
        row["score_std"] = score.std
    row["seconds"] = time.perf_counter() - start_time
    return row, embedding
