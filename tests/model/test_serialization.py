"""Saving and loading model files."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.datasets import make_s_curve
from sklearn.decomposition import FactorAnalysis
from sklearn.exceptions import NotFittedError

import lemdim
from lemdim import DimensionSelector, InputError
from lemdim.cli import main
from lemdim.core.column_matching import match_columns

STORED = Path(__file__).parents[1] / "stored"
RNG = np.random.default_rng(0)
X = make_s_curve(160, random_state=0)[0]
WIDE = np.maximum(np.cos(X @ RNG.normal(size=(3, 600)) + RNG.normal(size=600) * 9) - 0.7, 0)
TABLE = pd.DataFrame(X * [1, 100, 1e4] + 5, columns=["x", "y", "zé"])
TRAIN = slice(120)
TEST = slice(120, None)
GROUPS = X + 100 * (np.arange(160) % 2)[:, None]
WITH_DUPLICATES = np.vstack([[[900, 0, 0]], X[:9], X[9:18] + 1e-9, X])
INCOMPLETE = np.where(RNG.random((160, 30)) < 0.1, np.nan, WIDE[:, :30] + 0.1)
SOILS = TABLE.assign(
    soil=RNG.choice(["clay", "sand", None], 160), x=TABLE.x.mask(X[:, 1] > 1.8, -999)
)
CASES = {
    **{
        method: (X, {"method": method})
        for method in ("lle", "modified", "hessian", "ltsa", "isomap", "mds")
    },
    "pca": (X, {"method": "pca", "n_components": [1, 2, 3]}),
    "cosine": (WIDE[:, :90] + 0.01, {"metric": "cosine", "standardise": True}),
    "distances": (cdist(WITH_DUPLICATES, WITH_DUPLICATES[TRAIN]), {"metric": "precomputed"}),
    "squares": (cdist(X, X[TRAIN]) ** 2, {"metric": "precomputed"}),
    "wide": (WIDE, {}),
    "wide and sparse": (sparse.csr_array(np.vstack([WIDE[:1] * 99, WIDE])), {}),
    "sparse pca": (sparse.csr_array(WIDE), {"method": "pca"}),
    "narrow and sparse": (sparse.csr_array(WIDE[:, :99]), {}),
    "groups": (GROUPS, {}),
    "duplicates and an outlier": (WITH_DUPLICATES, {}),
    "subsample": (X, {"max_samples": 70, "random_state": 3}),
    "pixels": (np.uint8(X * 40 + 100), {}),
    "table": (TABLE, {"standardise": True}),
    "missing values": (INCOMPLETE, {"standardise": True}),
    "missing values in new rows only": (
        np.vstack([WIDE[TRAIN, :30] + 0.1, INCOMPLETE[TEST]]),
        {"metric": "cosine"},
    ),
    "an empty column": (np.c_[X, np.r_[np.full(120, np.nan), :40]], {}),
    "counts with missing values": (INCOMPLETE, {"metric": "hellinger"}),
    "sparse counts": (sparse.csr_array(WIDE), {"metric": "hellinger"}),
    "categories and sentinels": (SOILS, {"standardise": True, "categories": ["soil"]}),
    "wide in single precision": (np.float32(WIDE), {}),
}
METADATA_KEYS = {
    "format",
    "format_version",
    "n_columns",
    "columns",
    "numbered",
    "categories",
    "empty_columns",
    "filling_reg",
    "findings",
    "layout",
    "n_neighbors",
    "reg",
    "exponent",
    "is_wide",
    "standardised",
    "result",
}
REPORT_KEYS = {
    "standardised",
    "stray_columns",
    "n_filled",
    "n_filled_rows",
    "filled_columns",
    "thin_rows",
    "thin_columns",
    "codes",
    "categories",
    "unequal_totals",
    "is_plain",
    "guessed_codes",
}
COMMON_ARRAY_KEYS = {
    "about",
    "embedding",
    "coordinates",
    "group_of",
    "twin_radius",
    "far_radius",
    "codes",
}
pytestmark = pytest.mark.filterwarnings("ignore:Out of distribution", "ignore:Imputed")


def fit_selector(data, **options):
    options = {"n_neighbors": 10, "n_components": 2, "reg": 1e-3, "n_jobs": 1} | options
    return DimensionSelector(**options).fit(data[TRAIN])


@pytest.fixture
def path(tmp_path):
    fit_selector(TABLE, standardise=True).save(tmp_path / "model.npz")
    return tmp_path / "model.npz"


def rewrite_model(path, about=(), **arrays):
    stored = dict(np.load(path))
    stored["about"] = json.dumps(json.loads(stored["about"].item()) | dict(about)).encode()
    np.savez(
        path, **{name: array for name, array in (stored | arrays).items() if array is not None}
    )


@pytest.mark.parametrize("case", CASES)
def test_loaded_selector_transforms_like_saved_one(case, tmp_path):
    data, options = CASES[case]
    selector = fit_selector(data, **options)
    selector.save(tmp_path / "first")
    lemdim.load(tmp_path / "first").save(tmp_path / "second")
    loaded = lemdim.load(tmp_path / "second")
    assert_allclose(loaded.transform(data[TEST]), selector.transform(data[TEST]), atol=1e-8)
    assert_allclose(loaded.transform(data[TRAIN]), selector.embedding_, atol=1e-8)
    assert_array_equal(loaded.is_far(data), selector.is_far(data))
    assert_array_equal(loaded.embedding_, selector.embedding_)
    assert_allclose(clone(loaded).fit_transform(data[TRAIN]), selector.embedding_)


@pytest.mark.parametrize(
    ("case", "version"),
    [("table", 1), ("missing values", 1), ("sparse counts", 2), ("categories and sentinels", 2)],
)
def test_format_version_is_oldest_that_suffices(case, version, tmp_path):
    fit_selector(CASES[case][0], **CASES[case][1]).save(tmp_path / "model.npz")
    assert json.loads(np.load(tmp_path / "model.npz")["about"].item())["format_version"] == version


@pytest.mark.parametrize(
    ("case", "expected_keys"),
    [
        ("lle", {"points", "half_origin"}),
        ("wide", {"points", "half_origin"}),
        ("pca", {"points", "half_origin", "mean", "axes"}),
        ("distances", {"points", "point_columns"}),
        ("wide and sparse", {"points_data", "points_indices", "points_indptr", "half_origin"}),
        ("categories and sentinels", {"points", "half_origin", "centre", "spread", "donors"}),
    ],
)
def test_model_file_has_exactly_the_released_keys(case, expected_keys, tmp_path):
    data, options = CASES[case]
    fit_selector(data, **options).save(tmp_path / "model.npz")
    arrays = dict(np.load(tmp_path / "model.npz"))
    metadata = json.loads(arrays["about"].item())
    assert arrays.keys() == COMMON_ARRAY_KEYS | expected_keys
    assert metadata.keys() == METADATA_KEYS
    assert metadata["findings"].keys() == REPORT_KEYS
    expected_categories = [{"place", "levels", "shares"} for _ in options.get("categories", [])]
    assert [set(category) for category in metadata["categories"]] == expected_categories


def test_load_reads_format_1():
    loaded = lemdim.load(STORED / "model_format_1.npz")
    rows = pd.read_csv(STORED / "model_format_1_rows.csv")
    # The interpolation's regularization has changed since, hence the tolerance.
    assert_allclose(loaded.transform(rows), rows[["dim_1", "dim_2"]], atol=0.1)
    assert (loaded.n_components_, loaded.n_neighbors_, loaded.reg_) == (2, 10, 1e-3)


def test_transform_matches_columns_by_name(path):
    loaded = lemdim.load(path)
    shuffled = TABLE[["zé", "x", "y"]].assign(note="new", weight=np.nan)
    assert_array_equal(loaded.transform(shuffled), loaded.transform(TABLE.to_numpy()))
    with pytest.raises(InputError, match="lacks the fitted columns 'y'"):
        loaded.transform(shuffled.drop(columns="y"))
    with pytest.raises(InputError, match="has 2 features"):
        loaded.transform(X[:, :2])


def make_anndata(frame):
    return pytest.importorskip("anndata").AnnData(frame)


@pytest.mark.parametrize("names", [["a", "b", "c"], [400, 500, 600], [0, 1, 2]])
@pytest.mark.parametrize("make_table", [pd.DataFrame, make_anndata, pa.table])
@pytest.mark.filterwarnings("ignore:Transforming to str")
def test_transform_accepts_any_column_order(make_table, names, tmp_path):
    frame = pd.DataFrame(X, columns=names)
    selector = DimensionSelector(n_neighbors=10, n_components=2, n_jobs=1).fit(make_table(frame))
    selector.save(tmp_path / "model.npz")
    for model in selector, lemdim.load(tmp_path / "model.npz"):
        assert_array_equal(model.transform(make_table(frame[names[::-1]])), selector.embedding_)
        assert_array_equal(model.transform(pd.DataFrame(X)), selector.embedding_)


def test_match_columns_ignores_case_unless_ambiguous():
    assert match_columns(["a", "b", "b"], ["B", "A", "b", "a"]) == [3, 2, 0]
    assert match_columns(["t", "T"], ["T", "T"]) == [None, 0]


def test_transform_warns_with_count_of_far_rows(path):
    rows = TABLE[:40] * 1.001
    rows.iloc[[3, 7], 0] = 1e30
    with pytest.warns(UserWarning, match="2 of 40 rows"):
        assert np.isfinite(lemdim.load(path).transform(rows)).all()
    assert np.flatnonzero(lemdim.load(path).is_far(rows)).tolist() == [3, 7]


@pytest.mark.parametrize("case", ["lle", "pca", "wide", "wide and sparse", "distances", "table"])
@pytest.mark.filterwarnings("ignore:Changing the sparsity")
@pytest.mark.parametrize("value", [1e160, 1.7e308])
def test_transform_rejects_extreme_values(case, value):
    data, options = CASES[case]
    selector = fit_selector(data, **options)
    rows = data[TEST].copy()
    (rows.iloc if case == "table" else rows)[5, 1 if case != "distances" else slice(None)] = value
    with pytest.raises(InputError, match=r"row 5 .* too extreme"):
        selector.transform(rows)


@pytest.mark.parametrize(
    ("corrupt_file", "expected_message"),
    [
        (lambda path: path.write_bytes(path.read_bytes()[:3000]), "damaged"),
        (
            lambda path: path.write_bytes(
                path.read_bytes()[:-3000] + bytes(9) + path.read_bytes()[-2991:]
            ),
            "CRC",
        ),
        (lambda path: path.write_text("x,y\n"), "not a lemdim model"),
        (lambda path: np.savez(path, X=X), "not a lemdim model"),
        (lambda path: path.unlink(), "No such file"),
        (lambda path: rewrite_model(path, {"format_version": 3}), "newer lemdim"),
        (lambda path: rewrite_model(path, {"n_neighbors": 999}), "damaged"),
        (lambda path: rewrite_model(path, {"empty_columns": [3]}), "damaged"),
        (
            lambda path: rewrite_model(path, {"filling_reg": 0.1}, donors=X[:, :2]),
            "shape of donors",
        ),
        (lambda path: rewrite_model(path, centre=None), "damaged"),
        (lambda path: rewrite_model(path, points=X[:9]), "shape of points"),
        (lambda path: rewrite_model(path, spread=np.zeros(3)), "spread"),
        (lambda path: rewrite_model(path, coordinates=np.full((120, 2), np.nan)), "coordinates"),
        (lambda path: rewrite_model(path, points=np.array([{}])), "damaged"),
    ],
)
def test_load_explains_invalid_file(path, corrupt_file, expected_message):
    corrupt_file(path)
    with pytest.raises(InputError, match=expected_message):
        lemdim.load(path)


def test_failed_save_keeps_existing_file(path):
    original_bytes = path.read_bytes()
    with pytest.raises(InputError, match="own transformer, FactorAnalysis"):
        fit_selector(X, method=FactorAnalysis()).save(path)
    with pytest.raises(NotFittedError):
        DimensionSelector().save(path)
    assert (path.read_bytes(), list(path.parent.iterdir())) == (original_bytes, [path])


@pytest.mark.parametrize("rare", ["Quibble's syndrome", 918273645])
def test_model_file_contains_no_labels(rare, tmp_path):
    common = ("Zorvex", "Plimbo") if isinstance(rare, str) else (564738291, 192837465)
    labels = [rare, *(common[int(x > 0)] for x in X[1:, 0])]
    TABLE.assign(diagnosis=labels).to_csv(tmp_path / "in.csv", index=False)
    command = ["select", str(tmp_path / "in.csv"), "--label", "diagnosis", "-k", "10", "-d", "2"]
    assert main([*command, "--save", str(tmp_path / "model.npz")]) == 0
    stored = dict(np.load(tmp_path / "model.npz"))
    about = stored.pop("about").item().decode()
    assert json.loads(about)["result"]["accuracy"]["scores"]["no reduction"]["mean"] > 0.9
    assert [label for label in (rare, *common) if str(label)[:7] in about] == []
    assert all(array.dtype.kind in "fi" and (abs(array) < 1e8).all() for array in stored.values())
