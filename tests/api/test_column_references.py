"""`y`, `split_by` and `drop` as column names, and the conversion of `y`."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from anndata import AnnData
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_swiss_roll

import lemdim
from lemdim.report import plot_embedding

X, ANGLES = make_swiss_roll(120, random_state=0)
FEATURES = pd.DataFrame(X, columns=list("abc"))
ANNOTATIONS = pd.DataFrame({"angle": ANGLES, "subject": [f"s{i // 4}" for i in range(120)]})
TABLE = pd.concat([ANNOTATIONS["subject"], FEATURES, ANNOTATIONS["angle"]], axis=1)
OPTIONS = {"n_neighbors": 10, "n_components": 2, "reg": 1e-3, "n_jobs": 1}
CONTAINERS = {
    "DataFrame": TABLE.set_axis(range(120, 0, -1)),
    "Arrow": pa.Table.from_pandas(TABLE),
    "AnnData": AnnData(X, obs=ANNOTATIONS.rename(index=str)),
}


def run_selection(data, y=None, **options):
    return lemdim.select_dimension(data, y, cross_check=False, **(OPTIONS | options))


@pytest.mark.parametrize("container", CONTAINERS)
def test_select_dimension_accepts_column_names(container):
    data = CONTAINERS[container]
    expected = run_selection(X, ANGLES, split_by=ANNOTATIONS["subject"])
    result = run_selection(data, "angle", split_by="subject")
    assert_array_equal(result.embedding, expected.embedding)
    assert result.accuracy.scores == expected.accuracy.scores
    assert result.labels.name == "angle"
    exec(result.to_code(), namespace := {})
    assert_allclose(namespace["model"].fit_transform(data), result.embedding, atol=1e-6)
    assert plot_embedding(result, color="subject").get_legend().get_title().get_text() == "subject"


def test_compare_methods_accepts_column_name():
    comparison = lemdim.compare_methods(TABLE, "angle", drop="subject", protocol=None, **OPTIONS)
    assert comparison.record["n_features"] == 3
    assert comparison.labels.name == "angle"


def test_transform_accepts_tables_with_and_without_excluded_columns(tmp_path):
    lemdim.DimensionSelector(**OPTIONS).fit(TABLE, "angle", "subject").save(tmp_path / "model.npz")
    selector = lemdim.load(tmp_path / "model.npz")
    assert selector.feature_names_in_.tolist() == TABLE.columns.tolist()
    assert selector.n_features_in_ == 5
    for data in (TABLE, FEATURES, TABLE.to_numpy(), X):
        assert_allclose(selector.transform(data), selector.embedding_)


def test_drop_removes_every_component_of_vector_column():
    table = pa.table({"ignored": X[::-1].tolist(), "vector": X.tolist()})
    assert_array_equal(run_selection(table, drop="ignored").embedding, run_selection(X).embedding)


def test_table_of_labels_only_is_rejected():
    with pytest.raises(lemdim.InputError, match="no feature columns"):
        run_selection(ANNOTATIONS, "angle", split_by="subject")


@pytest.mark.parametrize("parameter", ["y", "split_by", "drop"])
def test_unknown_column_name_lists_columns(parameter):
    with pytest.raises(lemdim.InputError, match=f'{parameter}="depth".*"a", "b", "c"'):
        run_selection(FEATURES, **{parameter: "depth"})


@pytest.mark.parametrize(
    "y",
    [
        pd.Series([*ANGLES[:-5], *[pd.NA] * 5], dtype=object),
        [Decimal(f"{angle:.4f}") for angle in ANGLES],
        pa.array([Decimal(f"{angle:.4f}") for angle in ANGLES]),
    ],
    ids=["pd.NA", "Decimal", "Arrow decimal"],
)
def test_number_objects_are_continuous_target(y):
    assert run_selection(X, y, protocol=None).label_type == "target"


def test_categorical_numbers_are_classes():
    y = pa.array(np.round(ANGLES * 3)).dictionary_encode()
    assert run_selection(X, y, protocol=None).label_type == "classes"


@pytest.mark.parametrize(
    ("missing", "is_in_features"), [("auto", True), ("auto", False), (-9999, False)]
)
def test_sentinels_in_target_are_missing_labels(missing, is_in_features):
    is_missing = np.arange(120) % 10 == 0
    features = FEATURES.assign(b=FEATURES["b"].mask(np.roll(is_missing, 1) & is_in_features, -9999))
    expected = run_selection(features, np.where(is_missing, np.nan, ANGLES), missing=missing)
    result = run_selection(features, np.where(is_missing, -9999, ANGLES), missing=missing)
    assert result.accuracy.scores == expected.accuracy.scores
    assert "y holds a missing-value sentinel in 12 rows." in result.accuracy.warnings


def test_declared_sentinel_applies_to_text_labels():
    y = np.resize(["low", "high", "-1.0"], 120)
    assert run_selection(X, y, missing=-1, protocol=None).labels.isna().sum() == 40


@pytest.mark.parametrize(("value", "expected_missing_count"), [(99, 0), (-9999, 30)])
def test_class_numbers_are_not_sentinels_unless_negative(value, expected_missing_count):
    result = run_selection(X, np.resize([1, 2, 3, value], 120), protocol=None)
    assert result.labels.isna().sum() == expected_missing_count


def test_detected_sentinel_within_target_range_is_kept():
    features = FEATURES.assign(b=FEATURES["b"].mask(np.arange(120) % 10 == 0, -9999))
    result = run_selection(features, np.arange(120) % 50 * 1.0 - 10_020, protocol=None)
    assert result.to_dict()["preparation"]["codes"] == [-9999]
    assert result.labels.notna().all()


def test_structured_target_is_rejected_when_scored():
    with pytest.raises(lemdim.InputError, match="fields event, time"):
        run_selection(X, np.zeros(120, [("event", bool), ("time", float)]))
