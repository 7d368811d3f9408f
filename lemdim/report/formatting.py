"""Phrases that the text summary, the HTML report and the plots build from a record."""

from typing import TypeAlias

from lemdim.core.limits import METHOD_NAMES
from lemdim.core.records import (
    AccuracyRecord,
    DriverRecord,
    EnsembleRecord,
    EstimateRecord,
    MethodComparisonRecord,
    PreparationRecord,
    ScoreRecord,
    SelectionRecord,
)
from lemdim.core.text_formatting import format_count, join_words, truncate_text

ResultRecord: TypeAlias = SelectionRecord | EstimateRecord | MethodComparisonRecord

ESTIMATOR_NAMES = {
    "levina_bickel": "Levina-Bickel",
    "farahmand": "Farahmand",
    "sricharan": "Sricharan",
    "reach": "Reach",
    "mst_degree": "MST degree",
    "mst_diameter": "Local-MST diameter",
}
BOUND_PREFIXES = {"lower": "at least ", "upper": "at most "}
HYPERPARAMETER_NAMES = {
    "n_components": "dimension d",
    "n_neighbors": "neighbor count k",
    "reg": "regularization",
}
SPLIT_SUFFIXES = {"subjects": " by subject", "blocks": " in blocks of time"}
LOG_EUCLIDEAN_CRITERIA = ("geodesic", "per-feature")
# In characters. Longer names of a target or of a user's transformer are truncated.
MAX_NAME_LENGTH = 24
# A feature has a trend if its slope is at least this fraction of its total dependence.
MIN_TREND_FRACTION = 0.5


def get_method_name(record: SelectionRecord) -> str:
    """Return the display name of a built-in reducer, or the class name of a user's transformer."""
    method = str(record["settings"]["method"])
    return METHOD_NAMES.get(method, truncate_text(method.partition("(")[0], MAX_NAME_LENGTH))


def get_target_name(result: object) -> str:
    """Return the name of the labels of `result` on one line, or an empty string if it has none."""
    name = getattr(getattr(result, "labels", None), "name", None)
    return "" if name is None else truncate_text(" ".join(str(name).split()), MAX_NAME_LENGTH)


def get_score_name(accuracy: AccuracyRecord, target_name: str = "") -> str:
    """Return the name of the model and its score. Results without `measure` hold accuracies."""
    name = "Ridge regression R²" if accuracy.get("measure") == "r2" else "Linear SVM accuracy"
    return f"{name} for {target_name}" if target_name else name


def get_displayed_scores(accuracy: AccuracyRecord) -> dict[str, ScoreRecord]:
    """Return all scores but ``"best cell"``, which is biased because the test rows selected it."""
    return {name: score for name, score in accuracy["scores"].items() if name != "best cell"}


def has_multiple_dimensions(record: SelectionRecord) -> bool:
    """Return whether more than one value of `n_components` was evaluated."""
    return len({row["n_components"] for row in record["table"]}) > 1


def has_log_euclidean_search(record: SelectionRecord) -> bool:
    """Return whether several candidates were compared by a Log-Euclidean criterion."""
    is_log_euclidean = record["settings"]["criterion"] in LOG_EUCLIDEAN_CRITERIA
    return is_log_euclidean and bool(_collect_varied_hyperparameters(record))


def format_search_ranges(record: SelectionRecord) -> str:
    """Return the range of each hyperparameter that had several values, or an empty string."""
    return "; ".join(
        f"{HYPERPARAMETER_NAMES[name]} {min(values):g} to {max(values):g}"
        for name, values in _collect_varied_hyperparameters(record).items()
    )


def format_estimator_values(estimate: EnsembleRecord) -> dict[str, str]:
    """Map each estimator's display name to its value, prefixed if that is only a bound."""
    values = {}
    for name, dimension in estimate["estimates"].items():
        bound = estimate["bounds"].get(name)
        prefix = BOUND_PREFIXES[bound] if bound else ""
        values[ESTIMATOR_NAMES[name]] = f"{prefix}{dimension:.3g}"
    return values


def format_calibrated_estimate(estimate: EnsembleRecord) -> str:
    """Return a phrase such as "2.1 (90% interval 1.8 to 2.4)"."""
    lower, upper = estimate["interval"]
    suffix = " or more" if estimate["consensus_is_bound"] else ""
    interval = f"{estimate['confidence']:.0%} interval {lower:.1f} to {upper:.1f}"
    return f"{estimate['consensus']:.1f}{suffix} ({interval})"


def format_splits(accuracy: AccuracyRecord) -> str:
    """Return a phrase such as "5 splits by subject"."""
    suffix = SPLIT_SUFFIXES.get(accuracy["split_by"], "")
    return format_count(accuracy["n_splits"], "split") + suffix


def format_drivers(record: SelectionRecord) -> dict[str, str]:
    """Map each leading coordinate's name to the features that depend on it most strongly."""
    return {
        f"dim_{number}": ", ".join(map(_format_driver, drivers))
        for number, drivers in enumerate(record["explanation"]["drivers"], start=1)
    }


def format_worst_rows(record: SelectionRecord) -> str:
    """Return sentences that give the largest reconstruction errors and the median error."""
    explanation = record["explanation"]
    rows = join_words(f"{row['row']} ({row['error']:.2g})" for row in explanation["worst_rows"])
    scope = f", of the {explanation['n_rows_checked']:,} checked," if record["subsampled"] else ""
    return (
        f"The rows with the largest reconstruction errors{scope} are {rows}, counting from 0. The "
        f"median error is {explanation['median_error']:.2g}, where 1 is the data's radius."
    )


def format_sentinels(preparation: PreparationRecord) -> str:
    """Return the missing-value sentinels as a phrase such as "-999 and 9999"."""
    return join_words(f"{sentinel:.10g}" for sentinel in preparation["codes"])


def _collect_varied_hyperparameters(record: SelectionRecord) -> dict[str, set[float]]:
    """Return the evaluated values of each hyperparameter that had more than one."""
    varied = {}
    for name in HYPERPARAMETER_NAMES:
        values = {row[name] for row in record["table"]} - {None}
        if len(values) > 1:
            varied[name] = values
    return varied


def _format_driver(driver: DriverRecord) -> str:
    """Return the feature or band, with its slope or else the size of its nonlinear dependence."""
    name = driver["feature"]
    if "band" in driver:
        first, last = driver["band"]
        if first != last:
            return f"{first} to {last} ({driver['slope']:+.2g} at {name})"
    if "band" in driver or abs(driver["slope"]) >= MIN_TREND_FRACTION * driver["size"]:
        return f"{name} ({driver['slope']:+.2g})"
    return f"{name} (nonlinear, {driver['size']:.2g})"
