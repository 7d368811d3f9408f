"""`compare_methods` on a Swiss roll, which no linear projection unrolls."""

import json

import numpy as np
import pytest
from sklearn.datasets import make_swiss_roll

import lemdim
from lemdim.cli import main

# Dense enough that the training folds have no short-circuit edge.
X, ANGLE = make_swiss_roll(1200, random_state=1)
GRID = {"n_neighbors": [6, 8], "reg": 1e-3}


@pytest.fixture(scope="module")
def table():
    return lemdim.compare_methods(X, ANGLE, **GRID)


def test_compare_methods_unrolls_swiss_roll_except_with_pca(table):
    assert list(table.index) == ["lle", "modified", "hessian", "ltsa", "isomap", "pca"]
    unlabeled = lemdim.compare_methods(X, **GRID)
    assert list(unlabeled.loc[["lle", "isomap", "pca"], "n_components"]) == [2, 2, 3]
    assert table["score"]["pca"] < 0.3 < 0.9 < table["score"]["isomap"]
    assert table["variance_explained"]["pca"] == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("method", ["lle", "isomap"])
def test_compare_methods_matches_select_dimension(table, method):
    expected = lemdim.select_dimension(X, ANGLE, method=method, cross_check=False, **GRID)
    assert table["n_neighbors"][method] == expected.n_neighbors
    assert table["cost"][method] == pytest.approx(expected.baseline.cost, abs=1e-4)
    if method == "lle":  # The splits are those of LLE.
        assert table["score"][method] == pytest.approx(expected.accuracy.scores["chosen"].mean)
    np.testing.assert_allclose(table.embeddings[method], expected.embedding, atol=1e-4)


def test_summary_reports_lle_loss_with_high_reg():
    table = lemdim.compare_methods(X, n_neighbors=8, reg=1, n_components=2)
    assert table.summary().startswith("Isomap outperforms LLE")


def test_command_matches_python_api_and_writes_plot(table, tmp_path, capsys):
    np.savez(tmp_path / "roll.npz", X=X, angle=ANGLE)
    options = ["-k", "6,8", "--reg", "1e-3", "--json", "--plot", str(tmp_path / "all.svg")]
    assert main(["compare-methods", str(tmp_path / "roll.npz"), "--label", "angle", *options]) == 0
    rows = json.loads(capsys.readouterr().out)["methods"]
    assert {row["method"]: row["n_components"] for row in rows} == table["n_components"].to_dict()
    assert f"PCA: d = {table['n_components']['pca']}" in (tmp_path / "all.svg").read_text("utf-8")
