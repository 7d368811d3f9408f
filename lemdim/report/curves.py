"""The curve against d from which the embedded dimension was selected."""

from collections.abc import Iterable
from dataclasses import dataclass

from lemdim.core.hyperparameters import LOW_REG
from lemdim.core.records import CriterionRecord, SelectionRecord, TableRow
from lemdim.criteria.reconstruction import ERROR_TOLERANCE, SUFFICIENT_ERROR, ReconstructionError
from lemdim.criteria.selection_rules import compute_dimension_penalty
from lemdim.evaluation.validation import LOW_REG_MARGIN, SCORE_TOLERANCE, ValidationErrorCriterion


@dataclass(frozen=True)
class SelectionCurve:
    """The quantity that a selection minimizes.

    Attributes
    ----------
    label : str
        The quantity's name.
    definition : str
        What it measures, or an empty string.
    values : dict of int to float
        Its value at each d, in ascending order of d.
    rule : str
        Which d is selected, as a noun phrase such as "the d with the lowest cost".
    decimals : int
        The precision that shows how the rule applies to the values.
    """

    label: str
    definition: str
    values: dict[int, float]
    rule: str
    decimals: int = 3


def get_held_out_criterion(record: SelectionRecord) -> CriterionRecord | None:
    """Return the held-out error that selected the embedded d, or None if a cost selected it."""
    if "detail_criterion" not in record:  # Earlier versions selected by other rules.
        return None
    if record["goal"] == "detail":
        return record["detail_criterion"]
    criterion = record["criteria"].get(record["goal"])
    if criterion and criterion["column"] == ValidationErrorCriterion.column:
        return criterion
    return None


def is_selected_by_labels(record: SelectionRecord) -> bool:
    """Return whether the validation error selected the embedded candidate."""
    criterion = get_held_out_criterion(record)
    return criterion is not None and criterion["column"] == ValidationErrorCriterion.column


def build_selection_curve(record: SelectionRecord) -> SelectionCurve:
    """Return the curve that selected the embedded d."""
    if is_selected_by_labels(record):
        return _build_validation_curve(record)
    if get_held_out_criterion(record):
        return _build_reconstruction_curve(record)
    return build_cost_curve(record, record["settings"]["criterion"])


def build_cost_curve(record: SelectionRecord, criterion_name: str) -> SelectionCurve:
    """Return the lowest cost of a computed criterion at each d, plus its dimension penalty."""
    criterion = record["criteria"][criterion_name]
    costs = _collect_minima(record["table"], criterion["column"])
    penalty = criterion["price"]
    if not penalty:
        return SelectionCurve(
            criterion["label"], "", costs, f"the d that the {criterion_name} criterion selects"
        )
    rule = "the d with the lowest penalized cost"
    if record["n_groups"] > 1:
        rule += " that also retains the clusters' arrangement"
    return SelectionCurve(
        label="Penalized cost",
        definition=f"{criterion_name} cost + dimension penalty",
        values={d: cost + compute_dimension_penalty(d, penalty) for d, cost in costs.items()},
        rule=rule,
    )


def _build_validation_curve(record: SelectionRecord) -> SelectionCurve:
    """Return the errors as the selection compares them, which is with `LOW_REG_MARGIN`."""
    column = ValidationErrorCriterion.column
    adjusted_rows = [
        row | {column: row[column] + LOW_REG_MARGIN * (row["reg"] == LOW_REG)}
        for row in record["table"]
        if row[column] is not None
    ]
    errors = _collect_minima(adjusted_rows, column)
    definition = "1 - R²" if record["label_type"] == "target" else "1 - balanced accuracy"
    if errors != _collect_minima(record["table"], column):
        definition += f", plus {LOW_REG_MARGIN:g} at reg = {LOW_REG:g}"
    rule = _describe_rule(record, f"{SCORE_TOLERANCE:g}")
    return SelectionCurve(ValidationErrorCriterion.label, definition, errors, rule, decimals=4)


def _build_reconstruction_curve(record: SelectionRecord) -> SelectionCurve:
    errors = _collect_minima(record["table"], ReconstructionError.column)
    d = record["n_components"]
    rule = _describe_rule(record, f"{ERROR_TOLERANCE:.0%}")
    if d == record["answers"]["shape"]["n_components"] and errors[d] <= SUFFICIENT_ERROR:
        rule = f"the minimal embedding's d, whose error is already below {SUFFICIENT_ERROR:g}"
    definition = "leave-one-out, relative to the distance between neighbors"
    return SelectionCurve(ReconstructionError.label, definition, errors, rule)


def _describe_rule(record: SelectionRecord, tolerance: str) -> str:
    min_dimension = record["answers"]["shape"]["n_components"] if record["goal"] == "detail" else 1
    rule = f"the smallest d within {tolerance} of the lowest error"
    if min_dimension > 1:
        rule += f", from the minimal embedding's d = {min_dimension} up"
    return rule


def _collect_minima(rows: Iterable[TableRow], column: str) -> dict[int, float]:
    """Return the lowest value of `column` at each d for which it was computed."""
    minima: dict[int, float] = {}
    for row in rows:
        if row[column] is not None:
            value: float = row[column]
            d = row["n_components"]
            minima[d] = min(value, minima.get(d, value))
    return dict(sorted(minima.items()))
