"""The text summaries: their size, and the verdicts that they draw from the printed values."""

import copy
import re

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_diabetes, make_swiss_roll

import lemdim
from lemdim.report.comparisons import format_best_method
from lemdim.report.summary import format_selection_summary

DIABETES = load_diabetes()


@pytest.fixture(scope="module")
def regression():
    target = pd.Series(DIABETES.target[:150], name="progression")
    return lemdim.select_dimension(DIABETES.data[:150], target, n_neighbors=20, n_jobs=1)


@pytest.fixture(scope="module")
def swiss_roll():
    return lemdim.select_dimension(make_swiss_roll(600, random_state=1)[0], n_jobs=1)


@pytest.fixture
def record(regression):
    return copy.deepcopy(regression.record)


def find_line(summary, start):
    [line] = [line for line in summary.splitlines() if line.strip().startswith(start)]
    return line


def add_every_note(record):
    columns = [f"a rather long column name {index}" for index in range(40)]
    record["preparation"] |= {
        "codes": [-999, 9999],
        "guessed_codes": True,
        "n_filled": 12_345,
        "n_filled_rows": 100,
        "filled_columns": columns,
        "thin_rows": list(range(30)),
        "thin_columns": columns,
        "stray_columns": columns,
        "categories": columns,
        "unequal_totals": [1e3, 1e5],
    }
    record |= {"n_twins": 20, "subsampled": True, "outliers": list(range(50)), "drifts": True}
    record |= {"n_groups": 3, "group_dimensions": [2, 3, 9], "dominant_columns": columns[:2]}
    record |= {"at_range_end": True, "unique": False, "n_fitted": 90, "votes": {"2": 3, "4": 1}}
    record["answers"]["shape"]["n_components"] = 99
    record["estimate"] |= {"noise_share": 0.2, "consensus_is_bound": True}


@pytest.mark.parametrize("n_input_notes", [0, 3, 40])
def test_summary_fits_one_screen_with_every_note(record, n_input_notes):
    add_every_note(record)
    input_notes = ["Left out " + "'column', " * 30 + "x" * 200] * n_input_notes
    summary = format_selection_summary(record, None, input_notes, target_name="t" * 24)
    assert len(summary.splitlines()) <= 25
    assert max(map(len, summary.splitlines())) <= 100
    text = " ".join(summary.split())
    for expected in ["Imputed 12,345", "Merged 20", "50 outliers", "3 separated", "not unique"]:
        assert expected in text
    assert n_input_notes < 40 or re.search(r"For \d+ more notes, use --verbose", text)
    verbose = format_selection_summary(record, None, input_notes, verbose=True)
    assert verbose.count("Left out") == n_input_notes


def test_summary_gives_one_answer_if_both_goals_have_one_dimension(swiss_roll):
    summary = swiss_roll.summary()
    assert summary.startswith(f"Selected d = 2, k = {swiss_roll.n_neighbors}, reg = ")
    assert summary.count("k = ") == 1
    assert find_line(summary, "d  ").split() == ["d", "1", "[2]", "3"]


@pytest.mark.parametrize("verbose", [False, True])
def test_summary_uses_standard_terms(regression, swiss_roll, verbose):
    text = regression.summary(verbose=verbose) + swiss_roll.summary(verbose=verbose)
    assert not re.search(r"\b(price|sharp|twins?|far|picks?|settings?|None|nan)\b", text)
    assert ("DimensionSelector" in text) == verbose


def test_summary_curve_justifies_selected_dimension(regression):
    summary = regression.summary()
    dimensions = find_line(summary, "d  ").split()[1:]
    errors = map(float, find_line(summary, "error").split()[1:])
    min_dimension = regression.answers["shape"].n_components
    curve = {
        d: e for d, e in zip(dimensions, errors, strict=True) if int(d.strip("[]")) >= min_dimension
    }
    tolerance = float(re.search(r"within ([\d.]+) of the lowest", summary)[1])
    tied = [d for d, error in curve.items() if error <= min(curve.values()) + tolerance]
    assert tied[0] == f"[{regression.n_components}]"


def test_summary_abbreviates_long_curve(record):
    row = record["table"][0] | {"reg": 0.01}
    record["table"] = [
        row | {"n_components": d, "validation_error": abs(d - 37) / 100} for d in range(1, 61)
    ]
    record["n_components"] = 37
    line = find_line(format_selection_summary(record, None), "d  ")
    assert len(line) <= 100
    assert {"1", "36", "[37]", "38", "60"} <= set(line.split())


