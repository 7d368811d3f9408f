"""Property-based tests of the invariances of `select_dimension`."""

import json
from functools import partial

import numpy as np
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.stats import ortho_group
from sklearn.preprocessing import normalize

import lemdim

# Shrinking a failure would take thousands of grid searches.
fast_settings = partial(settings, derandomize=True, deadline=None, phases=[Phase.generate])
SEEDS = st.integers(0, 2**31)


@fast_settings(max_examples=6)
@given(SEEDS, st.integers(1, 4), st.floats(-12, 12), st.floats(-1e4, 1e4))
def test_selection_is_invariant_to_similarity_transforms_order_and_duplicates(
    seed, d, exponent, shift
):
    rng = np.random.default_rng(seed)
    X = np.sin(rng.uniform(-1, 1, (220, d)) @ rng.normal(size=(d, 6)) + rng.uniform(0, 6, 6))
    rows = rng.permutation(np.r_[:220, rng.integers(220, size=60)])
    transformed = 10**exponent * (X[rows] @ ortho_group.rvs(6, random_state=rng) + shift)
    before = lemdim.select_dimension(X)
    after = lemdim.select_dimension(transformed)
    assert after.picks["geodesic"] == before.picks["geodesic"]
    np.testing.assert_allclose(after.embedding, before.embedding[rows], atol=1e-3)


ELEMENTS = [st.floats(allow_nan=False, allow_infinity=False), st.floats(-9, 9), st.integers(0, 2)]
SHAPES = st.tuples(st.integers(1, 50), st.integers(1, 5))


def is_degenerate(X, metric):
    """Return whether X has a zero row under cosine, is symmetric, or has under 3 distinct rows."""
    row_maxima = np.abs(X).max(axis=1, keepdims=True)
    if not row_maxima.any() or (metric == "cosine" and not row_maxima.all()):
        return True
    rows = normalize(X / row_maxima) if metric == "cosine" else X / row_maxima.max()
    return len(np.unique(rows.round(1) + 0, axis=0)) < 3 or np.array_equal(X, X.T)


@fast_settings(max_examples=120)
@given(
    st.one_of(arrays(float, SHAPES, elements=strategy) for strategy in ELEMENTS),
    st.sampled_from(["euclidean", "cosine"]),
)
def test_finite_input_gives_finite_costs_or_input_error(X, metric):
    try:
        result = lemdim.select_dimension(X, metric=metric, compare=True, n_jobs=1)
    except lemdim.InputError as error:
        assert is_degenerate(X, metric), error
        return
    searched = result.table.dropna(subset="cost").drop(columns="reconstruction_error")
    assert np.isfinite(searched.to_numpy(float)).all()
    assert np.isfinite(result.table[["cost", "reconstruction_error"]].max(axis=1)).all()
    assert np.isfinite(result.embedding).all()
    assert len(result.embedding) == len(X)
    json.dumps(result.to_dict(), allow_nan=False)


def test_selection_supports_full_float64_range():
    X = np.random.default_rng(0).uniform(-1, 1, (60, 3))
    X[:2, 0] = -1, 1
    rescaled = lemdim.select_dimension(X * np.finfo(float).max)
    assert rescaled.answers == lemdim.select_dimension(X).answers


def test_costs_are_scale_invariant_for_collapsed_embedding():
    X = lemdim.datasets.load("wine").data
    before = lemdim.select_dimension(X, n_neighbors=3).table
    after = lemdim.select_dimension(1.37 * X, n_neighbors=3).table
    assert not before["unique"].any()
    np.testing.assert_allclose(after["cost"], before["cost"], atol=1e-3)
