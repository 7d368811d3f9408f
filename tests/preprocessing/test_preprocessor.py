"""The preprocessor: scaling, imputation, sentinels, categorical columns and counts."""

import json
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import load_breast_cancer, load_digits, load_wine
from sklearn.impute import KNNImputer
from sklearn.preprocessing import scale

import lemdim
from lemdim import InputError
from lemdim.preprocessing.preprocessor import Preprocessor
from lemdim.preprocessing.scaling import TrimmedStandardScaler
from lemdim.report.notes import format_notes

rng = np.random.default_rng(0)
SHEET = np.sin(rng.uniform(-1, 1, (400, 2)) @ rng.normal(size=(2, 24)) + rng.uniform(0, 6, 24))
MISSING_MASK = rng.random(SHEET.shape) < 0.15
INCOMPLETE = np.where(MISSING_MASK, np.nan, SHEET)
DEPTHS = rng.lognormal(6, 0.8, (400, 1))
COUNTS = rng.poisson(np.exp(SHEET) * DEPTHS)
FIELDS = pd.DataFrame(
    {
        "ph": rng.normal(7, 1, 400),
        "soil": rng.choice(["clay", "loam", "sand"], 400, p=[0.6, 0.3, 0.1]),
        "rain": rng.normal(900, 200, 400),
        "site": rng.integers(1, 6, 400),
    }
)
PUBLIC_DATASETS = [load().data for load in (load_wine, load_breast_cancer, load_digits)]


def format_preprocessing_notes(report):
    """Return the summary's notes on `report` alone, without any on duplicates or outliers."""
    baseline_record = lemdim.estimate_dimension(SHEET[:60], n_jobs=1).to_dict()
    return format_notes(baseline_record | {"preparation": report})[
        : -len(format_notes(baseline_record)) or None
    ]


def replace_values(X, index, value):
    X = X.copy()
    X[index] = value
    return X


def test_preprocessor_neither_copies_nor_reports_clean_input():
    preprocessor, matrix = Preprocessor.fit_transform(SHEET)
    assert np.shares_memory(matrix, SHEET) and np.shares_memory(
        preprocessor.transform(SHEET), SHEET
    )
    assert preprocessor.report["is_plain"]
    assert format_preprocessing_notes(preprocessor.report) == []


@pytest.mark.parametrize("X", [*PUBLIC_DATASETS, rng.chisquare(1, (500, 9)), INCOMPLETE])
def test_scaler_matches_scikit_learn_without_extreme_values(X):
    assert_allclose(TrimmedStandardScaler.from_matrix(X).transform(X), scale(X), atol=1e-9)


@pytest.mark.parametrize("extreme_value", [-4321.5, 1e200])
def test_scaler_ignores_extreme_values(extreme_value):
    preprocessor, matrix = Preprocessor.fit_transform(
        replace_values(SHEET, ([7, 9], 2), extreme_value), standardise=True
    )
    inliers = np.delete(range(400), [7, 9])
    assert_allclose(matrix[inliers, 2], scale(SHEET[inliers, 2]))
    assert (preprocessor.report["stray_columns"], preprocessor.report["is_plain"]) == ([2], False)


@pytest.mark.parametrize(("noise", "max_error_ratio"), [(0, 0.1), (0.3, 0.95)])
def test_imputer_is_more_accurate_than_knn_imputer(noise, max_error_ratio):
    X = SHEET + noise * np.random.default_rng(1).normal(size=SHEET.shape)
    incomplete = replace_values(X, MISSING_MASK, np.nan)
    _, imputed = Preprocessor.fit_transform(incomplete)
    knn_imputed = KNNImputer().fit_transform(incomplete)
    assert_array_equal(imputed[~MISSING_MASK], X[~MISSING_MASK])
    assert np.sum((imputed - X) ** 2) < max_error_ratio * np.sum((knn_imputed - X) ** 2)


def test_imputer_treats_all_missing_value_types_equally():
    objects = replace_values(SHEET.astype(object), MISSING_MASK, None)
    for X in (
        objects,
        objects.tolist(),
        pd.DataFrame(replace_values(objects, MISSING_MASK, pd.NA)),
        pd.DataFrame(INCOMPLETE).astype("Float64"),
        np.ma.masked_array(SHEET, MISSING_MASK),
        sparse.csr_array(INCOMPLETE),
    ):
        assert_array_equal(
            Preprocessor.fit_transform(X)[1], Preprocessor.fit_transform(INCOMPLETE)[1]
        )


