"""Neighbor graphs and shortest paths, compared with NetworkX."""

import networkx as nx
import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs, make_swiss_roll

from lemdim.geometry.graph import (
    Graph,
    LandmarkShortestPaths,
    build_connected_neighbor_graph,
    close_loop,
    find_geodesic_neighbors,
)
from lemdim.geometry.points import CoordinatePoints


def compute_reference_paths(graph):
    reference = nx.Graph()
    reference.add_weighted_edges_from(zip(*graph.edges.T.tolist(), graph.lengths, strict=True))
    lengths = dict(nx.all_pairs_dijkstra_path_length(reference))
    return np.array([[lengths[i][j] for j in range(graph.n_nodes)] for i in range(graph.n_nodes)])


@pytest.fixture(scope="module")
def graph():
    X, _ = make_swiss_roll(200, random_state=0)
    return build_connected_neighbor_graph(CoordinatePoints(X), 4)


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-13), (np.float32, 1e-5)])
def test_landmark_paths_match_dijkstra(graph, dtype, tolerance):
    landmarks = np.arange(3, 200, 2)
    actual = LandmarkShortestPaths(graph, landmarks)(graph.lengths.astype(dtype))
    expected = compute_reference_paths(graph)[np.ix_(landmarks, landmarks)]
    np.testing.assert_allclose(actual, expected, rtol=tolerance)


def test_landmark_paths_use_each_row_of_lengths(graph):
    landmarks = np.arange(0, 200, 9)
    length_rows = np.random.default_rng(0).uniform(size=(3, len(graph.edges)))
    matrices = LandmarkShortestPaths(graph, landmarks)(length_rows)
    for actual, lengths in zip(matrices, length_rows, strict=True):
        expected = compute_reference_paths(Graph(200, graph.edges, lengths))
        np.testing.assert_allclose(actual, expected[np.ix_(landmarks, landmarks)])


@pytest.mark.parametrize("n_edges", [0, 20, 50, 200])
def test_find_components_matches_networkx_in_order_of_first_appearance(n_edges):
    tails, heads = np.random.default_rng(n_edges).integers(80, size=(2, n_edges))
    reference = nx.empty_graph(80)
    reference.add_edges_from(zip(tails.tolist(), heads.tolist(), strict=True))
    labels = Graph.from_arcs(80, tails, heads, np.ones(n_edges)).find_components()
    components = [set(np.flatnonzero(labels == label)) for label in range(labels.max() + 1)]
    assert components == sorted(nx.connected_components(reference), key=min)


def test_find_geodesic_neighbors_matches_dijkstra(graph):
    expected = compute_reference_paths(graph).argsort()[:, 1:31]
    np.testing.assert_array_equal(find_geodesic_neighbors(graph, 30), expected)


def test_connected_graph_joins_components_by_minimum_spanning_tree():
    X, labels = make_blobs(110, centers=11, cluster_std=0.01, random_state=0)
    points = CoordinatePoints(X)
    clusters = [X[labels == label] for label in range(11)]
    distances = [[cdist(first, second).min() for second in clusters] for first in clusters]
    tree = nx.minimum_spanning_tree(nx.from_numpy_array(np.array(distances)))
    added_length = build_connected_neighbor_graph(points, 6).lengths.sum()
    added_length -= Graph.from_neighbors(points.find_neighbors(6)).lengths.sum()
    assert added_length == pytest.approx(tree.size("weight"))


@pytest.mark.parametrize(("n_missing", "is_closed"), [(12, True), (40, False)])
def test_close_loop_closes_circle_but_not_arc(n_missing, is_closed):
    angles = 2 * np.pi * np.arange(n_missing, 200) / 200
    points = CoordinatePoints(np.column_stack([np.cos(angles), np.sin(angles)]))
    graph = close_loop(build_connected_neighbor_graph(points, 4), points, 20)
    assert ([0, len(points) - 1] in graph.edges.tolist()) == is_closed
