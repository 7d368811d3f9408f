"""Sample dependence is detected and corrected for, but not in independent rows or curves."""

import numpy as np
import pandas as pd
import pytest
from scipy.ndimage import gaussian_filter1d
from scipy.signal import lfilter
from scipy.spatial.distance import cdist
from sklearn.datasets import load_iris, load_wine, make_blobs, make_swiss_roll
from sklearn.preprocessing import scale

import lemdim
from lemdim.evaluation.label_type import RawTarget
from lemdim.evaluation.splitting import StratifiedGroupSplitter
from lemdim.evaluation.targets import encode_target
from lemdim.preprocessing.pipeline import PreprocessingConfig, preprocess_data

pytestmark = pytest.mark.filterwarnings("ignore:Nearly all the distance")


def sample_normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def preprocess(X):
    return preprocess_data(X, PreprocessingConfig(), lambda n_samples: 0)


def make_target(X, y, label_type=None):
    data = preprocess(X)
    return encode_target(RawTarget.from_values(y, label_type, data.dataset), data, 0)


def pad_columns(X, n_columns=20):
    return np.pad(X, ((0, 0), (0, n_columns - X.shape[1])))


def make_replicates(X, n_copies, noise):
    copies = np.repeat(X, n_copies, axis=0)
    return copies + noise * sample_normal(*copies.shape, seed=1)


def simulate_autoregression(coefficient, *shape):
    return lfilter([1], [1, -coefficient], sample_normal(*shape), axis=0)


def make_surface(parameters):
    features = np.sin(2 * parameters @ sample_normal(parameters.shape[1], 12) + np.arange(12))
    return features + 0.01 * sample_normal(*features.shape)


T = np.linspace(0, 1, 400)[:, None]
HELIX = np.hstack([np.cos(20 * T), np.sin(20 * T), 4 * T])
ANGLES = np.sort(np.random.default_rng(0).uniform(0, 120, (600, 1)), axis=0)
CURVES = {
    "helix": HELIX,
    "tight helix at uneven steps": np.hstack([np.cos(ANGLES), np.sin(ANGLES), ANGLES / 10]),
    "noisy helix": pad_columns(HELIX) + 0.02 * sample_normal(400, 20),
    "reaction": np.exp(-T * [2, 7, 20]) @ sample_normal(3, 40) + 0.002 * sample_normal(400, 40),
    "moving peak": np.exp(-((T - T.T[:, ::4]) ** 2) / 0.002),
    # With hard edges it resembles a random walk, but it is a closed loop.
    "turning disc": np.sign(
        np.cos(2 * np.pi * (np.arange(400)[:, None] - np.arange(0.1, 400, 0.5)) / 400)
    ),
    "scan lines": np.indices((4, 120)).reshape(2, -1).T * [20.0, 1],
}
SQUARE_GRID = np.indices((25, 25)).reshape(2, -1).T / 24
GRIDS = {
    "square": SQUARE_GRID,
    "cube": np.indices((8, 8, 8)).reshape(3, -1).T / 7,
    "triangle": SQUARE_GRID[SQUARE_GRID.sum(axis=1) <= 1],
    "disc": SQUARE_GRID[np.hypot(*(SQUARE_GRID - 0.5).T) <= 0.5],
}
WALK = sample_normal(1000, 10).cumsum(axis=0)
WALKS = {
    "plain": WALK,
    "noisy": WALK + 2 * sample_normal(1000, 10, seed=1),
    "smoothed": pd.DataFrame(WALK).rolling(20).mean().dropna().to_numpy(),
    "short": WALK[:90],
    "three columns": WALK[:, :3],
    "with a trend": WALK + 0.5 * np.arange(1000)[:, None],
}


