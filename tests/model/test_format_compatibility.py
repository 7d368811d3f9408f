"""Results and models of earlier releases, compared with those releases' outputs."""

import json
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import lemdim
from lemdim import report
from lemdim.model.serialization import read_model, write_model

STORED = Path(__file__).parents[1] / "stored" / "format_1"
FORMAT_2 = STORED.parent / "format_2"
PLOTTED_VALUES = json.loads((STORED / "drawn.json").read_text())
MODELS = [*PLOTTED_VALUES, "groups", "distances", "pca", "sparse_cosine"]
# The last rows of each set were not fitted.
N_NEW_ROWS = 40

pytestmark = pytest.mark.filterwarnings("ignore:Out of distribution", "ignore:Imputed")


@pytest.mark.parametrize(
    ("name", "plot"), [(name, plot) for name in PLOTTED_VALUES for plot in PLOTTED_VALUES[name]]
)
def test_format_1_result_plots_same_values(name, plot):
    ax = getattr(report, plot)(json.loads((STORED / f"{name}.json").read_text()))
    if plot == "plot_heat_map":
        assert_allclose(
            ax.collections[0].get_array().filled(-1), PLOTTED_VALUES[name][plot], atol=1e-6
        )
    else:
        for line, expected in zip(ax.lines, PLOTTED_VALUES[name][plot], strict=True):
            assert_allclose(np.array(line.get_data(), float), expected, atol=1e-6)
    plt.close("all")


@pytest.mark.parametrize("name", MODELS)
def test_format_1_model_transforms_as_before(name, tmp_path):
    arrays = np.load(STORED / "rows.npz")
    rows = arrays[f"{name}_rows"]
    expected = arrays[f"{name}_placed"]
    lemdim.load(STORED / f"{name}.npz").save(tmp_path / "again.npz")
    for path in STORED / f"{name}.npz", tmp_path / "again.npz":
        actual = lemdim.load(path).transform(rows)
        assert_array_equal(actual[:-N_NEW_ROWS], expected[:-N_NEW_ROWS])
        displacements = np.linalg.norm(actual - expected, axis=1)[-N_NEW_ROWS:]
        assert np.median(displacements) < 0.25 * np.sqrt(expected.var(axis=0).sum())


def test_format_2_model_transforms_as_before():
    actual = lemdim.load(FORMAT_2 / "table.npz").transform(pd.read_csv(FORMAT_2 / "table.csv"))
    assert_allclose(actual, np.load(FORMAT_2 / "table_transformed.npy"), rtol=0, atol=1e-9)


def test_format_2_model_is_read_completely(tmp_path):
    write_model(read_model(FORMAT_2 / "table.npz"), tmp_path / "copy.npz")
    expected = dict(np.load(FORMAT_2 / "table.npz"))
    actual = dict(np.load(tmp_path / "copy.npz"))
    assert json.loads(actual.pop("about").item()) == json.loads(expected.pop("about").item())
    assert actual.keys() == expected.keys()
    for key, array in expected.items():
        assert_array_equal(actual[key], array, err_msg=key, strict=True)
