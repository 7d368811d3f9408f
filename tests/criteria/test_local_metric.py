"""Edge lengths in the local metric, against direct least squares."""

import numpy as np

from lemdim.criteria.local_metric import compute_edge_lengths, compute_neighborhood_grams
from lemdim.geometry.graph import build_connected_neighbor_graph
from lemdim.geometry.points import CoordinatePoints

rng = np.random.default_rng(0)
POINTS = CoordinatePoints(rng.normal(size=(200, 4)))
GRAPH = build_connected_neighbor_graph(POINTS, 6)
NEIGHBORS = POINTS.find_neighbors(30).indices


def measure_edges(Y, points=POINTS, neighbors=NEIGHBORS):
    grams = compute_neighborhood_grams(points, neighbors, unit=1.0)
    return compute_edge_lengths(Y, neighbors, grams, GRAPH.edges)


def test_edge_lengths_are_invariant_to_linear_maps():
    stretched = POINTS.values @ np.linalg.qr(rng.normal(size=(4, 4))).Q * [1, 2, 0.5, 3]
    np.testing.assert_allclose(measure_edges(stretched)[-1], GRAPH.lengths, rtol=1e-3)


def test_edge_lengths_match_least_squares_at_every_dimension():
    X = POINTS.values
    Y = np.sin(X @ rng.normal(size=(4, 3)))
    for d, actual in enumerate(measure_edges(Y), start=1):
        maps = np.array(
            [
                np.linalg.lstsq(Y[neighbors, :d] - Y[i, :d], X[neighbors] - X[i])[0]
                for i, neighbors in enumerate(NEIGHBORS)
            ]
        )
        offsets = np.diff(Y[GRAPH.edges, :d], axis=1)[:, 0]
        mapped_offsets = np.einsum("ed,ekdf->ekf", offsets, maps[GRAPH.edges])
        expected = np.sqrt(np.sum(mapped_offsets**2, axis=(1, 2)) / 2)
        np.testing.assert_allclose(actual, expected, rtol=2e-3)


def test_edge_lengths_are_zero_in_collapsed_embedding():
    assert not measure_edges(np.ones((200, 2))).any()


def test_edge_lengths_support_more_dimensions_than_one_simd_vector():
    points = CoordinatePoints(rng.normal(size=(200, 20)))
    rotated = points.values @ np.linalg.qr(rng.normal(size=(20, 20))).Q
    actual = measure_edges(rotated, points, points.find_neighbors(32).indices)
    expected = np.linalg.norm(np.diff(rotated[GRAPH.edges], axis=1)[:, 0], axis=1)
    np.testing.assert_allclose(actual[-1], expected, rtol=2e-3)