@pytest.mark.parametrize(("n_copies", "noise"), [(2, 0.1), (3, 0.2), (10, 0.3), (10, 0.05)])
def test_estimate_detects_replicates_in_any_order(n_copies, noise):
    X = make_replicates(pad_columns(sample_normal(600 // n_copies, 8), 12), n_copies, noise)
    result = lemdim.estimate_dimension(np.random.default_rng(0).permutation(X))
    assert result.relatives["kind"] == "replicates"
    assert result.consensus == pytest.approx(8, abs=1.5)
    assert lemdim.estimate_dimension(X[::n_copies]).relatives is None


def test_estimate_uses_one_of_many_close_clusters():
    X = make_blobs(1000, 10, centers=20, cluster_std=2, random_state=5)[0]
    result = lemdim.estimate_dimension(pad_columns(X))
    assert result.interval[0] <= 10 <= result.interval[1]
    assert result.consensus == pytest.approx(10, abs=2)
    assert (result.relatives["kind"], result.relatives["one_of_each"]) == ("clusters", False)


def test_estimate_uses_one_row_per_subject():
    X = make_replicates(sample_normal(80, 10), 5, 0.6)
    names = pd.Series(np.repeat(np.arange(80), 5)).map("mouse {}".format)
    names[:5] = None
    result = lemdim.estimate_dimension(X, split_by=names)
    assert result.to_dict()["relatives"] == {
        "kind": "subjects",
        "n_families": 84,
        "one_of_each": True,
        "n_rows_read": 84,
    }
    assert result.consensus == pytest.approx(10, abs=1)


@pytest.mark.parametrize("split_by", [np.arange(300) % 20, np.arange(300), np.zeros(300)])
def test_estimate_ignores_subjects_that_are_not_neighbors(split_by):
    X = pad_columns(sample_normal(300, 4))
    assert lemdim.estimate_dimension(X, split_by=split_by) == lemdim.estimate_dimension(X)


@pytest.mark.parametrize(
    ("split_by", "expected_message"),
    [("mouse", "must name one column"), ([1, 2], "has 2"), (np.zeros((50, 2)), "for each row")],
)
def test_split_by_requires_one_value_per_row(split_by, expected_message):
    with pytest.raises(lemdim.InputError, match=expected_message):
        lemdim.estimate_dimension(sample_normal(50, 3), split_by=split_by)


@pytest.mark.parametrize("coefficient", [0.9, 0.98, 1])
def test_estimate_has_wide_interval_for_drifting_noise(coefficient):
    X = simulate_autoregression(coefficient, 600, 50)
    result = lemdim.estimate_dimension(X)
    assert (result.relatives["kind"], result.interval[1]) == ("drift", 50)


@pytest.mark.parametrize("metric", ["euclidean", "precomputed"])
def test_estimate_counts_smooth_signals(metric):
    X = pad_columns(gaussian_filter1d(sample_normal(1000, 5), 12, axis=0))
    result = lemdim.estimate_dimension(X if metric == "euclidean" else cdist(X, X), metric=metric)
    assert result.consensus == pytest.approx(5, abs=0.7)


@pytest.mark.parametrize("name", CURVES)
def test_dependence_is_not_detected_on_curves(name):
    assert preprocess(CURVES[name]).dependence is None


@pytest.mark.parametrize("name", GRIDS)
def test_dependence_is_not_detected_on_grids(name):
    assert preprocess(make_surface(GRIDS[name])).dependence is None


@pytest.mark.parametrize("n_rows", [5, 40, 100, 400])
@pytest.mark.parametrize("d", [1, 2, 3, 20])
def test_dependence_is_not_detected_for_independent_rows(n_rows, d):
    for seed in range(5):
        assert preprocess(sample_normal(n_rows, d, seed=seed)).dependence is None


@pytest.mark.parametrize("d", [1, 2, 3, 10])
@pytest.mark.parametrize("spread", [1, 10, 1000])
def test_dependence_is_not_detected_for_rows_sorted_by_feature(d, spread):
    X = sample_normal(400, d)
    X[:, 0] = spread * np.exp(0.4 * np.sort(X[:, 0]))
    assert preprocess(X).dependence is None


@pytest.mark.parametrize("name", WALKS)
def test_drift_is_detected_for_random_walks(name):
    assert preprocess(WALKS[name]).dependence.kind == "drift"
    assert make_target(WALKS[name], np.linspace(0, 1, len(WALKS[name]))).split_by == "blocks"


def test_drift_is_detected_with_given_subjects():
    config = PreprocessingConfig(split_by=np.arange(len(WALK)) // 200)
    dependence = preprocess_data(WALK, config, lambda n_samples: 0).dependence
    assert (dependence.kind, dependence.drifts) == ("subjects", True)


@pytest.mark.parametrize(("n_copies", "noise"), [(4, 0.2), (5, 0.6), (20, 0.6)])
def test_consecutive_replicates_are_not_split_by_row(n_copies, noise):
    X = make_replicates(sample_normal(600 // n_copies, 12), n_copies, noise)
    subjects = np.arange(600) // n_copies
    assert preprocess(X).dependence.kind == "replicates"
    assert make_target(X, subjects % 2).split_by != "rows"
    assert make_target(X, np.sin(subjects)).split_by != "rows"


def test_replicates_stay_in_one_fold_in_any_order():
    subjects = np.random.default_rng(0).permutation(120) // 3
    X = sample_normal(40, 50)[subjects] + 0.15 * sample_normal(120, 50, seed=1)
    target = make_target(X, subjects % 2)
    assert target.split_by == "subjects"
    for split in target.splitter.make_splits(np.arange(120), 6, seed=0):
        assert not set(subjects[target.rows[split.train]]) & set(subjects[target.rows[split.test]])


@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.parametrize("std", [0.3, 1, 2, 3])
def test_clusters_that_are_classes_are_split_by_row(shuffle, std):
    X, y = make_blobs(600, 5, centers=40, cluster_std=std, shuffle=shuffle, random_state=0)
    assert make_target(X, y, "classes").split_by == "rows"


def test_rows_sorted_by_label_are_split_by_row():
    for X, y in (load_iris(return_X_y=True), load_wine(return_X_y=True)):
        assert make_target(scale(X), y).split_by == "rows"
    X, positions = make_swiss_roll(500, random_state=0)
    order = np.argsort(positions)
    assert make_target(X[order] * [1, 0.1, 1], positions[order]).split_by == "rows"


def test_blocks_have_no_empty_fold_with_small_classes():
    indices = np.arange(8)
    splitter = StratifiedGroupSplitter(indices, indices // 2, times=indices)
    assert all(len(split.test) >= 2 for split in splitter.make_splits(indices, 3, seed=0))


@pytest.mark.parametrize("split_by", [None, np.arange(90) // 30], ids=["blocks", "subjects"])
@pytest.mark.parametrize("label_type", ["classes", "target"])
def test_selection_scores_label_absent_from_training_fold(split_by, label_type):
    y = (np.arange(90) >= 87).astype(int)
    result = lemdim.select_dimension(WALK[:90], y, split_by=split_by, label_type=label_type)
    assert all(np.isfinite(score.mean) for score in result.accuracy.scores.values())
