"""Notes on what was done to the data, and warnings about a result."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from textwrap import shorten
from typing import TypeGuard

from lemdim.core.records import PreparationRecord, SelectionRecord
from lemdim.core.text_formatting import (
    format_count,
    format_hyperparameters,
    format_list,
    join_words,
)
from lemdim.report.formatting import ResultRecord, format_sentinels, has_multiple_dimensions

# Up to this many fitted samples, the result carries a small-sample warning.
SMALL_SAMPLE_SIZE = 100
# With more clusters than this, only their distinct dimensions are listed.
MAX_LISTED_CLUSTERS = 10
# In characters, of a note that has no abbreviation of its own.
MAX_BRIEF_LENGTH = 72


@dataclass(frozen=True)
class Note:
    """A note's full `text`, and the `brief` form that replaces it where space is limited."""

    text: str
    brief: str

    @classmethod
    def from_text(cls, text: str) -> "Note":
        """Build a note whose brief form is the start of `text`."""
        return cls(text, shorten(text, MAX_BRIEF_LENGTH, placeholder=" ..."))


DRIFT_WARNING = Note(
    "Each row's neighbors are only the consecutive rows in time, as in a random walk, so a low "
    "dimension says little about the underlying process.",
    "The rows are autocorrelated, so d may be too low.",
)


def list_warnings(record: SelectionRecord) -> list[Note]:
    """Return the notes that affect how far the selection can be trusted."""
    warnings = []
    if reason := record["accuracy_skipped"]:
        warnings.append(Note.from_text(f"The labels cannot be scored. {reason}"))
    if accuracy := record["accuracy"]:
        warnings += map(Note.from_text, accuracy.get("warnings", []))
        if accuracy["measure"] == "r2" and accuracy["scores"]["chosen"]["mean"] <= 0:
            warnings.append(Note.from_text("The embedding does not predict the target."))
    if record["drifts"]:
        warnings.append(DRIFT_WARNING)
    if record["at_range_end"] and has_multiple_dimensions(record):
        brief = "d is at an end of the searched range"
        warnings.append(Note(f"{brief}, so a wider range may do better.", f"{brief}."))
    if not record["unique"]:
        text = "The neighborhoods overlap too little at this k, so the embedding is not unique."
        warnings.append(Note(text, "The embedding is not unique."))
    if record["n_fitted"] <= SMALL_SAMPLE_SIZE:
        brief = f"The sample is small ({record['n_fitted']} rows)"
        warnings.append(Note(f"{brief}, so the selection is uncertain.", f"{brief}."))
    if votes := record["votes"]:
        ranked_dimensions = sorted(votes, key=lambda d: -votes[d])
        counts = join_words(f"d = {d} in {votes[d]}" for d in ranked_dimensions)
        subsamples = format_count(sum(votes.values()), "subsample")
        warnings.append(Note.from_text(f"Repeated on {subsamples}, the selection gave {counts}."))
    return warnings


def list_data_notes(record: ResultRecord) -> list[Note]:
    """Return one note for each change to or diagnostic of the data."""
    notes = [
        *_describe_missing_values(record["preparation"]),
        *_describe_column_encoding(record["preparation"]),
        *_describe_samples(record),
    ]
    if _is_selection_record(record) and record.get("dominant_columns"):
        columns = join_words(map(repr, record["dominant_columns"]))
        text = (
            f"Nearly all the distance between rows comes from {columns}. "
            "If the columns' units differ, standardize them."
        )
        notes.append(Note(text, "One or two columns dominate the distances."))
    return notes


def list_search_notes(record: SelectionRecord) -> list[Note]:
    """Return notes on skipped candidates, on feature sampling and on the scoring."""
    notes = []
    if record["skipped"]:
        brief = f"Skipped {format_count(len(record['skipped']), 'candidate')}."
        example = record["skipped"][0]
        text = f"{brief} At {format_hyperparameters(example)}: {example['reason']}"
        notes.append(Note(text, brief))
    if record["features_sampled"]:
        features = format_count(len(record["feature_costs"]), "feature")
        notes.append(Note.from_text(f"The per-feature cost uses a random sample of {features}."))
    if accuracy := record["accuracy"]:
        warnings = accuracy.get("warnings", [])
        notes += [Note.from_text(text) for text in accuracy["notes"] if text not in warnings]
    return notes


def format_notes(record: ResultRecord, input_notes: Sequence[str] = ()) -> list[str]:
    """Return `input_notes`, then the full text of the notes on the data and on the search."""
    notes = list_data_notes(record)
    if _is_selection_record(record):
        notes += list_search_notes(record)
    return [*input_notes, *(note.text for note in notes)]


def _is_selection_record(record: ResultRecord) -> TypeGuard[SelectionRecord]:
    return "n_components" in record


