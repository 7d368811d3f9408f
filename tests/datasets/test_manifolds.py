"""The test manifolds and the redundant-feature maps."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from lemdim import InputError
from lemdim.datasets.manifolds import (
    MANIFOLDS,
    append_nested_sines_and_squares,
    append_powers,
    append_sines_and_squares,
    make_manifold,
)

PUBLISHED_DIRECTORY = Path(__file__).parents[2] / "data" / "published"


def test_manifolds_match_published_table():
    table = pd.read_csv(PUBLISHED_DIRECTORY / "thesis_table_5_1_manifolds.csv", index_col=0)
    assert list(MANIFOLDS) == list(table.index)
    for name, row in table.iterrows():
        assert MANIFOLDS[name].dimension == row["intrinsic_dim"]
        assert make_manifold(name, 37).shape == (37, row["presented_dim"])


def test_make_manifold_satisfies_equations():
    np.testing.assert_allclose(np.linalg.norm(make_manifold("S5"), axis=1), 1)
    paraboloid = make_manifold("P5")
    np.testing.assert_allclose((paraboloid[:, :5] ** 2).sum(axis=1), paraboloid[:, 5])
    x, y, z = make_manifold("T")[:, :3].T
    np.testing.assert_allclose((np.hypot(x, y) - 2) ** 2 + z**2, 1)


def test_swiss_roll_is_sorted_by_cluster():
    x, height, z = make_manifold("SR1", 4000).T
    centers = np.column_stack([np.hypot(x, z), height]).reshape(4, 1000, 2).mean(axis=1)
    expected = [(7.5, 7.5), (7.5, 10.5), (12.5, 7.5), (12.5, 10.5)]
    np.testing.assert_allclose(centers, expected, atol=0.15)


def test_feature_maps_match_definitions():
    x = np.array([[2.0]])
    y = np.array([[3.0]])
    assert append_powers(x, 3).tolist() == [[2, 4, 8]]
    np.testing.assert_allclose(append_sines_and_squares(x), [[2, np.sin(2), 4]])
    inner = np.array([2, 3, np.sin(3), 9])
    nested = append_nested_sines_and_squares(x, y)
    np.testing.assert_allclose(nested, [[*inner, *np.sin(inner), *inner**2]])


def test_make_manifold_is_determined_by_seed():
    assert np.array_equal(make_manifold("M2", 20, 1), make_manifold("M2", 20, 1))
    assert not np.array_equal(make_manifold("M2", 20, 1), make_manifold("M2", 20, 2))


def test_make_manifold_lists_valid_names_on_error():
    with pytest.raises(InputError, match=r"'S4'.*S2, S3"):
        make_manifold("S4")
