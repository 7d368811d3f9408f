"""Plots of coordinate traversals, explained variance and per-sample diagnostics."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import lemdim
from lemdim import report

rng = np.random.default_rng(0)
TABLE = pd.DataFrame(rng.uniform(0, [9, 4, 2], (300, 3)), columns=["length", "width", "height"])
PEAK_POSITIONS = np.linspace(10, 26, 200)
# A Gaussian peak whose position varies over 36 columns.
SPECTRA = pd.DataFrame(np.exp(-(((np.arange(36) - PEAK_POSITIONS[:, None]) / 6) ** 2)))


@pytest.fixture(scope="module")
def table_result():
    return lemdim.select_dimension(TABLE, n_neighbors=12, reg=1e-3, n_jobs=1)


@pytest.fixture(scope="module")
def spectra_result():
    spectra = SPECTRA.set_axis(400 + 10 * np.arange(36), axis=1)
    return lemdim.select_dimension(spectra, n_neighbors=8, n_components=1, cross_check=False)


def create_axes():
    return Figure().add_subplot()


def assert_monotonic(values, min_range):
    assert len(values) == 5 and abs(np.sign(np.diff(values)).sum()) == 4
    assert np.ptp(values) > min_range


def test_plot_walk_draws_bars_for_tables(table_result):
    panels = report.plot_walk(table_result, Figure()).axes
    assert len(panels) == 3
    for ax, driver in zip(
        panels, (table_result.drivers.abs().T / TABLE.std()).idxmax(axis=1), strict=True
    ):
        index = [label.get_text() for label in ax.get_xticklabels()].index(driver)
        assert_monotonic([bars[index].get_height() for bars in ax.containers], min_range=2)


def test_plot_walk_draws_spectra_against_wavelengths(spectra_result):
    [ax] = report.plot_walk(spectra_result, Figure()).axes
    peaks = [line.get_xdata()[line.get_ydata().argmax()] for line in ax.lines]
    assert_monotonic(peaks, min_range=120)
    assert peaks[2] == 580


def test_plot_walk_draws_images_with_image_shape(spectra_result):
    panels = report.plot_walk(spectra_result, Figure(), image_shape=(4, 9)).axes
    images = np.array([ax.images[0].get_array() for ax in panels])
    assert images.shape == (5, 4, 9)
    assert_monotonic(images.reshape(5, 36).argmax(axis=1), min_range=12)
    with pytest.raises(lemdim.InputError, match="36 columns"):
        report.plot_walk(spectra_result, Figure(), image_shape=(5, 7))


def test_plot_variance_includes_pca(table_result):
    lines = {
        line.get_label(): line.get_ydata()
        for line in report.plot_variance(table_result, create_axes()).lines
    }
    assert_allclose(lines["LLE"], table_result.variance_explained["explained"].clip(0))
    assert_allclose(lines["PCA"], np.cumsum([81, 16, 4]) / 101, atol=0.04)


@pytest.mark.parametrize("color", ["width", "error", "dimension"])
def test_plot_embedding_uses_requested_coordinates_and_color(table_result, color):
    values = {
        "error": table_result.row_errors,
        "dimension": table_result.estimate.local_dimensions,
        **TABLE,
    }
    ax = report.plot_embedding(table_result, create_axes(), coordinates=[3, 1], color=color)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("Coordinate 3", "Coordinate 1")
    assert_allclose(ax.collections[0].get_offsets(), table_result.embedding[:, [2, 0]])
    assert_allclose(ax.collections[0].get_array(), values[color])


def test_plot_embedding_draws_three_coordinates_in_3d(table_result):
    assert (
        report.plot_embedding(table_result, create_axes(), coordinates=[1, 3, 2]).get_zlabel()
        == "Coordinate 2"
    )


@pytest.mark.parametrize(
    ("options", "message"), [({"coordinates": [1, 4]}, "1 to 3"), ({"color": "age"}, "'age'")]
)
def test_plot_embedding_rejects_invalid_options(table_result, options, message):
    with pytest.raises(lemdim.InputError, match=message):
        report.plot_embedding(table_result, create_axes(), **options)
