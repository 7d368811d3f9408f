"""Tests of missing values, labels, categories and subjects."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from lemdim import InputError
from lemdim.cli.data_loading import get_feature_data

RNG = np.random.default_rng(0)
X = RNG.normal(size=(60, 3))
FRAME = pd.DataFrame(X, columns=list("abc"))
SUBJECT_IDS = RNG.permutation(np.arange(60) // 5)
SOIL = ["clay", "sand", "loam"] * 20


def format_csv(**columns):
    return FRAME.assign(**columns).to_csv(index=False)


@pytest.mark.parametrize("missing_marker", ["", "NA", "?", "#DIV/0!", "#N/A", "nan"])
@pytest.mark.parametrize("header", [True, False])
def test_missing_cells_are_preserved_or_dropped(read_text, missing_marker, header):
    missing_mask = np.zeros(X.shape, bool)
    missing_mask[[0, 7, 7, 59], [0, 0, 1, 2]] = True
    text = FRAME.mask(missing_mask).to_csv(index=False, header=header, na_rep=missing_marker)
    assert_array_equal(read_text(text).values, FRAME.mask(missing_mask))
    assert_array_equal(read_text(text, drop_incomplete=True).values, X[~missing_mask.any(axis=1)])


def test_named_row_may_have_only_missing_values(read_text):
    frame = FRAME.rename(lambda i: f"s{i}").drop(["s0", "s9"]).reindex([f"s{i}" for i in range(60)])
    assert_array_equal(read_text(frame.to_csv()).values, frame)


def test_model_feature_may_be_empty_in_new_rows(read_text):
    for text, names in {"a,b\n1.5,\n2.5,\n": "ab", "1.5,NA\n": ["column 1", "column 2"]}.items():
        table = read_text(text, features=list(names), by_name=names == "ab", n_numeric=2)
        assert_array_equal(table.values[0], [1.5, np.nan])


def test_missing_distance_raises_error(read_text):
    with pytest.raises(InputError, match="Line 3, column 3"):
        read_text("a,b,c\n0,1.5,2\n1.5,0,\n2,1,0\n", distances=True)


@pytest.mark.parametrize(
    ("cells", "labels"),
    [
        (["1", "NA", "2"], [1, np.nan, 2]),
        (["yes", "", "none"], ["yes", None, "none"]),
        (["yes", "NA", "-"], ["yes", None, "-"]),
        (["EU", "?", "NA"], ["EU", None, "NA"]),
    ],
)
def test_row_with_missing_label_is_retained(read_text, cells, labels):
    table = read_text(format_csv(y=cells * 20), label="y")
    assert_array_equal(table.values, X)
    assert_array_equal(table.labels, labels * 20)
    complete = read_text(format_csv(y=cells * 20), label="y", drop_incomplete=True)
    assert complete.labels.tolist() == labels[::2] * 20


def test_similar_labels_are_reported_and_not_merged(read_text):
    table = read_text(format_csv(y=["caf\u00e9", "cafe\u0301", "Aa", "AA"] * 15), label="y")
    assert len(set(table.labels)) == 3
    assert 'The labels "Aa" and "AA" count as two classes.' in table.describe()


def test_categories_are_separate_from_numeric_features(read_text):
    text = format_csv(soil=SOIL, site=[3, None, 12] * 20)
    assert "To use categorical columns, give --categories 4." in read_text(text).describe()
    table = read_text(text, categories=["Soil,5"])
    assert_array_equal(table.values, X)
    expected = FRAME.assign(soil=SOIL, site=["3", None, "12"] * 20)
    pd.testing.assert_frame_equal(get_feature_data(table), expected)


@pytest.mark.parametrize("header", [True, False])
def test_categories_may_be_the_only_columns(read_text, header):
    levels = pd.DataFrame({"soil": SOIL, "sex": ["f", "m"] * 30})
    table = read_text(levels.to_csv(index=False, header=header), categories=["1-2"])
    assert_array_equal(get_feature_data(table), levels)


@pytest.mark.parametrize("names", [["a", "b", "site"], ["column 1", "column 2", "column 3"]])
def test_model_categories_are_found_in_single_row(read_text, names):
    text = "site,b,a\n007,2.5,1.5\n" if "a" in names else "1.5,2.5,007\n"
    table = read_text(text, features=names[:2], categories=names[2:], by_name="a" in names)
    assert get_feature_data(table).to_dict("records") == [
        dict(zip(names, [1.5, 2.5, "007"], strict=True))
    ]


SUBJECTS = {
    "mouse": SUBJECT_IDS,
    "patient_id": SUBJECT_IDS + 1000,
    "speaker": [f"{'abcdefghijkl'[i]}ine" for i in SUBJECT_IDS],
}
NON_SUBJECTS = {
    "treatment": [f"M{i}" for i in SUBJECT_IDS],
    "soil": [f"{'abcdefghijkl'[i]}ine" for i in SUBJECT_IDS],
    "sex": ["f", "m"] * 30,
    "taken": [f"2024-01-{i + 10}" for i in SUBJECT_IDS],
    "when": [f"day{i}" for i in SUBJECT_IDS],
    "soil_type": [f"T{i}" for i in SUBJECT_IDS],
    "purpose": [f"A{max(i // 2 - 18, 0)}" for i in range(60)],
    "patient": [f"P{i}" for i in range(60)],
}


@pytest.mark.parametrize("name", SUBJECTS | NON_SUBJECTS)
def test_subject_detection_requires_repeated_identifiers(read_text, name):
    text = format_csv(y=SOIL, **{name: (SUBJECTS | NON_SUBJECTS)[name]})
    table = read_text(text, label="y")
    assert_array_equal(table.values, X)
    assert table.to_dict()["split_by"] == (name if name in SUBJECTS else None)
    if name in SUBJECTS:
        assert table.split_by.tolist() == list(map(str, SUBJECTS[name]))
        assert f'by column 5 ("{name}")' in " ".join(table.describe())
        assert read_text(text, label="y", split_by="none").split_by is None


def test_subject_detection_skips_label_alias_but_accepts_age_labels(read_text):
    text = format_csv(species=SUBJECTS["speaker"], cage_id=SUBJECT_IDS)
    assert read_text(text, label="species").split_by is None
    assert (
        read_text(format_csv(age=SUBJECT_IDS + 30, mouse=SUBJECT_IDS), label="age").to_dict()[
            "split_by"
        ]
        == "mouse"
    )


def test_split_by_accepts_column_or_array(tmp_path, read_file, read_text):
    table = read_text(format_csv(plate=SUBJECT_IDS % 2, mouse=SUBJECT_IDS), split_by="4")
    assert_array_equal(table.values, X)
    assert_array_equal(table.split_by.astype(int), SUBJECT_IDS % 2)
    np.savez(tmp_path / "x.npz", X=np.where(X > 2, np.nan, X), plate=SUBJECT_IDS)
    table = read_file(tmp_path / "x.npz", split_by="plate", drop_incomplete=True)
    assert_array_equal(table.split_by.astype(int), SUBJECT_IDS[(X <= 2).all(axis=1)])
