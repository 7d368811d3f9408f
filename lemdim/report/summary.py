"""Plain-text summaries of results. Unless it is verbose, a summary fits one screen."""

from collections.abc import Iterable, Sequence
from itertools import zip_longest
from textwrap import TextWrapper, indent

import pandas as pd

from lemdim.core.arrays import select_evenly_spaced
from lemdim.core.records import (
    EnsembleRecord,
    EstimateRecord,
    MethodComparisonRecord,
    SelectionRecord,
)
from lemdim.core.text_formatting import format_count
from lemdim.report import comparisons, conclusions, formatting
from lemdim.report.comparisons import Table
from lemdim.report.curves import SelectionCurve, build_cost_curve, build_selection_curve
from lemdim.report.notes import (
    DRIFT_WARNING,
    Note,
    list_data_notes,
    list_search_notes,
    list_warnings,
)

# The size of one screen, in lines and in characters.
MAX_LINES = 25
LINE_WIDTH = 100
INDENT = "  "
COLUMN_SEPARATOR = "  "
# From this magnitude on, a curve's values are printed with significant digits and not decimals.
MAX_FIXED_POINT_VALUE = 100
VERBOSE_HINT = "For more, use --verbose or summary(verbose=True)."

_WRAPPER = TextWrapper(LINE_WIDTH, break_on_hyphens=False)


def format_selection_summary(
    record: SelectionRecord,
    code: str | None,
    input_notes: Sequence[str] = (),
    *,
    standardised: bool = False,
    target_name: str = "",
    verbose: bool = False,
) -> str:
    """Return the selection, the evidence for it, and what was done to the data.

    `record` must include its `explanation`. `code`, which reproduces the embedding, and the other
    diagnostics are included only if `verbose` is set.
    """
    data_size = conclusions.format_data_size(record, standardised)
    headline = f"{conclusions.format_recommendation(record)}, on {data_size}."
    score_table = comparisons.build_score_table(record, target_name)
    sections = [
        _wrap_paragraphs([headline, conclusions.format_alternative_goal(record)]),
        _format_selection_curve(record),
        _format_table(score_table or comparisons.build_fidelity_table(record)),
        _wrap_paragraphs([conclusions.format_cross_check(record)]),
    ]
    notes = [
        *list_warnings(record),
        *list_data_notes(record),
        *map(Note.from_text, input_notes),
        *list_search_notes(record),
    ]
    if not verbose:
        return _fit_to_screen(sections, notes)
    details = _list_selection_details(record)
    if code:
        details.append("In scikit-learn\n" + indent(code, INDENT))
    return _join_sections([*sections, _format_full_notes(notes), *details])


def format_estimate_summary(
    record: EstimateRecord, input_notes: Sequence[str] = (), *, verbose: bool = False
) -> str:
    """Return the calibrated estimate and the six estimates; if `verbose`, also each scale's."""
    sections = [
        _wrap_paragraphs([conclusions.format_intrinsic_dimension(record)]),
        _format_estimators(record),
    ]
    notes = [*list_data_notes(record), *map(Note.from_text, input_notes)]
    dependence = record["relatives"]
    if dependence and dependence["kind"] == "drift":
        notes.insert(0, DRIFT_WARNING)
    if not verbose:
        return _fit_to_screen(sections, notes)
    return _join_sections([*sections, _format_full_notes(notes), _format_scales(record)])


def format_method_comparison(
    table: pd.DataFrame,
    record: MethodComparisonRecord,
    input_notes: Sequence[str],
    *,
    verbose: bool = False,
) -> str:
    """Return the verdict on LLE, then `table`, which has one row per method, and the notes."""
    displayed = table.rename(columns={"n_components": "d", "n_neighbors": "k"})
    table_text = displayed.rename_axis(None).to_string(
        float_format=f"{{:.{comparisons.DECIMALS}f}}".format,
        formatters={"reg": "{:g}".format, "seconds": "{:.2f}".format},
        na_rep="-",
    )
    # pandas does not apply `na_rep` to nullable integers, or to columns with a formatter.
    table_text = table_text.replace("<NA>", "   -").replace("NaN", "  -")
    sections = [_wrap_paragraphs([comparisons.format_best_method(table)]), table_text]
    notes = [
        *map(Note.from_text, record["notes"]),
        *list_data_notes(record),
        *map(Note.from_text, input_notes),
    ]
    if not verbose:
        return _fit_to_screen(sections, notes, hint="")
    return _join_sections([*sections, _format_full_notes(notes)])


def _fit_to_screen(sections: Sequence[str], notes: Sequence[Note], hint: str = VERBOSE_HINT) -> str:
    """Return `sections`, followed by a paragraph of `notes` that ends within `MAX_LINES`.

    The notes that save the most are abbreviated first. If that is not enough, the blank lines
    between the sections are removed, and then the last notes are omitted and counted.
    """
    texts = [note.text for note in notes]
    indices_by_saving = sorted(
        range(len(notes)), key=lambda index: len(notes[index].text) - len(notes[index].brief)
    )
    separator = "\n\n"
    while True:
        summary = _join_sections([*sections, _WRAPPER.fill(" ".join([*texts, hint]))], separator)
        if summary.count("\n") < MAX_LINES or not texts:
            return summary
        if indices_by_saving:
            index = indices_by_saving.pop()
            texts[index] = notes[index].brief
            hint = VERBOSE_HINT
        elif separator == "\n\n":
            separator = "\n"
        else:
            texts.pop()
            omitted = format_count(len(notes) - len(texts), "more note")
            hint = f"For {omitted}, use --verbose or summary(verbose=True)."