def _describe_missing_values(preparation: PreparationRecord) -> list[Note]:
    """Return notes on sentinels, on imputation, and on rows and columns over 50% missing."""
    notes = []
    if preparation["codes"]:
        brief = f"Treated {format_sentinels(preparation)} as missing"
        hint = ""
        if preparation["guessed_codes"]:
            hint = ' (missing="none" or --missing none keeps all values)'
        notes.append(Note(f"{brief}{hint}.", f"{brief}."))
    if preparation["n_filled"]:
        brief = f"Imputed {format_count(preparation['n_filled'], 'missing value')}"
        rows = format_count(preparation["n_filled_rows"], "row")
        columns = _format_items("column", preparation["filled_columns"])
        notes.append(Note(f"{brief} from neighboring rows, in {rows} and {columns}.", f"{brief}."))
    if thin_rows := preparation["thin_rows"]:
        rows = _format_items("row", thin_rows)
        text = f"Over half is missing in {rows}, so the imputed values there are unreliable."
        notes.append(Note(text, f"Over half is missing in {format_count(len(thin_rows), 'row')}."))
    if thin_columns := preparation["thin_columns"]:
        columns = _format_items("column", thin_columns)
        text = f"Over half is missing in {columns}, which may be better left out."
        brief = f"Over half is missing in {format_count(len(thin_columns), 'column')}."
        notes.append(Note(text, brief))
    return notes


def _describe_column_encoding(preparation: PreparationRecord) -> list[Note]:
    """Return notes on extreme values, categorical columns and count data."""
    notes = []
    if stray_columns := preparation["stray_columns"]:
        text = f"Standardized {_format_items('column', stray_columns)} without the extreme values."
        brief = f"Scaled {format_count(len(stray_columns), 'column')} robustly."
        notes.append(Note(text, brief))
    if categories := preparation["categories"]:
        columns = _format_items("column", categories)
        text = f"One-hot encoded {columns}, each with the weight of one standardized feature."
        notes.append(Note(text, f"One-hot encoded {format_count(len(categories), 'column')}."))
    if totals := preparation["unequal_totals"]:
        first_decile, ninth_decile = totals
        text = (
            f"The values look like counts with unequal row totals, mostly from {first_decile:,.0f} "
            f"to {ninth_decile:,.0f}. If only the proportions matter, use "
            'metric="hellinger" or --metric hellinger.'
        )
        notes.append(Note(text, "For counts, consider the Hellinger metric."))
    return notes


def _describe_samples(record: ResultRecord) -> list[Note]:
    """Return notes on duplicates, squared distances, subsampling, outliers and clusters."""
    notes = []
    has_embedding = _is_selection_record(record)
    if record["n_twins"]:
        brief = f"Merged {format_count(record['n_twins'], 'duplicate row')}"
        effect = "duplicates share coordinates" if has_embedding else "each counts once"
        notes.append(Note(f"{brief}, exact or near; {effect}.", f"{brief}."))
    if record["took_roots"]:
        text = "The distances appear to be squared, so their square roots were used."
        notes.append(Note(text, "Took the distances' square roots."))
    if record["subsampled"]:
        brief = f"Fitted a random subsample of {record['n_fitted']:,} rows"
        remainder = ", and transformed the rest" if has_embedding else ""
        notes.append(Note(f"{brief}{remainder}.", f"{brief}."))
    if outliers := record["outliers"]:
        brief = f"Excluded {format_count(len(outliers), 'outlier')} from the fit"
        effect = ", but still embedded" if has_embedding else ""
        notes.append(Note(f"{brief}{effect}: {_format_items('row', outliers)}.", f"{brief}."))
    if record["n_groups"] > 1:
        brief = f"The rows form {record['n_groups']} separated clusters."
        details = _describe_cluster_dimensions(record) if _is_selection_record(record) else ""
        notes.append(Note(f"{brief} {details}".rstrip(), brief))
    return notes


def _describe_cluster_dimensions(record: SelectionRecord) -> str:
    dimensions = record["group_dimensions"]
    if len(dimensions) > MAX_LISTED_CLUSTERS:
        dimensions = sorted(set(dimensions))
    text = f"Separately, their minimal embeddings have d = {join_words(map(str, dimensions))}."
    if max(dimensions) > record["answers"]["shape"]["n_components"]:
        text += " Small clusters do not affect the minimal embedding's d."
    return text


def _format_items(noun: str, items: Sequence[str | int]) -> str:
    """Return a phrase such as "columns 'a', 'b'" or "row 4 (from 0)"."""
    label = f"{noun}s" if len(items) > 1 else noun
    origin = " (from 0)" if isinstance(items[0], int) else ""
    # The command line names an unnamed column "column 3".
    words = [re.sub(r"^'column (\d+)'$", r"\1", repr(item)) for item in items]
    return f"{label} {format_list(words)}{origin}"
