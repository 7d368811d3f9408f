"""Tables that compare an embedding with its baselines, and the conclusions that follow from them.

Conclusions are computed from the values as they are printed, so that a reader can check each one.
"""

from dataclasses import dataclass

import pandas as pd

from lemdim.core.limits import METHOD_NAMES
from lemdim.core.records import AccuracyRecord, ScoreRecord, SelectionRecord
from lemdim.core.text_formatting import format_hyperparameters
from lemdim.report.curves import is_selected_by_labels
from lemdim.report.formatting import format_splits, get_method_name, get_score_name

DECIMALS = 3
# Scores (accuracy or R²) this close are a tie, even if they do not vary between the splits.
MIN_SCORE_DIFFERENCE = 0.005
# Explained variance and neighbor recall are means over 500 samples, so this difference is noise.
FRACTION_TOLERANCE = 0.02
BASELINE_NAMES = ("PCA", "PLS", "no reduction")
SELECTION_LABELS = {"shape": "minimal embedding", "detail": "held-out error"}


@dataclass(frozen=True)
class Table:
    """A `title` and `rows` of text cells. The first row holds the column headings."""

    title: str
    rows: list[list[str]]


def build_score_table(record: SelectionRecord, target_name: str = "") -> Table | None:
    """Compare the embedding's score on the labels with each baseline's, if they were scored."""
    accuracy = record["accuracy"]
    if not accuracy:
        return None
    method_name = get_method_name(record)
    scores = accuracy["scores"]
    rmse = accuracy.get("rmse", {})
    labels = {"chosen": f"{method_name}, as selected"}
    labels |= {name: _describe_baseline(record, name) for name in BASELINE_NAMES if name in scores}
    rows = [["", "mean +/- sd", *(["RMSE"] if rmse else []), ""]]
    for name, label in labels.items():
        row = [label, format_score(scores[name])]
        if rmse:
            row.append(format_rmse(rmse[name]))
        conclusion = _compare_with_selection(scores[name], scores["chosen"], method_name)
        rows.append([*row, "" if name == "chosen" else conclusion])
    title = f"{get_score_name(accuracy, target_name)} ({describe_protocol(record, accuracy)})"
    return Table(title, rows)


def build_fidelity_table(record: SelectionRecord) -> Table:
    """Compare how well the embedding and PCA, at the same d, retain the unlabeled data."""
    method_name = get_method_name(record)
    explanation = record["explanation"]
    baseline = record["baseline"]
    measures = {
        "Held-out variance explained": (explanation["explained"], explanation["pca"]),
        "10-nearest-neighbor recall": (baseline["neighbors_kept"], baseline["pca_neighbors_kept"]),
    }
    rows = [["", method_name, "PCA", ""]]
    for name, (value, pca_value) in measures.items():
        sign = _compare_values(max(pca_value, 0), max(value, 0), FRACTION_TOLERANCE)
        conclusion = {1: "PCA is better", 0: "tie", -1: f"{method_name} is better"}[sign]
        rows.append([name, f"{max(value, 0):.1%}", f"{max(pca_value, 0):.1%}", conclusion])
    if record["settings"]["method"] == "pca":
        rows = [row[:2] for row in rows]
    return Table(f"What is retained at d = {record['n_components']}", rows)


def build_alternatives_table(record: SelectionRecord) -> Table | None:
    """List what the other criteria select, where that is not the embedded candidate."""
    accuracy = record["accuracy"]
    scores = accuracy["scores"] if accuracy else {}
    selections = {name: pick for name, pick in record["picks"].items() if name != "geodesic"}
    rows = [
        [
            SELECTION_LABELS.get(name, name),
            format_hyperparameters(candidate),
            format_score(scores[name]) if name in scores else "",
        ]
        for name, candidate in (record["answers"] | selections).items()
        # The record's own top-level keys hold the embedded candidate.
        if not candidate.items() <= record.items()
    ]
    if not rows:
        return None
    headings = ["", "hyperparameters", get_score_name(accuracy) if accuracy else ""]
    return Table("Selections by other criteria", [headings, *rows])