def _format_selection_curve(record: SelectionRecord) -> str:
    """Return the curve that selected d, and the rule by which it did."""
    rule = _wrap_paragraphs([conclusions.format_selection_rule(record)])
    if not formatting.has_multiple_dimensions(record):
        return rule
    return f"{_format_curve(build_selection_curve(record), record['n_components'])}\n{rule}"


def _format_curve(curve: SelectionCurve, selected_dimension: int) -> str:
    """Return as many of the curve's values as fit on a line, below their d."""
    is_large = max(map(abs, curve.values.values())) >= MAX_FIXED_POINT_VALUE
    number_format = ".4g" if is_large else f".{curve.decimals}f"
    cells = {d: format(value, number_format) for d, value in curve.values.items()}
    row_name = curve.label.split()[-1].lower()
    cell_width = max(map(len, cells.values())) + len(COLUMN_SEPARATOR)
    max_count = (LINE_WIDTH - len(INDENT + row_name)) // cell_width
    dimensions = _select_displayed_dimensions(curve, selected_dimension, max_count)
    rows = [
        ["d", *(f"[{d}]" if d == selected_dimension else str(d) for d in dimensions)],
        [row_name, *(cells[d] for d in dimensions)],
    ]
    definition = f" ({curve.definition})" if curve.definition else ""
    return _format_table(Table(f"{curve.label} by dimension{definition}", rows))


def _select_displayed_dimensions(
    curve: SelectionCurve, selected_dimension: int, max_count: int
) -> list[int]:
    """Return at most `max_count` of the curve's d, including those that justify the selection."""
    dimensions = list(curve.values)
    if len(dimensions) <= max_count:
        return dimensions
    index = dimensions.index(selected_dimension)
    displayed = {dimensions[0], dimensions[-1], *dimensions[max(index - 1, 0) : index + 2]}
    displayed.add(min(dimensions, key=curve.values.__getitem__))
    remaining = [d for d in dimensions if d not in displayed]
    extra_indices = select_evenly_spaced(len(remaining), max_count - len(displayed))
    return sorted(displayed.union(remaining[index] for index in extra_indices))


def _list_selection_details(record: SelectionRecord) -> list[str]:
    """Return the sections that only the verbose summary has."""
    sections = []
    if record["goal"] == "detail" and formatting.has_multiple_dimensions(record):
        shape_dimension = record["answers"]["shape"]["n_components"]
        sections.append(_format_curve(build_cost_curve(record, "geodesic"), shape_dimension))
    sections.append(_wrap_paragraphs([conclusions.format_sensitivity(record)]))
    sections.append(_format_table(comparisons.build_alternatives_table(record)))
    if record["accuracy"]:
        sections.append(_format_table(comparisons.build_fidelity_table(record)))
    loadings = [[name, text] for name, text in formatting.format_drivers(record).items()]
    sections.append(_format_table(Table("Largest loadings (slopes)", loadings)))
    sections.append(_wrap_paragraphs([formatting.format_worst_rows(record)]))
    if record["estimate"]:
        sections.append(_format_estimators(record["estimate"]))
    return sections


def _format_estimators(estimate: EnsembleRecord) -> str:
    title = "Intrinsic-dimension estimators"
    if estimate["published"]:
        title += ", as published"
    rows = [[name, text] for name, text in formatting.format_estimator_values(estimate).items()]
    return _format_table(Table(title, rows))


def _format_scales(estimate: EnsembleRecord) -> str:
    """Return the dimension at each neighborhood size, also denoised if noise was removed."""
    rows = []
    for scale in estimate["by_scale"]:
        row = [f"{scale['n_neighbors']} neighbors", f"{scale['dimension']:4.1f}"]
        if estimate["noise_share"]:
            row.append(f"({scale['denoised']:.1f} without noise)")
        rows.append(row)
    return _format_table(Table("Dimension against scale", rows))


def _format_table(table: Table | None) -> str:
    """Return the title above aligned columns, or an empty string if there are no rows."""
    if table is None or not table.rows:
        return ""
    widths = [max(map(len, column)) for column in zip_longest(*table.rows, fillvalue="")]
    lines = [
        (INDENT + COLUMN_SEPARATOR.join(map(str.ljust, row, widths))).rstrip() for row in table.rows
    ]
    return "\n".join([_WRAPPER.fill(table.title), *lines])


def _format_full_notes(notes: Iterable[Note]) -> str:
    return _wrap_paragraphs(note.text for note in notes)


def _wrap_paragraphs(paragraphs: Iterable[str]) -> str:
    return "\n".join(_WRAPPER.fill(paragraph) for paragraph in paragraphs if paragraph)


def _join_sections(sections: Iterable[str], separator: str = "\n\n") -> str:
    return separator.join(section for section in sections if section)
