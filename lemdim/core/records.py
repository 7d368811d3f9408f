"""Types of the stored JSON results, whose keys `docs/stored-results.md` defines.

The types describe what the current version writes. Results of earlier versions lack some keys.
Keys are a released format: they may be added, but never renamed.
"""

from typing import TYPE_CHECKING, Any, NotRequired, TypedDict, cast

if TYPE_CHECKING:
    import pandas as pd

# A row of a results table. Its keys depend on the criteria or scores that were computed.
TableRow = dict[str, Any]


def serialize_table(table: "pd.DataFrame") -> list[TableRow]:
    """Return the rows of `table` as dicts of Python scalars, with None for missing values."""
    return cast(list[TableRow], table.astype(object).where(table.notna(), None).to_dict("records"))


class HyperparameterRecord(TypedDict):
    """A candidate of the grid search. Parameters that the reducer lacks are None."""

    n_neighbors: int | None
    reg: float | None
    n_components: int


class SkippedCandidateRecord(HyperparameterRecord):
    """A candidate that could not be embedded, with the error message."""

    reason: str


class DiagnosticsRecord(TypedDict):
    """The size of the input, and the duplicates, outliers and clusters detected in it."""

    n_samples: int
    n_features: int | None
    n_fitted: int
    n_twins: int
    subsampled: bool
    outliers: list[int]
    n_groups: int
    took_roots: bool


class PreparationRecord(TypedDict):
    """What preprocessing imputed, encoded and scaled. A column is a name, or else an index."""

    standardised: bool
    stray_columns: list[str | int]
    n_filled: int
    n_filled_rows: int
    filled_columns: list[str | int]
    thin_rows: list[int]
    thin_columns: list[str | int]
    codes: list[float]
    categories: list[str | int]
    unequal_totals: list[float] | None
    is_plain: bool
    guessed_codes: bool


class DependenceRecord(TypedDict):
    """The dependence detected between samples, stored under ``"relatives"``."""

    kind: str
    n_families: int
    one_of_each: bool
    n_rows_read: int


class ScaleRecord(TypedDict):
    """The intrinsic dimension at one neighborhood size, before and after denoising."""

    n_neighbors: int
    radius: float
    dimension: float
    denoised: float


class EnsembleRecord(TypedDict):
    """The six intrinsic-dimension estimates and their calibrated consensus."""

    estimates: dict[str, float]
    bounds: dict[str, str]
    consensus: float
    interval: list[float]
    confidence: float
    consensus_is_bound: bool
    published: bool
    noise_share: float
    by_scale: list[ScaleRecord]


class EstimateRecord(EnsembleRecord, DiagnosticsRecord):
    """The result of `estimate_dimension`."""

    format_version: int
    relatives: DependenceRecord | None
    preparation: PreparationRecord


class ScoreRecord(TypedDict):
    """The mean and standard deviation of a score over the splits, and what was scored."""

    mean: float
    std: float
    n_neighbors: int | None
    reg: float | None
    n_components: int | None


class AccuracyRecord(TypedDict):
    """Cross-validated scores. `warnings` holds those `notes` that belong in the opening lines."""

    table: list[TableRow]
    scores: dict[str, ScoreRecord]
    protocol: str
    n_splits: int
    split_by: str
    notes: list[str]
    measure: str
    warnings: NotRequired[list[str]]
    rmse: NotRequired[dict[str, float]]


class BaselineRecord(TypedDict):
    """The selected embedding's cost and neighbor recall, and PCA's at the same dimension."""

    criterion: str
    cost: float
    pca_cost: float
    neighbors_kept: float
    pca_neighbors_kept: float


class CriterionRecord(TypedDict):
    """A criterion's table column, axis label and penalty per unit of ln(1 + d)."""

    column: str
    label: str
    price: float


class SettingsRecord(TypedDict):
    """The arguments of `select_dimension` that reproduce the run."""

    n_neighbors: list[int] | None
    n_components: list[int] | None
    reg: list[float] | None
    criterion: str
    method: str
    goal: str
    metric: str
    label_type: str | None
    protocol: str | None
    missing: str | float | list[float] | None
    n_repeats: int
    max_samples: int | None
    random_state: int | None
    standardise: bool | None
    categories: list[str | int] | None
    drop: list[str] | None


class FeatureCostRecord(TypedDict):
    """One feature's term of the per-feature cost."""

    feature: str | int
    cost: float


class RowErrorRecord(TypedDict):
    """The reconstruction error of the sample at index `row`."""

    row: int
    error: float


class DriverRecord(TypedDict):
    """A coordinate's dependence on one feature: its mean `slope` and its magnitude, `size`.

    In a spectrum, `feature` is the peak of a `band`, which is given by its first and last feature.
    """

    feature: str | int
    slope: float
    size: float
    band: NotRequired[list[str | int]]


class ExplanationRecord(TypedDict):
    """Explained variance, the largest reconstruction errors and each coordinate's main features."""

    explained: float
    pca: float
    n_rows_checked: int
    median_error: float
    worst_rows: list[RowErrorRecord]
    drivers: list[list[DriverRecord]]


class SelectionRecord(HyperparameterRecord, DiagnosticsRecord):
    """The result of `select_dimension`. `Selection.to_dict` omits `explanation`."""

    format_version: int
    goal: str
    answers: dict[str, HyperparameterRecord]
    sharp: bool
    reasonable_range: list[int]
    at_range_end: bool
    unique: bool
    table: list[TableRow]
    skipped: list[SkippedCandidateRecord]
    picks: dict[str, HyperparameterRecord]
    criteria: dict[str, CriterionRecord]
    detail_criterion: CriterionRecord
    baseline: BaselineRecord
    accuracy: AccuracyRecord | None
    accuracy_skipped: str | None
    votes: dict[str, int]
    group_dimensions: list[int]
    settings: SettingsRecord
    label_type: str | None
    drifts: bool
    dominant_columns: list[str | int]
    features_sampled: bool
    preparation: PreparationRecord
    scale: None
    estimate: EstimateRecord | None
    feature_costs: list[FeatureCostRecord]
    versions: dict[str, str]
    explanation: NotRequired[ExplanationRecord]


class MethodComparisonRecord(DiagnosticsRecord):
    """The result of `compare_methods`, with one row of `methods` for each reducer."""

    preparation: PreparationRecord
    methods: list[TableRow]
    n_splits: int
    notes: list[str]