def describe_protocol(record: SelectionRecord, accuracy: AccuracyRecord) -> str:
    """Return a phrase such as "nested cross-validation, 5 splits by subject"."""
    if accuracy["protocol"] != "held-out":
        protocol = "embedding fitted on the test rows too"
    elif is_selected_by_labels(record):
        protocol = "nested cross-validation"
    else:
        protocol = "cross-validation"
    return f"{protocol}, {format_splits(accuracy)}"


def format_score(score: ScoreRecord) -> str:
    """Return text such as "0.950 +/- 0.012"."""
    return f"{score['mean']:.{DECIMALS}f} +/- {score['std']:.{DECIMALS}f}"


def format_rmse(rmse: float) -> str:
    """Return three significant digits, without an exponent for ordinary magnitudes."""
    return f"{float(f'{rmse:.3g}'):g}"


def format_best_method(table: pd.DataFrame) -> str:
    """State whether a method outperforms LLE: by score if any, and else by recall and d."""
    if "lle" not in table.index:
        return "LLE could not embed the data."
    if "score" in table and pd.notna(table["score"]["lle"]):
        return _compare_methods_by_score(table)
    return _compare_methods_by_recall(table)


def _compare_methods_by_score(table: pd.DataFrame) -> str:
    scores = table["score"].dropna()
    stds = table["score_std"]
    better_methods = [
        method
        for method in scores.index
        if _compare_scores(scores[method], stds[method], scores["lle"], stds["lle"]) > 0
    ]
    if not better_methods:
        return "No method scores higher than LLE by more than the variation between splits."
    best = str(scores[better_methods].idxmax())
    return (
        f"{METHOD_NAMES[best]} scores higher than LLE: {scores[best]:.{DECIMALS}f} against "
        f"{scores['lle']:.{DECIMALS}f} (--method {best})."
    )


def _compare_methods_by_recall(table: pd.DataFrame) -> str:
    """Recall rises with d, so a method is better only if it is no worse in either of the two."""
    dimensions = table["n_components"]
    recalls = table["neighbors_kept"]
    better_methods = []
    for method in table.index:
        recall_sign = _compare_values(recalls[method], recalls["lle"], FRACTION_TOLERANCE)
        dimension_sign = _compare_values(dimensions["lle"], dimensions[method], 0)
        if min(recall_sign, dimension_sign) >= 0 and max(recall_sign, dimension_sign) > 0:
            better_methods.append(method)
    if not better_methods:
        return f"No method keeps more neighbors than LLE with at most its d = {dimensions['lle']}."
    best = min(better_methods, key=lambda method: (dimensions[method], -recalls[method]))
    return (
        f"{METHOD_NAMES[best]} outperforms LLE: it keeps {recalls[best]:.1%} of neighbors at "
        f"d = {dimensions[best]}, against {recalls['lle']:.1%} at d = {dimensions['lle']}."
    )


def _describe_baseline(record: SelectionRecord, name: str) -> str:
    accuracy = record["accuracy"]
    assert accuracy
    if name != "no reduction":
        return f"{name}, tuned d (median {accuracy['scores'][name]['n_components']})"
    parameter = "alpha" if accuracy["measure"] == "r2" else "C"
    if record["settings"]["protocol"] == "paper":
        return f"All features, {parameter} = 1"
    return f"All features, tuned {parameter}"


def _compare_with_selection(score: ScoreRecord, selected: ScoreRecord, method_name: str) -> str:
    sign = _compare_scores(score["mean"], score["std"], selected["mean"], selected["std"])
    return {1: f"better than {method_name}", 0: "tie", -1: f"worse than {method_name}"}[sign]


def _compare_scores(mean: float, std: float, other_mean: float, other_std: float) -> int:
    """Return the sign of `mean` - `other_mean`, or 0 if the ranges mean +/- sd overlap."""
    tolerance = round(float(std), DECIMALS) + round(float(other_std), DECIMALS)
    return _compare_values(mean, other_mean, max(tolerance, MIN_SCORE_DIFFERENCE))


def _compare_values(value: float, other: float, tolerance: float) -> int:
    """Return the sign of the printed `value` - `other`, or 0 if it is within `tolerance`."""
    difference = round(round(float(value), DECIMALS) - round(float(other), DECIMALS), DECIMALS)
    tolerance = round(tolerance, DECIMALS)
    return int(difference > tolerance) - int(difference < -tolerance)