def test_imputer_is_unit_invariant_after_standardization():
    units = 10.0 ** np.arange(-120, 120, 10)
    actual, expected = (
        Preprocessor.fit_transform(X, standardise=True)[1] for X in (INCOMPLETE * units, INCOMPLETE)
    )
    assert np.abs(actual - expected).mean() < 1e-3


@pytest.mark.parametrize("X", [INCOMPLETE, np.round(INCOMPLETE[:, :6])], ids=["smooth", "tied"])
def test_imputer_is_independent_of_batch_and_row_order(X):
    preprocessor, matrix = Preprocessor.fit_transform(X)
    assert_array_equal(
        np.vstack([preprocessor.transform(row[None]) for row in X[:40]]), matrix[:40]
    )
    assert_array_equal(Preprocessor.fit_transform(X[::-1])[1], matrix[::-1])


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "hellinger"])
@pytest.mark.filterwarnings("ignore:Imputed")
def test_transform_imputes_after_fit_on_complete_rows(metric):
    X = (SHEET + 1) * (1 if metric == "euclidean" else DEPTHS)
    selector = lemdim.DimensionSelector(n_neighbors=12, n_components=2, metric=metric).fit(X[:300])
    displacements = selector.transform(
        replace_values(X, MISSING_MASK, np.nan)[300:]
    ) - selector.transform(X[300:])
    assert np.abs(displacements).mean() < 0.02


