"""Sentences that state the selected hyperparameters and the intrinsic dimension.

A function returns an empty string if its sentence does not apply to the record.
"""

from lemdim.core.records import DependenceRecord, EstimateRecord, SelectionRecord
from lemdim.core.text_formatting import format_count, format_hyperparameters
from lemdim.report.curves import build_selection_curve, is_selected_by_labels
from lemdim.report.formatting import (
    format_calibrated_estimate,
    get_method_name,
    has_multiple_dimensions,
)

# A smaller noise fraction would be rounded misleadingly, and is reported as "under 1%".
MIN_DISPLAYED_NOISE_FRACTION = 0.01
# For each goal, the other one and how it is introduced.
ALTERNATIVE_GOALS = {
    "detail": ("shape", "Minimal embedding, for plots"),
    "shape": ("detail", "Selected by held-out error, for models"),
}
DEPENDENCE_TEMPLATES = {
    "replicates": "Neighboring rows are replicates, so it uses {n_groups:,} independent rows.",
    "subjects": "It uses one row of each of the {n_groups:,} subjects.",
    "drift": "It uses {n_rows:,} rows that are far apart in time, and may be much too low.",
}
WITHIN_GROUP_TEMPLATE = "It uses the {n_rows:,} rows of one of {n_groups:,} tight clusters."


def format_recommendation(record: SelectionRecord) -> str:
    """State the hyperparameters of the embedding that is returned, written and saved."""
    return f"Selected {format_hyperparameters(record)} for {get_method_name(record)}"


def format_data_size(record: SelectionRecord, standardised: bool = False) -> str:
    """Return a phrase such as "178 samples of 13 standardized features"."""
    samples = format_count(record["n_samples"], "sample")
    if not record["n_features"]:
        return f"the distances between {samples}"
    is_standardized = standardised or record["preparation"]["standardised"]
    noun = "standardized feature" if is_standardized else "feature"
    return f"{samples} of {format_count(record['n_features'], noun)}"


def format_alternative_goal(record: SelectionRecord) -> str:
    """State the hyperparameters of the goal that is not embedded, if its d is another."""
    if record["goal"] not in ALTERNATIVE_GOALS:
        return ""
    goal, description = ALTERNATIVE_GOALS[record["goal"]]
    candidate = record["answers"][goal]
    if candidate["n_components"] == record["n_components"]:
        return ""
    return f'{description}: {format_hyperparameters(candidate)} (goal="{goal}", --goal {goal}).'


def format_selection_rule(record: SelectionRecord) -> str:
    """State why the curve selects the embedded d."""
    d = record["n_components"]
    if not has_multiple_dimensions(record):
        return f"Only d = {d} was evaluated."
    text = f"d = {d} is {build_selection_curve(record).rule}."
    if d == record["n_features"]:
        text += " This is no reduction."
    return text


def format_sensitivity(record: SelectionRecord) -> str:
    """State the range of d that the primary criterion also supports."""
    if not has_multiple_dimensions(record):
        return ""
    lower, upper = record["reasonable_range"]
    if record["goal"] not in ALTERNATIVE_GOALS:
        return f"The criterion supports any d from {lower} to {upper}." if lower < upper else ""
    if record["sharp"]:
        return (
            f"The minimal embedding's d = {lower} is stable: half or twice the dimension penalty "
            "selects it too, and so does the reconstruction error."
        )
    return (
        "No single dimension stands out: half or twice the dimension penalty and the "
        f"reconstruction error support any d from {lower} to {upper}."
    )


def format_intrinsic_dimension(estimate: EstimateRecord) -> str:
    """State the calibrated estimate, what limits it, and any correction that it includes."""
    sentences = [
        f"Intrinsic dimension: {format_calibrated_estimate(estimate)}.",
        format_estimate_limit(estimate),
    ]
    if noise_fraction := estimate["noise_share"]:
        percentage = f"{noise_fraction:.0%}"
        if noise_fraction < MIN_DISPLAYED_NOISE_FRACTION:
            percentage = f"under {MIN_DISPLAYED_NOISE_FRACTION:.0%}"
        sentences.append(f"It excludes noise ({percentage} of the variance).")
    if estimate["relatives"]:
        sentences.append(_describe_dependence(estimate["relatives"]))
    return " ".join(filter(None, sentences))


def format_estimate_limit(estimate: EstimateRecord) -> str:
    """State that the estimate is only a lower bound, if it is at a limit."""
    if round(estimate["consensus"], 1) == estimate["n_features"]:
        return f"The estimate is limited by the number of features, {estimate['n_features']}."
    if estimate["consensus_is_bound"]:
        return "The estimate is a lower bound, limited by the number of features or samples."
    return ""


def format_cross_check(record: SelectionRecord) -> str:
    """Compare the embedded d with the intrinsic dimension, which does not affect the selection."""
    estimate = record["estimate"]
    if not estimate:
        return ""
    d = record["n_components"]
    lower, upper = (round(limit, 1) for limit in estimate["interval"])
    # The interval's ends are real numbers, so d agrees with those that round to it.
    if d < lower - 0.5:
        consequence = "omits part of the data's variation"
        if is_selected_by_labels(record):
            consequence = "omits variation that did not help to predict the labels"
        conclusion = f"d = {d} is lower, so the embedding {consequence}."
    elif d > upper + 0.5:
        cause = "as is usual for curved, closed or noisy manifolds"
        if is_selected_by_labels(record):
            cause = "as a linear model gained from more coordinates"
        conclusion = f"d = {d} is higher, {cause}."
    else:
        conclusion = f"d = {d} is consistent with it."
    return f"{format_intrinsic_dimension(estimate)} {conclusion}"


def _describe_dependence(dependence: DependenceRecord) -> str:
    """State which samples the estimate used, given that they are not independent."""
    if dependence["one_of_each"]:
        template = DEPENDENCE_TEMPLATES[dependence["kind"]]
    else:
        template = WITHIN_GROUP_TEMPLATE
    return template.format(n_groups=dependence["n_families"], n_rows=dependence["n_rows_read"])