def test_summary_and_methods_give_one_score_with_rmse(regression):
    accuracy = regression.accuracy
    summary = regression.summary()
    assert "R² for progression (nested cross-validation, 5 splits)" in summary
    score = f"{accuracy.scores['chosen'].mean:.3f}"
    rmse = f"{accuracy.rmse['chosen']:.3g}"
    assert find_line(summary, "LLE").split()[3::3] == [score, rmse]
    assert re.search(rf"of {score} ± \S+ \(RMSE {rmse}\)", regression.methods())


@pytest.mark.parametrize(
    ("mean", "std", "expected"),
    [
        (0.83, 0.01, "better than LLE"),
        (0.83, 0.04, "tie"),
        (0.80004, 0.01, "tie"),
        (0.70, 0.01, "worse than LLE"),
    ],
)
def test_baseline_verdict_follows_from_printed_scores(record, mean, std, expected):
    scores = record["accuracy"]["scores"]
    scores["chosen"] |= {"mean": 0.77, "std": 0.02}
    scores["PCA"] |= {"mean": mean, "std": std}
    assert find_line(format_selection_summary(record, None), "PCA").endswith(expected)


def test_summary_does_not_call_paper_protocol_held_out(record):
    record["settings"]["protocol"] = record["accuracy"]["protocol"] = "paper"
    summary = format_selection_summary(record, None)
    assert "fitted on the test rows too" in summary
    assert "alpha = 1" in summary
    assert "nested" not in summary


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"consensus": 10.0}, "limited by the number of features, 10"),
        ({"consensus": 7.0, "consensus_is_bound": True}, "is a lower bound"),
    ],
)
def test_summary_flags_limited_estimate(record, changes, expected):
    record["estimate"] |= changes
    assert expected in " ".join(format_selection_summary(record, None).split())


def test_repr_is_short_and_computes_nothing():
    X = DIABETES.data[:60]
    result = lemdim.select_dimension(X, n_neighbors=9, n_components=2, reg=0.01, n_jobs=1)
    assert repr(result) == "Selection(n_components=2, n_neighbors=9, reg=0.01, goal='detail')"
    assert re.fullmatch(r"Estimate\(consensus=[\d.]+, interval=\(.*\)\)", repr(result.estimate))
    assert "record" not in vars(result)
    assert str(result) == result.summary()
    assert str(result.estimate) == result.estimate.summary()


@pytest.mark.parametrize(
    ("pca_row", "expected"),
    [
        ({"n_components": 3, "neighbors_kept": 1.0}, "No method"),
        ({"n_components": 2, "neighbors_kept": 0.71}, "No method"),
        ({"n_components": 1, "neighbors_kept": 0.5}, "No method"),
        ({"n_components": 1, "neighbors_kept": 0.69}, "PCA outperforms LLE"),
        ({"n_components": 2, "neighbors_kept": 0.8}, "PCA outperforms LLE"),
        ({"score": 0.85, "score_std": 0.03}, "No method"),
        ({"score": 0.85, "score_std": 0.01}, "PCA scores higher"),
    ],
)
def test_best_method_follows_from_printed_columns(pca_row, expected):
    lle_row = {"n_components": 2, "neighbors_kept": 0.7, "score": 0.8, "score_std": 0.03}
    table = pd.DataFrame([lle_row, pca_row], index=["lle", "pca"])[list(pca_row)]
    assert format_best_method(table).startswith(expected)


def test_loadings_of_spectra_name_bands():
    wavelengths = np.arange(400, 700, 5)
    peaks = np.exp(-(((wavelengths - np.array([[450], [620]])) / 25) ** 2))
    amounts = np.random.default_rng(0).uniform(size=(150, 1))
    spectra = pd.DataFrame(amounts * peaks[0] - 0.8 * amounts * peaks[1], columns=wavelengths)
    result = lemdim.select_dimension(spectra, n_neighbors=8, n_components=1, cross_check=False)
    pattern = r"430 to 470 \(\S+ at 450\), 605 to 635 \(\S+ at 620\)$"
    assert re.search(pattern, find_line(result.summary(verbose=True), "dim_1"))