def test_imputer_memory_is_linear_in_row_count(monkeypatch):
    monkeypatch.setattr("lemdim.preprocessing.imputation.MAX_REFERENCE_ROWS", 200)
    X = np.tile(INCOMPLETE, (20, 1)) + np.random.default_rng(1).normal(0, 0.01, (8000, 24))
    tracemalloc.start()
    Preprocessor.fit_transform(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10 * X.nbytes


def test_preprocessor_reports_and_retains_mostly_missing_rows_and_columns():
    frame = pd.DataFrame(replace_values(SHEET, 5, np.nan)).assign(
        lost=np.nan, rare=[3] + [None] * 399
    )
    preprocessor, matrix = Preprocessor.fit_transform(frame, standardise=True)
    assert np.abs(matrix[5]).max() < 1 and not matrix[:, -2:].any()
    notes = " ".join(format_preprocessing_notes(preprocessor.report))
    assert "missing in row 5 (from 0)" in notes and "missing in columns 'lost', 'rare'" in notes
    assert_array_equal(preprocessor.transform(frame.assign(lost=77.0)), matrix)


@pytest.mark.parametrize(
    ("X", "index", "sentinel"),
    [
        (SHEET, MISSING_MASK, -9999),
        (SHEET, (7, 0), -9999),
        (100 + 50 * SHEET, MISSING_MASK, -200),
        (np.float32(SHEET), MISSING_MASK, -99.9),
        (np.int16(100 * SHEET), MISSING_MASK, -32768),
        (np.round(3 + 2 * SHEET), (MISSING_MASK[:, 3], 3), 99),
    ],
)
def test_sentinel_is_detected_unless_disabled(X, index, sentinel):
    with_sentinels = replace_values(X, index, sentinel)
    preprocessor, matrix = Preprocessor.fit_transform(with_sentinels)
    assert preprocessor.report["codes"] == [sentinel]
    assert preprocessor.report["n_filled"] == X[index].size
    assert X.min() - np.ptp(X) / 2 < matrix.min() < matrix.max() < X.max() + np.ptp(X) / 2
    assert_array_equal(preprocessor.transform(with_sentinels), matrix)
    assert f"Treated {sentinel} as missing" in format_preprocessing_notes(preprocessor.report)[0]
    assert_array_equal(
        Preprocessor.fit_transform(with_sentinels, missing="none")[1], with_sentinels
    )


def test_sentinels_apply_only_where_out_of_range():
    X = np.c_[
        replace_values(replace_values(SHEET, MISSING_MASK, 999), ([3, 4], 1), -9999),
        np.arange(800, 1200),
    ]
    preprocessor, matrix = Preprocessor.fit_transform(X)
    assert sorted(preprocessor.report["codes"]) == [-9999, 999]
    assert preprocessor.report["filled_columns"] == list(range(24))
    assert np.abs(matrix[:, :24]).max() < 1.5


@pytest.mark.parametrize(
    "X",
    [
        *PUBLIC_DATASETS,
        COUNTS,
        replace_values(100 + SHEET, MISSING_MASK, 0),
        np.round(150 * SHEET).clip(-100, 99),
        99 * MISSING_MASK,
        replace_values(SHEET, ~MISSING_MASK, -120),
        replace_values(SHEET, 7, -1000),
        replace_values(SHEET, slice(5), 1e6),
        np.vstack([SHEET, SHEET - 1000]).round(),
    ],
)
def test_sentinel_detection_ignores_zeros_bounds_and_flags(X):
    assert Preprocessor.fit_transform(X)[0].report["codes"] == []


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
def test_declared_sentinels_apply_to_new_rows(storage):
    preprocessor, matrix = Preprocessor.fit_transform(
        storage(replace_values(SHEET, MISSING_MASK, 0)), missing=[0, 0.5]
    )
    assert_array_equal(matrix, Preprocessor.fit_transform(INCOMPLETE)[1])
    assert_array_equal(
        preprocessor.transform(storage(replace_values(SHEET, MISSING_MASK, 0.5))), matrix
    )


def test_categorical_column_has_unit_total_variance():
    preprocessor, matrix = Preprocessor.fit_transform(
        FIELDS, standardise=True, categories=["site", "soil"]
    )
    assert preprocessor.feature_names[:6] == [
        "ph",
        "rain",
        "soil=clay",
        "soil=loam",
        "soil=sand",
        "site=1",
    ]
    assert_allclose(np.add.reduceat(matrix.var(axis=0), [0, 1, 2, 5]), 1)
    by_index = Preprocessor.fit_transform(FIELDS.to_numpy(), standardise=True, categories=[1, 3])[1]
    assert_array_equal(by_index, matrix)
    pd.testing.assert_frame_equal(preprocessor.inverse_transform(matrix), FIELDS)
    assert json.loads(json.dumps(preprocessor.report))["categories"] == ["soil", "site"]


def test_unseen_and_missing_levels_encode_as_mean():
    preprocessor, matrix = Preprocessor.fit_transform(
        FIELDS[["soil", "site"]], categories=["soil", "site"]
    )
    encoded = preprocessor.transform(
        pd.DataFrame({"site": [FIELDS.site[0], np.nan], "soil": ["peat", None]})
    )
    assert_allclose(encoded[:, :3], [matrix[:, :3].mean(axis=0)] * 2, atol=1e-12)
    assert_array_equal(encoded[0, 3:], matrix[0, 3:])


def test_excluded_column_values_are_not_stored():
    preprocessor, matrix = Preprocessor.fit_transform(FIELDS, excluded_columns=["soil"])
    assert_array_equal(matrix, FIELDS.drop(columns="soil"))
    assert_array_equal(preprocessor.transform(FIELDS), matrix)
    assert "clay" not in repr(preprocessor)


def test_hellinger_gives_sparse_square_roots_of_proportions():
    proportions = COUNTS / COUNTS.sum(axis=1, keepdims=True)
    preprocessor, matrix = Preprocessor.fit_transform(sparse.coo_array(COUNTS), metric="hellinger")
    assert_allclose(matrix.toarray(), np.sqrt(proportions))
    assert_allclose(preprocessor.inverse_transform(preprocessor.transform(COUNTS)), proportions)
    with pytest.raises(InputError, match=r"Rows 4 .* all zeros"):
        preprocessor.transform(replace_values(COUNTS, 4, 0))
    with pytest.raises(InputError, match=r"Rows 6 .* negative"):
        preprocessor.transform(sparse.csr_array(replace_values(COUNTS, (6, 1), -1)))


def test_report_suggests_hellinger_only_for_unequal_totals():
    for X in COUNTS, sparse.csr_array(COUNTS):
        assert (
            "--metric hellinger"
            in format_preprocessing_notes(Preprocessor.fit_transform(X)[0].report)[0]
        )
    for X in (
        rng.poisson(50 * np.exp(SHEET)),
        np.log1p(COUNTS),
        COUNTS.clip(0, 900),
        *PUBLIC_DATASETS,
    ):
        assert Preprocessor.fit_transform(X)[0].report["unequal_totals"] is None


VALUE_STRATEGY = st.one_of(
    st.just(np.nan), st.floats(-1e150, 1e150), st.sampled_from([0, 1, 2, -9999])
)


@settings(derandomize=True, deadline=None, phases=[Phase.generate], max_examples=150)
@given(
    arrays(float, st.tuples(st.integers(1, 30), st.integers(1, 4)), elements=VALUE_STRATEGY),
    st.booleans(),
)
@pytest.mark.filterwarnings("error")
def test_preprocessor_output_is_finite_and_reproducible(X, standardise):
    try:
        preprocessor, matrix = Preprocessor.fit_transform(X, standardise=standardise)
    except InputError as error:
        assert "too extreme" in str(error)
        return
    assert np.isfinite(matrix).all()
    assert_array_equal(preprocessor.transform(X), matrix)
    json.dumps(preprocessor.report, allow_nan=False)
