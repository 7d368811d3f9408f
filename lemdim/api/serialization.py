"""Results in the stored JSON format. Every key is a literal, so no rename can change it."""

from functools import cache
from importlib.metadata import version
from typing import TYPE_CHECKING, cast

from lemdim.core.hyperparameters import Hyperparameters
from lemdim.core.limits import FORMAT_VERSION
from lemdim.core.records import (
    DiagnosticsRecord,
    HyperparameterRecord,
    SelectionRecord,
    SkippedCandidateRecord,
    serialize_table,
)
from lemdim.preprocessing.dataset import SampleDiagnostics

if TYPE_CHECKING:
    from lemdim.api.results import Selection

RECORDED_PACKAGES = ("lemdim", "numpy", "scipy", "scikit-learn", "numba")


def serialize_selection(result: "Selection") -> SelectionRecord:
    """Return everything in `result` except the arrays that have a row for each sample."""
    baseline = result.baseline
    feature_costs = [] if result.feature_costs is None else result.feature_costs.items()
    return {
        "format_version": FORMAT_VERSION,
        "n_components": result.n_components,
        "n_neighbors": result.n_neighbors,
        "reg": result.reg,
        "goal": result.goal,
        "answers": {name: _serialize_candidate(c) for name, c in result.answers.items()},
        "sharp": result.sharp,
        "reasonable_range": list(result.reasonable_range),
        "at_range_end": result.at_range_end,
        "unique": result.unique,
        "table": serialize_table(result.table),
        "skipped": cast(list[SkippedCandidateRecord], serialize_table(result.skipped)),
        "picks": {name: _serialize_candidate(c) for name, c in result.picks.items()},
        "criteria": {name: criterion.copy() for name, criterion in result.criteria.items()},
        "detail_criterion": result.detail_criterion.copy(),
        "baseline": {
            "criterion": baseline.criterion,
            "cost": baseline.cost,
            "pca_cost": baseline.pca_cost,
            "neighbors_kept": baseline.neighbors_kept,
            "pca_neighbors_kept": baseline.pca_neighbors_kept,
        },
        "accuracy": result.accuracy.to_dict() if result.accuracy else None,
        "accuracy_skipped": result.accuracy_skipped,
        "votes": {str(dimension): count for dimension, count in result.votes.items()},
        "group_dimensions": list(result.group_dimensions),
        "settings": result.settings.copy(),
        "label_type": result.label_type,
        "drifts": result.drifts,
        "dominant_columns": list(result.dominant_columns),
        "features_sampled": result.features_sampled,
        **serialize_diagnostics(result.findings),  # type: ignore[typeddict-item]
        "preparation": result.explanation.data.preprocessor.report,
        "scale": None,
        "estimate": result.estimate.to_dict() if result.estimate else None,
        "feature_costs": [{"feature": str(name), "cost": c} for name, c in feature_costs],
        "versions": {package: _get_version(package) for package in RECORDED_PACKAGES},
    }


def serialize_diagnostics(diagnostics: SampleDiagnostics) -> DiagnosticsRecord:
    """Return the keys about the samples that every kind of result stores."""
    return {
        "n_samples": diagnostics.n_samples,
        "n_features": diagnostics.n_features,
        "n_fitted": diagnostics.n_fitted,
        "n_twins": diagnostics.n_twins,
        "subsampled": diagnostics.subsampled,
        "outliers": list(diagnostics.outliers),
        "n_groups": diagnostics.n_groups,
        "took_roots": diagnostics.took_roots,
    }


def _serialize_candidate(candidate: Hyperparameters) -> HyperparameterRecord:
    return {
        "n_neighbors": candidate.n_neighbors,
        "reg": candidate.reg,
        "n_components": candidate.n_components,
    }


_get_version = cache(version)
