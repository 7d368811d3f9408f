"""The fitted model of the selected candidate, and the diagnostics that are reported with it."""

from dataclasses import dataclass

from lemdim.core.hyperparameters import Hyperparameters
from lemdim.core.limits import MIN_ROWS
from lemdim.criteria import GeodesicCost
from lemdim.intrinsic import run_estimators
from lemdim.model.explanation import EmbeddingExplainer, PCABaseline, compute_pca_baseline
from lemdim.model.out_of_sample import OutOfSampleMapper, TransformResult
from lemdim.preprocessing.dataset import TrainingSet
from lemdim.preprocessing.pipeline import PreprocessedData
from lemdim.search.grid_search import SearchResult


@dataclass(frozen=True, eq=False)
class SelectionDiagnostics:
    """The selected embedding, applied to every input row, and how it compares.

    Attributes
    ----------
    explainer : EmbeddingExplainer
        Holds the fitted mapping, and computes explanations on demand.
    training_result : TransformResult
        The coordinates of every input row.
    baseline, group_dimensions, dominant_columns
        As on `Selection`.
    """

    explainer: EmbeddingExplainer
    training_result: TransformResult
    baseline: PCABaseline
    group_dimensions: tuple[int, ...]
    dominant_columns: list[str]


def build_explainer(
    data: PreprocessedData, search: SearchResult, candidate: Hyperparameters, n_jobs: int | None
) -> EmbeddingExplainer:
    """Return the explainer, with the fitted mapping, of the embedding of `candidate`."""
    embedding = search.embeddings.get_or_fit_embedding(candidate)
    mapper = OutOfSampleMapper.from_embedding(
        data.dataset, candidate.neighborhood, embedding, candidate.n_components
    )
    return EmbeddingExplainer(
        data, candidate.neighborhood, mapper, search.config.reducer, search.dimensions, n_jobs
    )


def compute_selection_diagnostics(
    data: PreprocessedData, search: SearchResult, selected: Hyperparameters, n_jobs: int | None
) -> SelectionDiagnostics:
    """Embed every input row with `selected`, and compare the embedding with PCA's."""
    dataset = data.dataset
    explainer = build_explainer(data, search, selected, n_jobs)
    geodesic = search.criteria[GeodesicCost.name]
    cost = search.costs[selected][geodesic.criterion.column]
    embedding = search.embeddings.get_or_fit_embedding(selected)
    major_dimensions = geodesic.select_group_dimensions(search.selections[GeodesicCost.name].table)
    return SelectionDiagnostics(
        explainer=explainer,
        training_result=explainer.training_result,
        baseline=compute_pca_baseline(dataset, geodesic, selected, cost, embedding),
        group_dimensions=_list_group_dimensions(dataset, major_dimensions),
        dominant_columns=dataset.find_dominant_columns(),
    )


def _list_group_dimensions(dataset: TrainingSet, major_dimensions: list[int]) -> tuple[int, ...]:
    """Return each group's d. A minor group, which is not searched, gets its intrinsic dimension."""
    searched = dict(zip(dataset.major_groups, major_dimensions, strict=True))
    dimensions = []
    for index, group in enumerate(dataset.groups):
        if index in searched:
            dimensions.append(searched[index])
        elif len(group) >= MIN_ROWS:
            dimensions.append(round(run_estimators(group.points).consensus))
        else:
            dimensions.append(len(group) - 1)
    return tuple(dimensions)
