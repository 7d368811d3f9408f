"""The built-in datasets."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.datasets import load_wine

from lemdim import InputError
from lemdim.datasets import load, make_manifold

DATA_DIRECTORY = Path(__file__).parents[2] / "data"


@pytest.mark.parametrize(
    ("name", "shape", "n_classes"),
    [("Wine", (178, 13), 3), ("DIGITS", (1797, 64), 10), ("swiss_roll", (1000, 3), None)],
)
def test_load_returns_expected_shape_and_classes(name, shape, n_classes):
    dataset = load(name)
    assert dataset.data.shape == shape
    assert (None if dataset.labels is None else len(set(dataset.labels))) == n_classes


def test_load_draws_manifold_by_name():
    assert_array_equal(load("sr2", random_state=3).data, make_manifold("SR2", 1000, 3))


def test_load_lists_valid_names_on_error():
    with pytest.raises(InputError, match="wine, digits, swiss-roll, S2"):
        load("beer")


def test_wine_csv_matches_builtin_and_scikit_learn():
    table = np.loadtxt(DATA_DIRECTORY / "wine.csv", delimiter=",", skiprows=1)
    wine = load("wine")
    assert_array_equal(table, np.column_stack([wine.data, wine.labels + 1]))
    expected = load_wine()
    assert_array_equal(table, np.column_stack([expected.data, expected.target + 1]))
    assert wine.feature_names == expected.feature_names
