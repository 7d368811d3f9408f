"""Each estimator against reference implementations, and on invalid input."""

import hypothesis
import networkx as nx
import numpy as np
import pytest
import skdim
from hypothesis import strategies as st
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial.distance import cdist
from sklearn.neighbors import kneighbors_graph

from lemdim import InputError, intrinsic
from lemdim.datasets.manifolds import make_manifold
from lemdim.geometry.graph import compute_spanning_tree
from lemdim.geometry.points import CoordinatePoints

ESTIMATORS = [
    intrinsic.levina_bickel,
    intrinsic.farahmand,
    intrinsic.sricharan,
    intrinsic.reach,
    intrinsic.mst_degree,
    intrinsic.mst_diameter,
]


def sample_cube(n, d, seed=0):
    return np.random.default_rng(seed).random((n, d))


def test_levina_bickel_matches_scikit_dimension():
    X = sample_cube(200, 4)
    expected = skdim.id.MLE(unbiased=True).fit(X, n_neighbors=12, comb="mean").dimension_
    assert intrinsic.levina_bickel(X, 12).dimension == pytest.approx(expected)


def test_farahmand_matches_scikit_dimension():
    X = sample_cube(200, 4)
    expected = np.median(skdim.id.MADA().fit(X, n_neighbors=12).dimension_pw_)
    assert intrinsic.farahmand(X, 12).dimension == pytest.approx(expected)


def test_sricharan_finds_references_outside_cached_neighbors():
    X = sample_cube(300, 3)
    X = X[X[:, 0].argsort()]
    radii = np.sort(cdist(X[:120], X[120:]), axis=1)
    expected = np.log(7 / 3) / np.log(radii[:, 7] / radii[:, 3]).mean()
    assert intrinsic.sricharan(X, 4, 8, 120, published=True).dimension == pytest.approx(expected)


def test_sricharan_default_is_unbiased_on_sorted_rows():
    X = make_manifold("S2", 5000)
    X = X[X[:, 0].argsort()]
    assert intrinsic.sricharan(X).dimension == pytest.approx(2, abs=0.08)


@pytest.mark.parametrize(("k", "steps"), [(4, 2), (2, 5), (7, 1)])
def test_reach_statistic_matches_networkx(k, steps):
    X = sample_cube(120, 3)
    graph = nx.from_scipy_sparse_array(kneighbors_graph(X, k), create_using=nx.DiGraph)
    counts = [len(nx.single_source_shortest_path_length(graph, x, steps)) - 1 for x in graph]
    assert intrinsic.reach_statistic(X, k, steps) == pytest.approx(np.mean(counts))


def test_diameter_statistic_matches_networkx():
    X = sample_cube(80, 4)
    neighborhoods = X[cdist(X, X).argsort(axis=1)[:, :15]]
    trees = [nx.minimum_spanning_tree(nx.from_numpy_array(cdist(p, p))) for p in neighborhoods]
    expected = np.mean([nx.diameter(tree) + 1 for tree in trees])
    assert intrinsic.diameter_statistic(X, 14) == pytest.approx(expected)


@hypothesis.settings(max_examples=60, derandomize=True, deadline=None)
@hypothesis.given(st.integers(20, 300), st.integers(1, 6), st.integers(1, 8), st.booleans())
def test_spanning_tree_is_minimal_with_clusters_and_ties(n, d, n_groups, with_ties):
    rng = np.random.default_rng(n)
    X = rng.normal(0, 3, (n, d)) + rng.choice(rng.normal(0, 40, (n_groups, d)), n)
    X = np.unique(X.round() if with_ties else X, axis=0)
    edges = compute_spanning_tree(CoordinatePoints(X))
    distances = cdist(X, X)
    tree = nx.Graph(edges.T.tolist())
    assert nx.is_tree(tree)
    assert len(tree) == len(X)
    assert distances[*edges].sum() == pytest.approx(minimum_spanning_tree(distances).sum())


@pytest.mark.parametrize("name", ["reach", "degree", "diameter"])
def test_shipped_calibration_matches_new_simulation(name):
    statistic = getattr(intrinsic, f"{name}_statistic")
    [simulated] = intrinsic.calibrate([statistic], 290, [1, 3, 15], n_repeats=40, random_state=7)
    shipped = intrinsic.load_calibration(name, 290).interpolate_dimensions([1, 3, 15])
    np.testing.assert_allclose(shipped.means, simulated.means, rtol=0.015)
    np.testing.assert_allclose(shipped.variances[1:], simulated.variances[1:], rtol=0.9)


def test_graph_estimators_calibrate_non_default_parameters():
    X = sample_cube(500, 3, seed=1)
    assert intrinsic.reach(X, k=6, steps=3).dimension == 3
    assert intrinsic.mst_diameter(X, k=12).dimension == 3


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_estimators_ignore_duplicate_rows(estimator):
    X = sample_cube(300, 3)
    assert estimator(np.repeat(X, 3, axis=0)) == estimator(X)


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize(
    ("X", "message"),
    [
        ([[0, 1], [2, np.nan], [3, 4]], "rows 1 and columns 1"),
        (np.ones((50, 2)), "3 distinct rows; the data has 1"),
        (np.empty((0, 2)), "shape"),
        (np.arange(9), "shape"),
    ],
)
def test_estimators_reject_invalid_data(estimator, X, message):
    with pytest.raises(InputError, match=message):
        estimator(X)


@pytest.mark.parametrize(
    ("estimator", "options", "message"),
    [
        (intrinsic.levina_bickel, {"k": 3}, "at least 4"),
        (intrinsic.levina_bickel, {"k": 30}, "30 .* at most 29"),
        (intrinsic.sricharan, {"k2": 25}, "at most 24"),
        (intrinsic.sricharan, {"k1": 10}, "at most 9"),
        (intrinsic.sricharan, {"n_queries": 29}, "between 1 and 28"),
        (intrinsic.reach, {"steps": 0}, "at least 1"),
        (intrinsic.mst_diameter, {"k": 9, "published": True}, "k = 5, not 9"),
    ],
)
def test_estimators_reject_invalid_parameters(estimator, options, message):
    with pytest.raises(InputError, match=message):
        estimator(sample_cube(30, 2), **options)
