"""Tests of distance matrices of which a file stores one triangle."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy.spatial.distance import pdist, squareform

from lemdim import InputError


def make_triangle(size, offset, is_lower=True, fill_value=np.nan):
    distances = squareform(pdist(np.random.default_rng(0).normal(size=(size, 3)))).round(4)
    mask = np.tri(size, k=offset, dtype=bool)
    names = [f"S{index}" for index in range(size)]
    triangle = np.where(mask if is_lower else mask.T, distances, fill_value)
    return pd.DataFrame(triangle, names, names), distances


@pytest.mark.parametrize("size", [12, 300])
@pytest.mark.parametrize("offset", [0, -1])
@pytest.mark.parametrize("is_lower", [True, False])
def test_triangular_matrix_is_mirrored(read_text, size, offset, is_lower):
    triangle, expected = make_triangle(size, offset, is_lower)
    assert_array_equal(read_text(triangle.to_csv(), distances=True).values, expected)


def test_triangle_of_zeros_is_mirrored_only_for_distances(read_text):
    triangle, expected = make_triangle(12, 0, fill_value=0)
    assert_array_equal(read_text(triangle.to_csv(), distances=True).values, expected)
    assert_array_equal(read_text(triangle.to_csv()).values, triangle)


def test_ragged_rows_and_similarities_are_rejected_as_triangular(read_text):
    triangle, _ = make_triangle(12, 0)
    ragged_text = "\n".join(line.rstrip(",") for line in triangle.to_csv().splitlines())
    for text in (ragged_text, (1 - triangle).to_csv()):
        with pytest.raises(InputError, match="triangular"):
            read_text(text)
