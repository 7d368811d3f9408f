"""Isomap, metric MDS, PCA, and arbitrary scikit-learn transformers."""

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist, pdist
from sklearn.datasets import load_wine, make_swiss_roll
from sklearn.decomposition import NMF, PCA
from sklearn.manifold import Isomap, SpectralEmbedding

import lemdim
from lemdim.geometry.classical_mds import compute_classical_mds

SMALL_ROLL = make_swiss_roll(300, random_state=0)[0]
LARGE_ROLL = make_swiss_roll(800, random_state=0)[0]
CUBE = np.tile(np.random.default_rng(0).uniform(size=(150, 3)), 2)


def test_isomap_matches_scikit_learn():
    result = lemdim.select_dimension(SMALL_ROLL, method="isomap", n_neighbors=8, n_components=3)
    expected = Isomap(n_neighbors=8, n_components=3, eigen_solver="dense").fit_transform(SMALL_ROLL)
    np.testing.assert_allclose(result.embedding, expected, atol=1e-5)


@pytest.mark.parametrize("method", ["isomap", Isomap(eigen_solver="dense")])
def test_isomap_on_distances_keeps_units_and_transforms_new_samples(method):
    selector = lemdim.DimensionSelector(
        method=method, metric="precomputed", n_neighbors=8, n_components=2
    ).fit(cdist(SMALL_ROLL, SMALL_ROLL))
    expected = Isomap(n_neighbors=8, eigen_solver="dense").fit_transform(SMALL_ROLL)
    np.testing.assert_allclose(selector.embedding_, expected, atol=1e-5)
    errors = selector.transform(cdist(SMALL_ROLL + 1e-6, SMALL_ROLL)) - expected
    assert np.abs(errors).mean() < 0.02 * expected.std()


@pytest.mark.parametrize("method", ["isomap", "mds", "pca"])
@pytest.mark.parametrize("unit", [2.0**-660, 2.0**660])
def test_reducer_returns_coordinates_in_input_unit(method, unit):
    original, scaled = (
        lemdim.select_dimension(X, method=method, n_components=[1, 2, 3], cross_check=False)
        for X in (SMALL_ROLL[:60], SMALL_ROLL[:60] * unit)
    )
    np.testing.assert_allclose(scaled.embedding / unit, original.embedding, atol=1e-6)


@pytest.mark.parametrize("method", ["isomap", "mds"])
def test_reducer_is_deterministic_and_preserves_global_random_state(method):
    generator = np.random.get_bit_generator()
    expected_state = str(generator.state)
    expected_position = generator.state["state"]["pos"]
    first = lemdim.select_dimension(SMALL_ROLL[:80], method=method)
    second = lemdim.select_dimension(SMALL_ROLL[:80], method=method)
    np.testing.assert_array_equal(first.embedding, second.embedding)
    assert str(generator.state) == expected_state
    assert generator.state["state"]["pos"] == expected_position


def test_classical_mds_of_euclidean_distances_equals_pca_across_scales():
    X = load_wine().data
    actual = compute_classical_mds(cdist(X, X), 15)
    expected = PCA().fit_transform(X)
    np.testing.assert_allclose(np.abs(actual[:, :13]), np.abs(expected), atol=1e-4)
    assert not actual[:, 13:].any()


def test_mds_has_lower_stress_than_its_initialization():
    X = SMALL_ROLL[:80]
    embedding = lemdim.select_dimension(X, method="mds", n_components=2).embedding
    initialization = compute_classical_mds(cdist(X, X), 2)
    final_stress = np.linalg.norm(pdist(embedding) - pdist(X))
    initial_stress = np.linalg.norm(pdist(initialization) - pdist(X))
    assert final_stress < 0.9 * initial_stress


@pytest.mark.parametrize("method", ["modified", "hessian", "ltsa", "isomap"])
def test_nonlinear_reducer_selects_two_dimensions_on_swiss_roll(method):
    assert lemdim.select_dimension(LARGE_ROLL, method=method, n_neighbors=10).n_components == 2


def test_pca_selects_three_dimensions_on_swiss_roll_and_matches_scikit_learn():
    selector = lemdim.DimensionSelector(method="pca").fit(LARGE_ROLL)
    assert (selector.n_components_, selector.n_neighbors_, selector.reg_) == (3, None, None)
    X_new = LARGE_ROLL[:9] + 1
    expected = PCA(3).fit(LARGE_ROLL).transform(X_new)
    np.testing.assert_allclose(selector.transform(X_new), expected, atol=1e-9)


@pytest.mark.parametrize("convert", [np.asarray, np.float32, sparse.csr_array])
def test_pca_of_wide_data_matches_scikit_learn(convert):
    frequencies = np.random.default_rng(0).normal(0, 0.1, (3, 700))
    X = np.maximum(np.cos(LARGE_ROLL[:130] @ frequencies), 0)
    selector = lemdim.DimensionSelector(method="pca", n_components=4).fit(convert(X[:100]))
    expected = PCA(4, svd_solver="full").fit(X[:100]).transform(X)
    np.testing.assert_allclose(selector.transform(convert(X)), expected, atol=1e-4)


@pytest.mark.parametrize("method", ["mds", "isomap"])
def test_distance_based_reducer_accepts_precomputed_distances(method):
    result = lemdim.select_dimension(
        cdist(CUBE, CUBE), method=method, metric="precomputed", n_components=range(1, 6)
    )
    assert result.n_components == 3


def test_transformer_receives_raw_features_and_is_not_modified():
    transformer = NMF(1, init="nndsvda", tol=1e-2)
    assert lemdim.select_dimension(CUBE, method=transformer).n_components in (3, 4)
    assert transformer.n_components == 1
    assert not hasattr(transformer, "components_")


def test_transformer_n_neighbors_is_searched():
    result = lemdim.select_dimension(CUBE, method=SpectralEmbedding(), n_neighbors=[10, 20])
    assert set(result.table.n_neighbors) == {10, 20}
    assert result.reg is None


def test_infeasible_candidates_are_skipped_with_reason():
    result = lemdim.select_dimension(CUBE, method="hessian", n_neighbors=12)
    assert list(result.table.n_components) == [1, 2, 3]
    assert list(result.skipped.n_components) == [4, 5, 6]
    assert "15 at d = 4, and here it is 12" in result.skipped.reason[0]
    with pytest.raises(lemdim.InputError, match="fails with every combination"):
        lemdim.select_dimension(CUBE, method="hessian", n_neighbors=4, n_components=3)
