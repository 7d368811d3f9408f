"""Contaminated, rescaled and invalid inputs. The clean data is a 3-D Gaussian in 20 columns."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.datasets import load_iris, make_swiss_roll
from sklearn.manifold import trustworthiness

import lemdim

RNG = np.random.default_rng(0)
X = RNG.normal(size=(400, 3)) @ np.linalg.qr(RNG.normal(size=(20, 3)))[0].T
OUTLIERS = 1000 * RNG.normal(size=(4, 20))
HYPERPARAMETERS = {"n_neighbors": 12, "n_components": 3}
ENTRY_POINTS = {
    "select": lemdim.select_dimension,
    "selector": lambda X, **options: lemdim.DimensionSelector(**options).fit(X),
    "embed": lambda X, **options: lemdim.embed(X, **(HYPERPARAMETERS | options)),
    "estimate": lemdim.estimate_dimension,
}

# The data, and the expected number of duplicates.
CONTAMINATED_INPUTS = {
    "one row repeated": (np.vstack([X, X[:1]]), 1),
    "every row five times": (np.repeat(X, 5, axis=0), 1600),
    "near-duplicates": (np.vstack([X, X[:200] + 1e-6 * RNG.normal(size=(200, 20))]), 200),
    "ten noisy replicates": (np.tile(X, (10, 1)) + 1e-4 * RNG.normal(size=(4000, 20)), 3600),
    "fifty replicates": (np.tile(X[:100], (50, 1)) + 1e-6 * RNG.normal(size=(5000, 20)), 4900),
    "float32 twice": (np.vstack([X + 10] * 2).astype(np.float32), 400),
    "uint8": (np.round(255 * (X - X.min()) / np.ptp(X)).astype(np.uint8), 0),
    "outliers": (np.vstack([X, OUTLIERS]), 0),
    "outlier cluster": (np.vstack([X, 1000 + RNG.normal(size=(12, 20))]), 0),
}
EQUIVALENT_INPUTS = {
    "tiny": X * 1e-9,
    "huge": X * 1e9,
    "near underflow": X * 1e-300,
    "near overflow": X * 1e300,
    "offset": X + 1e8,
    "constant columns": np.c_[X, np.full((400, 5), 7.0)],
    "data frame": pd.DataFrame(X).add_prefix("gene "),
    "lists": X.tolist(),
    "sparse": sparse.csc_matrix(X),
    "wide": X @ np.linalg.qr(RNG.normal(size=(3000, 20)))[0].T,
    "wide and sparse": sparse.hstack([sparse.csr_array(X), sparse.csr_array((400, 100_000))]),
}


@pytest.fixture(scope="module")
def expected_result():
    return lemdim.select_dimension(X)


def assert_same_selection(result, expected_result):
    assert result.picks["geodesic"] == expected_result.picks["geodesic"]
    np.testing.assert_allclose(result.embedding, expected_result.embedding, atol=1e-3)


@pytest.mark.parametrize("name", CONTAMINATED_INPUTS)
def test_duplicates_and_outliers_preserve_dimension(name):
    data, n_duplicates = CONTAMINATED_INPUTS[name]
    selector = lemdim.DimensionSelector().fit(data)
    assert selector.n_components_ == 3
    assert selector.selection_.findings.n_twins == n_duplicates
    assert len(np.unique(selector.embedding_, axis=0)) == len(data) - n_duplicates
    np.testing.assert_array_equal(selector.transform(data), selector.embedding_)
    hyperparameters = {
        "n_neighbors": selector.n_neighbors_,
        "n_components": 3,
        "reg": selector.reg_,
    }
    np.testing.assert_allclose(
        lemdim.embed(data, **hyperparameters), selector.embedding_, atol=1e-4
    )
    assert round(lemdim.estimate_dimension(data).consensus) == 3


@pytest.mark.parametrize("name", EQUIVALENT_INPUTS)
def test_selection_is_invariant_to_scale_and_container(name, expected_result):
    selector = lemdim.DimensionSelector(cross_check=True).fit(EQUIVALENT_INPUTS[name])
    assert expected_result.n_components == 3
    assert_same_selection(selector.selection_, expected_result)
    np.testing.assert_array_equal(selector.transform(EQUIVALENT_INPUTS[name]), selector.embedding_)
    assert selector.selection_.estimate.estimates == pytest.approx(
        expected_result.estimate.estimates, 1e-3
    )


def test_selection_is_invariant_to_row_order_and_n_jobs(expected_result):
    order = RNG.permutation(400)
    result = lemdim.select_dimension(X[order], n_jobs=1)
    np.testing.assert_array_equal(result.embedding, expected_result.embedding[order])
    pd.testing.assert_frame_equal(result.table, expected_result.table)


def test_outliers_are_reported_and_embedded():
    result = lemdim.select_dimension(np.vstack([X[:7], OUTLIERS, X[7:]]))
    assert result.findings.outliers == (7, 8, 9, 10)
    assert np.isfinite(result.embedding).all()


@pytest.mark.parametrize("shape", [(200,), (20, 20), (8, 8, 8)])
def test_regular_grid_gives_its_dimension(shape):
    grid = np.indices(shape).reshape(len(shape), -1).T
    result = lemdim.select_dimension(np.c_[grid, grid @ RNG.integers(0, 2, (len(shape), 3))])
    assert result.n_components == round(result.estimate.consensus) == len(shape)


@pytest.mark.parametrize(
    "data", [RNG.random((300, 12)) < 0.3, np.eye(40), np.eye(6)[RNG.integers(6, size=(200, 3))]]
)
def test_binary_features_give_finite_costs(data):
    result = lemdim.select_dimension(data.reshape(len(data), -1), compare=True)
    searched = result.table.dropna(subset="cost").drop(columns="reconstruction_error")
    assert np.isfinite(searched.to_numpy(float)).all()
    assert np.isfinite(result.table[["cost", "reconstruction_error"]].max(axis=1)).all()
    assert np.isfinite(result.embedding).all()


def test_separated_clusters_are_embedded_individually():
    plane = np.pad(RNG.uniform(-2, 2, (300, 2)), [(0, 0), (0, 18)]) + 500
    data = np.vstack([X, plane])
    result = lemdim.select_dimension(data)
    assert (result.n_components, result.findings.n_groups) == (3, 2)
    gaussian_group, plane_group = result.groups[[0, -1]]
    assert list(result.groups) == [gaussian_group] * 400 + [plane_group] * 300
    assert (result.group_dimensions[gaussian_group], result.group_dimensions[plane_group]) == (3, 2)
    for rows in (slice(400), slice(400, None)):
        assert trustworthiness(data[rows], result.embedding[rows]) > 0.95
    assert "2 separated clusters" in result.summary()


def test_separated_swiss_rolls_are_both_unrolled():
    roll = make_swiss_roll(1000, random_state=0)[0]
    result = lemdim.select_dimension(np.vstack([roll, roll + 1000]))
    assert (result.n_components, result.group_dimensions) == (2, (2, 2))


def test_small_clusters_are_not_duplicates():
    result = lemdim.select_dimension(np.vstack([X[:25] + 100 * group for group in range(6)]))
    assert (result.findings.n_twins, result.findings.n_groups, result.n_components) == (0, 6, 3)


def test_adjacent_classes_form_one_group():
    assert lemdim.select_dimension(load_iris().data).findings.n_groups == 1


def test_selector_does_not_modify_input():
    read_only = X.copy()
    sparse_data = sparse.csr_array(X)
    read_only.flags.writeable = False
    for data in (read_only, sparse_data):
        for metric in ("euclidean", "cosine"):
            lemdim.DimensionSelector(metric=metric, **HYPERPARAMETERS).fit(data).transform(data)
    np.testing.assert_array_equal(sparse_data.toarray(), X)


def test_precomputed_metric_matches_euclidean(expected_result):
    selector = lemdim.DimensionSelector(metric="precomputed", compare=True).fit(cdist(X, X))
    assert_same_selection(selector.selection_, expected_result)
    new = X[:20] * 0.9
    expected = lemdim.DimensionSelector().fit(X).transform(new)
    np.testing.assert_allclose(selector.transform(cdist(new, X)), expected, atol=1e-4)
    estimate = lemdim.estimate_dimension(cdist(X, X), metric="precomputed")
    assert estimate.consensus == pytest.approx(expected_result.estimate.consensus, abs=0.05)


def test_precomputed_metric_accepts_non_euclidean_and_rounded_distances():
    plane = RNG.uniform(size=(400, 2))[:200]
    for distances in (cdist(plane, plane, "cityblock"), cdist(plane, plane).round(3)):
        assert lemdim.select_dimension(distances, metric="precomputed").n_components == 2


def test_cosine_metric_ignores_row_norms():
    directions = np.c_[RNG.uniform(size=(400, 2)), np.ones((400, 3))]
    stretched = directions * 10 ** RNG.uniform(-3, 3, (400, 1))
    result = lemdim.select_dimension(stretched, metric="cosine")
    assert result.n_components == 2
    assert_same_selection(result, lemdim.select_dimension(directions, metric="cosine"))


@pytest.mark.parametrize("data", [X[:, :1], X[:12], X[:3]])
def test_default_grid_is_clipped_to_data(data):
    result = lemdim.select_dimension(data)
    assert result.embedding.shape == (len(data), result.n_components)
    assert result.n_components <= min(3, data.shape[1])
    assert result.table.n_neighbors.max() < len(data)


def test_gaussian_noise_is_not_sharp():
    result = lemdim.select_dimension(RNG.normal(size=(400, 30)))
    assert not result.sharp
    assert "No single dimension stands out" in result.summary(verbose=True)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_embed_peak_memory_is_near_input_size(dtype):
    wide = dtype(RNG.normal(size=(400, 3)) @ RNG.normal(size=(3, 40_000)))
    tracemalloc.start()
    lemdim.embed(wide, n_neighbors=100, n_components=3, n_jobs=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.5 * wide.nbytes


def make_frame_with_value(value):
    frame = pd.DataFrame(X.copy()).add_prefix("c")
    frame.iloc[[5, 9], 2] = value
    return frame


@pytest.mark.parametrize("entry_point", ENTRY_POINTS)
@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (
            make_frame_with_value(np.inf).convert_dtypes(),
            {},
            "infinity in rows 5, 9 and columns 'c2'",
        ),
        (cdist(make_frame_with_value(np.nan), X), {"metric": "precomputed"}, "NaN in rows 5, 9"),
        (X, {"metric": "hellinger"}, "Rows 0, 1, 2, 3, 4, ..., 399 .* negative"),
        (X, {"missing": "NA"}, "one or more numbers"),
        (X, {"categories": ["soil"]}, "lacks the categories 'soil'"),
        (
            sparse.csr_array(make_frame_with_value(np.inf)),
            {},
            "infinity in rows 5, 9 and columns 2 ",
        ),
        (pd.DataFrame(X).assign(name="a"), {}, "not numeric: 'name'.* categories"),
        (np.ones((50, 4)), {}, "All 50 rows are equal"),
        (np.empty((0, 4)), {}, "0 sample"),
        (np.broadcast_to(0.0, (10**9, 100)), {}, "the limit is"),
        (cdist(X, X), {}, 'metric="precomputed"'),
        (X, {"metric": "precomputed"}, "400 rows and 20 columns"),
        (np.exp(-cdist(X, X)), {"metric": "precomputed"}, "diagonal is not zero"),
        (np.triu(cdist(X, X)), {"metric": "precomputed"}, "not symmetric"),
        (np.vstack([X, 0 * X[:1]]), {"metric": "cosine"}, "Rows 400 .* all zeros"),
        (X, {"metric": "manhattan"}, "not one of euclidean, cosine, hellinger, precomputed"),
    ],
)
def test_invalid_data_raises_input_error(entry_point, data, options, message):
    with pytest.raises(lemdim.InputError, match=message):
        ENTRY_POINTS[entry_point](data, **options)


@pytest.mark.parametrize("entry_point", ["select", "selector", "embed"])
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_neighbors": 400}, "n_neighbors=400 .* 400 distinct rows: the largest allowed is 399"),
        ({"n_components": 21}, "n_components=21 .* 20 columns: the largest allowed is 20"),
        ({"n_components": range(1, 10**9)}, "the limit is 1,000"),
        ({"n_components": 2.5}, "must be an integer"),
        ({"n_neighbors": []}, "is empty"),
        ({"reg": -1}, "positive number"),
        ({"n_jobs": 0}, "n_jobs=0"),
    ],
)
def test_invalid_grid_raises_input_error(entry_point, options, message):
    with pytest.raises(lemdim.InputError, match=message):
        ENTRY_POINTS[entry_point](np.vstack([X, X]), **options)


@pytest.mark.parametrize("options", [{"criterion": "per-feature"}, {"method": "pca"}])
def test_precomputed_metric_rejects_feature_based_options(options):
    with pytest.raises(lemdim.InputError, match="needs features"):
        lemdim.select_dimension(cdist(X, X), metric="precomputed", **options)


def test_selector_accepts_anndata_and_image_stacks(expected_result):
    for data in (AnnData(X), AnnData(sparse.csr_matrix(X)), X.reshape(400, 4, 5)):
        selector = lemdim.DimensionSelector().fit(data)
        assert_same_selection(selector.selection_, expected_result)
        np.testing.assert_array_equal(selector.transform(data), selector.embedding_)


def test_missing_values_are_imputed_and_counted():
    missing_mask = np.random.default_rng(1).random(X.shape) < 0.15
    masked = np.ma.masked_array(X, missing_mask)
    selector = lemdim.DimensionSelector(n_jobs=1).fit(masked)
    assert selector.n_components_ == 3
    assert f"Imputed {missing_mask.sum():,} missing values" in selector.selection_.summary()
    assert trustworthiness(X, selector.embedding_) > 0.98
    np.testing.assert_array_equal(selector.transform(masked[7:8]), selector.embedding_[7:8])


@pytest.mark.parametrize("value", [1e12, 1e160, -1.7e308])
@pytest.mark.filterwarnings("ignore:Out of distribution")
def test_extreme_value_is_outlier_without_affecting_other_rows(value):
    data = X.copy()
    data[7, 1] = value
    selector = lemdim.DimensionSelector(**HYPERPARAMETERS, reg=1e-3).fit(data)
    assert selector.selection_.findings.outliers == (7,)
    reference = lemdim.DimensionSelector(**HYPERPARAMETERS, reg=1e-3).fit(np.delete(X, 7, axis=0))
    for new in np.delete(X, 7, axis=0), 0.9 * X:
        np.testing.assert_allclose(selector.transform(new), reference.transform(new), atol=1e-5)


def test_equal_dominant_column_does_not_imply_duplicates():
    postcodes = np.repeat(np.random.default_rng(1).permutation(40) * 2000, 10)
    assert lemdim.estimate_dimension(np.c_[X, postcodes]).findings.n_twins == 0
    copies = np.repeat(np.c_[X[:40], np.zeros(40)], 10, axis=0) + RNG.normal(0, 1e-5, (400, 21))
    assert lemdim.estimate_dimension(copies).findings.n_twins == 360


def test_summary_names_dominant_columns(expected_result):
    frame = pd.DataFrame(X).add_prefix("c").assign(income=1e4 * RNG.normal(size=400))
    assert "comes from 'income'" in lemdim.select_dimension(frame, **HYPERPARAMETERS).summary()
    assert not expected_result.dominant_columns


def test_squared_distances_are_square_rooted():
    estimate = lemdim.estimate_dimension(cdist(X, X, "cosine"), metric="precomputed")
    assert (round(estimate.consensus), estimate.findings.took_roots) == (2, True)


def test_precomputed_metric_rejects_neighbor_graph():
    distances = cdist(X, X)
    is_neighbor = distances <= np.sort(distances)[:, [10]]
    with pytest.raises(lemdim.InputError, match="neighbor graph"):
        lemdim.estimate_dimension(distances * (is_neighbor | is_neighbor.T), metric="precomputed")


def test_wide_sparse_input_is_invariant_to_offset(expected_result):
    wide = sparse.hstack([sparse.csr_array(X + 1e6), sparse.csr_array((400, 700))])
    assert_same_selection(lemdim.select_dimension(wide), expected_result)
