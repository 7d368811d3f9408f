"""The inverse transform, reconstruction error, novelty detection and feature loadings."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.preprocessing import normalize

import lemdim

STORED = Path(__file__).parents[1] / "stored"
rng = np.random.default_rng(0)
SHEET = rng.uniform(-1, 1, (400, 2))
X = 2 + np.sin(SHEET @ rng.normal(size=(2, 20)) + rng.uniform(0, 6, 20))
TRAIN = slice(350)
TEST = slice(350, None)
PARAMETERS = {"n_neighbors": 12, "n_components": 2, "reg": 0.003, "n_jobs": 1}
pytestmark = pytest.mark.filterwarnings("ignore:Out of distribution")


def fit_selector(data, **options):
    return lemdim.DimensionSelector(**PARAMETERS | options).fit(data)


def reconstruct_rows(selector, rows):
    return selector.inverse_transform(selector.transform(rows))


def assert_rows_close(reconstructed, rows):
    assert np.all(np.median(abs(reconstructed - rows), axis=0) < 0.05 * np.std(rows, axis=0))


def test_inverse_transform_restores_units_before_and_after_saving(tmp_path):
    data = X * np.geomspace(1e-3, 1e5, 20)
    selector = fit_selector(data[TRAIN], standardise=True)
    selector.save(tmp_path / "model.npz")
    reconstructed = reconstruct_rows(selector, data[TEST])
    assert_rows_close(reconstructed, data[TEST])
    assert_allclose(
        reconstruct_rows(lemdim.load(tmp_path / "model.npz"), data[TEST]), reconstructed
    )


@pytest.mark.parametrize(("metric", "norm"), [("cosine", "l2"), ("hellinger", "l1")])
def test_inverse_transform_gives_normalized_rows_for_angular_metrics(metric, norm):
    data = X * np.geomspace(1, 1000, 400)[:, None]
    reconstructed = reconstruct_rows(fit_selector(data[TRAIN], metric=metric), data[TEST])
    assert_rows_close(reconstructed, normalize(X[TEST], norm))
    assert_allclose(normalize(reconstructed, norm), reconstructed)


def test_inverse_transform_restores_categorical_columns():
    frame = pd.DataFrame(X).add_prefix("x")
    frame.insert(3, "soil", np.where(SHEET[:, 0] > 0, "clay", "sand"))
    reconstructed = reconstruct_rows(
        fit_selector(frame[TRAIN], categories=["soil"], n_components=4), frame[TEST]
    )
    assert list(reconstructed.columns) == list(frame.columns)
    assert list(reconstructed["soil"]) == list(frame["soil"][TEST])


def test_inverse_transform_matches_scikit_learn_pca():
    expected = reconstruct_rows(PCA(2).fit(X[TRAIN]), X[TEST])
    assert_allclose(
        reconstruct_rows(fit_selector(X[TRAIN], method="pca"), X[TEST]), expected, atol=1e-6
    )


def test_inverse_transform_rejects_invalid_input():
    with pytest.raises(lemdim.InputError, match="only distances"):
        fit_selector(cdist(X, X), metric="precomputed").inverse_transform(SHEET)
    with pytest.raises(lemdim.InputError, match="2 coordinates, and X has 3"):
        fit_selector(X).inverse_transform(X[:, :3])


def test_inverse_transform_restores_training_rows_of_format_1():
    model = lemdim.load(STORED / "format_1" / "usual.npz")
    rows = np.load(STORED / "format_1" / "rows.npz")["usual_rows"][: len(model.embedding_)]
    assert_allclose(model.inverse_transform(model.embedding_), rows, atol=1e-4)


def test_variance_explained_is_reported_with_pca_baseline():
    result = fit_selector(X[TRAIN], n_components=[1, 2, 3]).selection_
    table = result.variance_explained
    expected = PCA(3).fit(X[TRAIN]).explained_variance_ratio_.cumsum()
    assert list(table.index) == [1, 2, 3]
    assert_allclose(table["pca"], expected, atol=0.04)
    assert table["explained"][1] < 0.8 and table["explained"][2] > 0.99 > table["pca"][2]


def test_variance_explained_is_near_zero_for_noise():
    noise = np.random.default_rng(1).normal(size=(100, 200))
    assert (fit_selector(noise).selection_.variance_explained < 0.05).all(axis=None)


def test_row_errors_identify_perturbed_rows():
    data = X.copy()
    perturbed_rows = [17, 140, 333]
    data[perturbed_rows] += 0.25 * np.random.default_rng(1).normal(size=(3, 20))
    result = fit_selector(np.vstack([data, data[:1]])).selection_
    # A row that is reconstructed from a perturbed one has a large error too.
    assert set(result.row_errors.argsort()[-5:]) >= set(perturbed_rows)
    assert result.row_errors[perturbed_rows].min() > 30 * np.median(result.row_errors)
    assert result.row_errors[0] == result.row_errors[-1] < 0.1
    worst_rows = [record["row"] for record in result.record["explanation"]["worst_rows"]]
    assert set(worst_rows) >= set(perturbed_rows)
    summary_excerpt = " ".join(result.summary(verbose=True).split()).partition("errors")[2][:150]
    assert all(str(row) in summary_excerpt for row in perturbed_rows)


@pytest.fixture(scope="module")
def digits():
    images = np.random.default_rng(0).permutation(load_digits().data)
    return fit_selector(images[:1000], n_components=10, reg=0.03), images[1000:1300]


@pytest.mark.parametrize(
    "corrupt",
    [
        pytest.param(lambda X: np.random.default_rng(1).uniform(0, 16, X.shape), id="noise"),
        pytest.param(lambda X: 16 - X, id="inverted"),
        pytest.param(lambda X: X * 255 / 16, id="in larger units"),
        pytest.param(lambda X: X / 16, id="in smaller units"),
    ],
)
def test_is_far_detects_corrupted_digits(digits, corrupt):
    selector, images = digits
    assert selector.is_far(images).mean() <= 0.02
    assert selector.is_far(corrupt(images)).mean() > 0.9


def test_is_far_flags_faulty_channel_without_extrapolating():
    selector = fit_selector(X[TRAIN])
    zeroed = X[TEST] * (np.arange(20) != 4)
    assert selector.is_far(zeroed).all() and selector.is_far(X[TEST]).sum() <= 1
    shifted = X[TEST] + 0.3 * (np.arange(20) == 4)
    with pytest.warns(UserWarning, match="50 of 50 rows"):
        assert abs(selector.transform(shifted) - selector.transform(X[TEST])).mean() < 0.1


def test_dependence_detects_nonmonotonic_feature():
    long, short = SHEET.T * [[3], [1]]
    noise = np.random.default_rng(1).normal(0, 0.01, 400)
    frame = pd.DataFrame({"long": long, "short": short, "hump": np.cos(long) / 3, "idle": noise})
    result = fit_selector(frame, method="isomap").selection_
    slopes = result.drivers.abs()
    magnitudes = result.dependence
    assert slopes.idxmax().to_dict() == {"dim_1": "long", "dim_2": "short"}
    expected = np.polyfit(result.embedding[:, 0], long, 1)[0]
    assert result.drivers["dim_1"]["long"] == pytest.approx(expected, rel=0.15)
    assert magnitudes["dim_1"]["hump"] > 4 * max(
        slopes["dim_1"]["hump"], magnitudes["dim_1"]["idle"]
    )


def test_pca_explains_all_variance_at_full_rank():
    rng = np.random.default_rng(0)
    plane = 3 * rng.random((2000, 2)) @ np.linalg.qr(rng.normal(size=(12, 12)))[0][:2]
    result = lemdim.select_dimension(plane, method="pca", n_components=2, cross_check=False)
    assert result.variance_explained.loc[2, "pca"] == pytest.approx(1, abs=1e-6)
