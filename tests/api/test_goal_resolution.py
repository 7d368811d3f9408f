"""The answers "shape" and "detail", and which of them `goal` embeds."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import make_s_curve, make_swiss_roll

import lemdim

RNG = np.random.default_rng(0)
LATENT = RNG.uniform(-1, 1, (300, 2))
X = np.sin(LATENT @ RNG.normal(size=(2, 30)) + RNG.uniform(0, 6, 30))
X += RNG.normal(0, 0.002, X.shape)
# In the latent plane, only the first of these labelings is linearly separable.
LINEAR_LABELS = LATENT[:, 0] > 0
XOR_LABELS = LATENT.prod(axis=1) > 0


def run_selection(data=X, y=None, **options):
    return lemdim.select_dimension(data, y, cross_check=False, n_jobs=1, **options)


def get_hyperparameters(result):
    return result.n_neighbors, result.reg, result.n_components


@pytest.fixture(scope="module")
def unlabeled_result():
    return run_selection()


def test_auto_goal_gives_one_dimension_on_clean_manifold(unlabeled_result):
    result = unlabeled_result
    assert (result.goal, result.answers["detail"]) == ("detail", get_hyperparameters(result))
    assert result.n_components == result.answers["shape"].n_components == 2
    assert (result.sharp, result.reasonable_range, result.at_range_end) == (True, (2, 2), False)


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (make_swiss_roll(1000, random_state=3)[0], 2),
        (make_s_curve(600, noise=0.02, random_state=3)[0], 2),
        (lemdim.datasets.make_manifold("S2", 500, random_state=3), 3),
    ],
    ids=["swiss roll", "s-curve", "sphere"],
)
def test_detail_is_exact_on_standard_manifolds(data, expected):
    assert run_selection(data).n_components == expected


def test_detail_retains_weak_variable_that_shape_drops():
    rng = np.random.default_rng(0)
    latent = rng.uniform(-1, 1, (600, 2))
    result = run_selection((latent * [1, 0.07]) @ np.linalg.qr(rng.normal(size=(20, 2))).Q.T)
    assert result.answers["shape"].n_components < 2 == result.n_components
    assert (result.sharp, result.reasonable_range[1]) == (False, 2)
    design = np.c_[result.embedding, np.ones(600)]
    assert (np.linalg.lstsq(design, latent)[1] < 0.2 * np.sum(latent**2, axis=0)).all()


def test_detail_extends_range_for_high_dimensional_cloud():
    result = run_selection(np.random.default_rng(0).normal(size=(1000, 30)))
    assert result.n_components >= 24
    curve = result.table.groupby("n_components")["reconstruction_error"].min().dropna()
    assert curve.index.max() == 30
    assert curve[result.n_components] <= 1.2 * curve.min()


def test_at_range_end_is_set_while_error_improves():
    cloud = np.random.default_rng(0).normal(size=(300, 8))
    assert run_selection(cloud, n_components=[1, 2, 4]).at_range_end
    assert not run_selection(cloud).at_range_end


def test_labels_add_coordinates_only_if_they_raise_the_score():
    separable = run_selection(y=LATENT[:, 0])
    xor = run_selection(y=XOR_LABELS)
    assert separable.n_components < xor.n_components
    assert xor.accuracy.scores["shape"].mean < 0.75 < 0.9 < xor.accuracy.scores["chosen"].mean
    assert xor.accuracy.scores["chosen"] == xor.accuracy.scores["detail"]
    assert xor.detail_criterion["column"] == "validation_error"


@pytest.mark.parametrize(
    ("y", "reason"), [(LATENT, "several columns"), (np.arange(300).astype(str), "identifiers")]
)
def test_unscorable_labels_fall_back_to_reconstruction_error(unlabeled_result, y, reason):
    result = lemdim.DimensionSelector(n_jobs=1).fit(X, y).selection_
    assert result.answers == unlabeled_result.answers
    assert reason in result.accuracy_skipped


@pytest.mark.parametrize(
    "grid",
    [
        {"n_neighbors": [9, 14]},
        {"n_components": [1, 2, 5]},
        {"n_neighbors": 9, "reg": 0.2, "n_components": 3},
    ],
)
def test_explicit_grid_constrains_both_answers(grid):
    for answer in run_selection(y=XOR_LABELS, protocol=None, **grid).answers.values():
        assert all(getattr(answer, name) in np.ravel(values) for name, values in grid.items())


@pytest.mark.parametrize("goal", ["shape", "detail"])
def test_votes_count_the_embedded_answer(goal):
    result = run_selection(y=XOR_LABELS, protocol=None, goal=goal, n_repeats=1)
    [dimension] = result.votes
    assert (dimension == 2) == (goal == "shape")


@pytest.mark.parametrize(("goal", "y"), [("detail", LINEAR_LABELS), ("shape", XOR_LABELS)])
def test_explicit_goal_overrides_labels(unlabeled_result, goal, y):
    selector = lemdim.DimensionSelector(goal=goal).fit(X, y)
    result = selector.selection_
    assert (result.goal, result.answers["shape"]) == (goal, unlabeled_result.answers["shape"])
    assert get_hyperparameters(result) == result.answers[goal]
    expected = lemdim.embed(X, **result.answers[goal]._asdict())
    assert_allclose(selector.embedding_, expected, atol=1e-3)


def test_goal_rejects_unknown_value():
    with pytest.raises(lemdim.InputError, match="auto, shape, detail"):
        run_selection(goal="best")


def test_detail_selects_low_reg_for_low_variance_target():
    rng = np.random.default_rng(1)
    wavelengths = np.linspace(0, 1, 60)
    bands = np.exp(-(((wavelengths - np.c_[[0.15, 0.4, 0.65, 0.85]]) / 0.08) ** 2))
    amounts = rng.normal(size=(200, 4))
    spectra = amounts * [1, 0.7, 0.5, 0.02] @ bands + rng.normal(0, 1e-3, (200, 60))
    result = run_selection(spectra, amounts[:, 3])
    assert (result.goal, result.reg) == ("detail", 1e-5)
    assert result.accuracy.scores["chosen"].mean > 0.95
    assert run_selection(spectra, amounts[:, 3], reg=0.01).accuracy.scores["chosen"].mean < 0.8


@pytest.mark.parametrize("seed", range(3))
def test_random_walk_is_not_sharp(seed):
    result = run_selection(np.random.default_rng(seed).normal(size=(400, 20)).cumsum(axis=0))
    assert (result.drifts, result.sharp) == (True, False)
    assert "No single dimension stands out" in result.summary(verbose=True)


def test_time_ordered_curve_is_sharp():
    curve = np.sin(np.outer(np.linspace(0, 1, 400), np.linspace(1, 4, 20)) + np.arange(20))
    result = run_selection(curve)
    assert (result.n_components, result.drifts, result.sharp) == (1, False, True)


def test_shifted_batches_use_common_coordinates():
    batch = np.arange(300) % 3
    shifted = X + 10 * np.random.default_rng(2).normal(size=(3, 30))[batch]
    result = run_selection(shifted, goal="shape")
    assert (result.n_components, result.findings.n_groups) == (2, 3)
    # Up to an offset per batch, one linear map recovers the latent variables of all batches.
    design = np.c_[result.embedding, np.eye(3)[batch]]
    assert np.linalg.lstsq(design, LATENT)[1].sum() < 0.1 * np.sum(LATENT**2)


def test_disconnected_loops_are_not_sharp():
    rng = np.random.default_rng(0)
    angles = np.linspace(0, 2 * np.pi, 40, endpoint=False)
    loop = np.column_stack([np.cos(angles), np.sin(angles)])
    planes = [np.linalg.qr(rng.normal(size=(30, 2)))[0].T for _ in range(12)]
    X = np.vstack([loop @ plane + 0.3 * rng.normal(size=30) for plane in planes])
    result = run_selection(X, n_neighbors=8)
    assert (result.unique, result.sharp) == (False, False)
    assert result.reasonable_range[1] > result.reasonable_range[0]


def test_label_type_is_target_for_replicated_floats():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 8)).repeat(3, axis=0) + 0.1 * rng.normal(size=(180, 8))
    assert run_selection(X, rng.normal(size=60).repeat(3), n_components=2).label_type == "target"
