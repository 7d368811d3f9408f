"""`select_dimension` on manifolds of known dimension, and the summary of its result."""

import json
from textwrap import dedent

import numpy as np
import pytest
from numpy.random import default_rng
from sklearn.datasets import load_digits, make_s_curve, make_swiss_roll

import lemdim
from lemdim.datasets import make_manifold


def make_helix(rng):
    t = rng.uniform(0, 6 * np.pi, 1000)
    return np.c_[np.cos(t), np.sin(t), t / 5]


def make_circle(rng, noise):
    t = rng.uniform(0, 2 * np.pi, 600)
    return np.c_[np.cos(t), np.sin(t), 0 * t] + noise * rng.normal(size=(600, 3))


def make_torus(rng):
    u, v = rng.uniform(0, 2 * np.pi, (2, 1000))
    return np.c_[(2 + np.cos(v)) * np.cos(u), (2 + np.cos(v)) * np.sin(u), np.sin(v)]


def make_curved_cube(rng, d, n_samples=1000):
    U = rng.uniform(-np.sqrt(3), np.sqrt(3), (n_samples, d))
    return np.sin(U @ rng.normal(size=(d, 30)) / np.sqrt(d) + rng.uniform(0, 2 * np.pi, 30))


MANIFOLDS = {
    "helix": (1, lambda seed: make_helix(default_rng(seed))),
    "circle": (2, lambda seed: make_circle(default_rng(seed), 0)),
    "noisy circle": (2, lambda seed: make_circle(default_rng(seed), 0.02)),
    "sparse Swiss roll": (2, lambda seed: make_swiss_roll(600, random_state=seed)[0]),
    "holed roll": (2, lambda seed: make_swiss_roll(600, hole=True, random_state=seed)[0]),
    "S-curve": (2, lambda seed: make_s_curve(500, random_state=seed)[0]),
    "sphere": (3, lambda seed: make_manifold("S2", 500, seed)),
    "torus": (3, lambda seed: make_torus(default_rng(seed))),
    "6-sphere": (7, lambda seed: make_manifold("S6", 1000, seed)),
    **{
        f"curved {d}-cube": (d, lambda seed, d=d: make_curved_cube(default_rng(seed), d, 200 * d))
        for d in (3, 5)
    },
}


def normalize_summary(result):
    return " ".join(result.summary().split())


@pytest.mark.parametrize("name", MANIFOLDS)
def test_selector_recovers_known_dimension(name):
    expected, make_data = MANIFOLDS[name]
    dimensions = [
        lemdim.DimensionSelector().fit(make_data(seed)).n_components_ for seed in range(4)
    ]
    assert dimensions.count(expected) >= 3, dimensions
    assert max(abs(d - expected) for d in dimensions) <= 1, dimensions


def test_large_swiss_roll_is_sharp_and_matches_estimate():
    result = lemdim.select_dimension(make_swiss_roll(5000, random_state=0)[0])
    assert (result.n_components, result.sharp, result.reasonable_range) == (2, True, (2, 2))
    assert "d = 2 is consistent with it." in normalize_summary(result)


def test_summary_explains_closed_manifold():
    summary = normalize_summary(lemdim.select_dimension(make_manifold("S2")))
    assert "d = 3 is higher, as is usual for curved, closed" in summary
    assert "This is no reduction." in summary


def test_truncated_range_sets_at_range_end():
    result = lemdim.select_dimension(make_curved_cube(default_rng(0), 5, 400), n_components=[1, 2])
    assert (result.n_components, result.at_range_end) == (2, True)
    assert "d = 2 is lower" in normalize_summary(result)


def test_real_data_has_wide_reasonable_range():
    result = lemdim.select_dimension(load_digits().data[:600])
    low, high = result.reasonable_range
    assert not result.sharp
    assert low <= result.n_components <= high
    assert low < high
    assert result.table.n_components.max() >= result.n_components + 6


def test_explicit_grid_gives_one_row_per_candidate():
    result = lemdim.select_dimension(
        make_curved_cube(default_rng(0), 3, 300),
        n_neighbors=np.array([12, 8, 8]),
        n_components=[2, 3, 9],
        reg=0.01,
    )
    candidates = result.table[["n_neighbors", "reg", "n_components"]].to_numpy().tolist()
    assert candidates == [[k, 0.01, d] for k in (8, 12) for d in (2, 3, 9)]
    assert result.n_components == 3


def test_n_repeats_counts_votes_without_changing_embedding():
    X = make_curved_cube(default_rng(0), 3, 400)
    stages = set()
    result = lemdim.select_dimension(X, n_repeats=2, progress=lambda stage, *_: stages.add(stage))
    assert result.votes == {3: 2}
    assert "d = 3 in 2" in normalize_summary(result)
    assert json.loads(json.dumps(result.to_dict()))["votes"] == {"3": 2}
    assert {"Searching the grid", "Repeating"} <= stages
    np.testing.assert_array_equal(result.embedding, lemdim.select_dimension(X).embedding)


def test_max_samples_subsamples_and_embeds_all_rows():
    X, angle = make_swiss_roll(20_000, random_state=0)
    result = lemdim.select_dimension(X, max_samples=1500)
    assert (result.n_components, result.findings.n_fitted) == (2, 1500)
    assert abs(np.corrcoef(result.embedding[:, 0], angle)[0, 1]) > 0.95
    assert "subsample of 1,500 rows" in normalize_summary(result)
    order = default_rng(0).permutation(len(X))
    shuffled = lemdim.select_dimension(X[order], max_samples=1500)
    np.testing.assert_allclose(shuffled.embedding, result.embedding[order], atol=1e-9)


@pytest.mark.parametrize(
    "options",
    [{}, {"metric": "cosine"}, {"max_samples": 100}]
    + [{"method": name, "n_neighbors": 12} for name in ("modified", "isomap", "pca", "mds")],
)
def test_summary_code_reproduces_embedding(options):
    X = make_curved_cube(default_rng(0), 2, 150)
    result = lemdim.select_dimension(X, n_components=[1, 2, 3], **options)
    code = result.summary(verbose=True).partition("In scikit-learn\n")[2]
    namespace = {}
    exec(dedent(code), namespace)
    actual = namespace["model"].fit_transform(X)
    assert actual.shape == result.embedding.shape
    if "max_samples" not in options:
        assert abs(np.corrcoef(actual[:, -1], result.embedding[:, -1])[0, 1]) > 0.999
