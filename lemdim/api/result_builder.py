"""Assembles a `Selection` from the outputs of the stages. Nothing is fitted or decided here."""

from dataclasses import replace

import numpy as np
import pandas as pd

from lemdim.api.config import SelectionConfig
from lemdim.api.estimation import Estimate
from lemdim.api.results import Selection
from lemdim.core.records import CriterionRecord, SettingsRecord
from lemdim.criteria import Criterion
from lemdim.evaluation.label_type import RawTarget
from lemdim.evaluation.results import AccuracyResult
from lemdim.preprocessing.preprocessor import Preprocessor
from lemdim.search.candidate_evaluator import build_cost_table
from lemdim.search.goal_resolution import GoalResolution
from lemdim.search.grid_search import SearchResult
from lemdim.search.search_diagnostics import SelectionDiagnostics

HYPERPARAMETER_COLUMNS = ("n_neighbors", "reg", "n_components")


def build_selection(
    *,
    config: SelectionConfig,
    search: SearchResult,
    resolution: GoalResolution,
    diagnostics: SelectionDiagnostics,
    labels: RawTarget | None,
    estimate: Estimate | None,
    accuracy: AccuracyResult | None,
    accuracy_skipped: str | None,
    votes: dict[int, int],
) -> Selection:
    """Return the public result of `select_dimension`."""
    selected = resolution.selected
    data = diagnostics.explainer.data
    transformed = diagnostics.training_result
    findings = data.dataset.diagnostics
    outliers = {*findings.outliers, *np.flatnonzero(transformed.is_outlier).tolist()}
    criteria = {name: selection.criterion for name, selection in search.selections.items()}
    outputs = {}
    for name in reversed(criteria):  # The primary criterion's outputs take precedence.
        outputs.update(criteria[name].get_outputs(search.costs[search.selections[name].candidate]))
    return Selection(
        n_components=selected.n_components,
        n_neighbors=selected.n_neighbors,
        reg=selected.reg,
        embedding=transformed.coordinates,
        goal=resolution.goal,
        answers={name: resolution.selections[name].overall for name in ("shape", "detail")},
        sharp=resolution.sharp,
        reasonable_range=resolution.reasonable_range,
        at_range_end=resolution.at_range_end,
        unique=search.costs[selected]["unique"],
        table=_build_results_table(search),
        skipped=_build_skipped_table(search),
        picks={name: selection.candidate for name, selection in search.selections.items()},
        criteria={name: _describe_criterion(criterion) for name, criterion in criteria.items()},
        detail_criterion=_describe_criterion(search.get_detail().criterion),
        baseline=diagnostics.baseline,
        estimate=estimate,
        accuracy=accuracy,
        accuracy_skipped=accuracy_skipped,
        votes=votes,
        groups=transformed.groups,
        group_dimensions=diagnostics.group_dimensions,
        findings=replace(findings, outliers=tuple(sorted(outliers))),
        settings=_serialize_settings(config, data.preprocessor),
        labels=labels.values if labels else None,
        label_type=labels.label_type if labels else None,
        explanation=diagnostics.explainer,
        drifts=resolution.drifts,
        dominant_columns=diagnostics.dominant_columns,
        feature_costs=outputs.get("feature_costs"),
        features_sampled=outputs.get("features_sampled", False),
    )


def _build_results_table(search: SearchResult) -> pd.DataFrame:
    """Return the scalar columns of the search, with the primary criterion's as `cost`."""
    table = build_cost_table(search.costs)
    columns = {name: pd.to_numeric(table[name].to_numpy()) for name in HYPERPARAMETER_COLUMNS}
    columns["cost"] = table[search.config.criterion.column].to_numpy()
    numeric_columns = [str(name) for name, dtype in table.dtypes.items() if dtype.kind in "if"]
    for name in [*numeric_columns, "unique"]:
        columns.setdefault(name, table[name].to_numpy())
    return pd.DataFrame(columns)


def _build_skipped_table(search: SearchResult) -> pd.DataFrame:
    rows = [(*candidate, str(search.errors[candidate])) for candidate in sorted(search.errors)]
    return pd.DataFrame(rows, columns=[*HYPERPARAMETER_COLUMNS, "reason"])


def _describe_criterion(criterion: Criterion) -> CriterionRecord:
    return {"column": criterion.column, "label": criterion.label, "price": criterion.price}


def _serialize_settings(config: SelectionConfig, preprocessor: Preprocessor) -> SettingsRecord:
    """Return the arguments that reproduce the run, with automatic choices resolved."""
    preparation = preprocessor.report
    grid = config.grid
    method = config.method
    missing = config.preprocessing.missing
    max_samples = config.preprocessing.max_samples
    return {
        "n_neighbors": list(grid.n_neighbors) if grid.n_neighbors else None,
        "n_components": list(grid.n_components) if grid.n_components else None,
        "reg": list(grid.reg) if grid.reg else None,
        "criterion": config.criterion.name,
        "method": method if isinstance(method, str) else " ".join(repr(method).split()),
        "goal": config.goal,
        "metric": config.preprocessing.metric,
        "label_type": config.evaluation.label_type,
        "protocol": config.evaluation.protocol,
        "missing": missing if isinstance(missing, str | None) else preparation["codes"],
        "n_repeats": int(config.n_repeats),
        "max_samples": None if max_samples is None else int(max_samples),
        "random_state": config.seed,
        "standardise": preparation["standardised"],
        "categories": preparation["categories"] or None,
        "drop": list(preprocessor.excluded_columns.values()) or None,
    }
