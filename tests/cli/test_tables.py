"""End-to-end tests of tables: from the input file to the embedding, and its inverse."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import lemdim

RNG = np.random.default_rng(0)
LATENT = RNG.uniform(-1, 1, (240, 2))
X = 2 + np.sin(LATENT @ RNG.normal(size=(2, 12)) + RNG.uniform(0, 6, 12))
TABLE = pd.DataFrame(X).add_prefix("x")
HYPERPARAMETERS = {"n_neighbors": 12, "n_components": 2, "reg": 0.003}
FIXED_GRID = "-k 12 -d 2 --reg 0.003"


@pytest.fixture(autouse=True)
def input_file(working_directory):
    TABLE.to_csv("in.csv", index=False)


@pytest.mark.parametrize(
    ("options", "d"), [("--drop kind", 2), ("--label kind --goal shape", 2), ("--label kind", 12)]
)
def test_select_headline_matches_output_and_model(check_output, options, d):
    TABLE.assign(kind=np.where(LATENT.prod(axis=1) > 0, "a", "b")).to_csv("in.csv", index=False)
    headline = check_output(f"select in.csv {options} -k 12 -o out.npy --save m.npz").splitlines()[
        0
    ]
    model = lemdim.load("m.npz")
    assert headline.startswith(f"Selected d = {d},")
    assert f"k = {model.n_neighbors_}, reg = {model.reg_:g}" in headline
    assert np.load("out.npy").shape == (240, d)
    assert_allclose(model.transform(TABLE), np.load("out.npy"))


@pytest.mark.parametrize(
    ("sentinel", "option", "n_filled"), [(0, "--missing 0", 9), (-9999, "", 9), (0, "", 0)]
)
def test_sentinel_is_imputed_in_training_and_new_rows(check_output, sentinel, option, n_filled):
    TABLE.assign(x3=TABLE.x3.mask(TABLE.index < 9, sentinel)).to_csv("sentinels.csv", index=False)
    stdout = check_output(
        f"select sentinels.csv {FIXED_GRID} {option} --json --save m.npz -o out.npy"
    )
    assert json.loads(stdout)["preparation"]["n_filled"] == n_filled
    if n_filled:
        assert_allclose(abs(np.load("out.npy")), abs(lemdim.embed(X, **HYPERPARAMETERS)), atol=0.1)
    check_output("transform m.npz sentinels.csv -o transformed.npy")
    assert_allclose(np.load("transformed.npy"), np.load("out.npy"))


def test_missing_none_retains_sentinel(check_output):
    TABLE.assign(x3=TABLE.x3.mask(TABLE.index < 9, -9999)).to_csv("sentinels.csv", index=False)
    result = json.loads(
        check_output(f"select sentinels.csv {FIXED_GRID} --missing none --scale none --json")
    )
    assert (result["preparation"]["n_filled"], result["outliers"]) == (0, list(range(9)))


def test_categories_round_trip_through_saved_model(check_output):
    table = TABLE.copy()
    table.insert(2, "soil", np.where(LATENT[:, 0] > 0, "clay", "sand"))
    table.to_csv("in.csv", index=False)
    check_output(
        f"select in.csv {FIXED_GRID} --categories soil --scale none --save m.npz -o out.npy"
    )
    embedding = np.load("out.npy")
    assert_allclose(
        embedding, lemdim.embed(table, categories=["soil"], **HYPERPARAMETERS), atol=1e-6
    )
    assert not np.allclose(embedding, lemdim.embed(X, **HYPERPARAMETERS), atol=0.1)
    table.loc[0, "soil"] = "peat"
    table.iloc[:20, ::-1].to_csv("new.csv", index=False)
    check_output("transform m.npz new.csv -o new.npy")
    assert_allclose(np.load("new.npy")[1:], embedding[1:20])
    assert np.isfinite(np.load("new.npy")[0]).all()


def test_hellinger_is_suggested_for_counts_and_embeds_square_roots(check_output):
    counts = np.random.default_rng(1).poisson(X * np.geomspace(300, 30_000, 240)[:, None])
    np.save("counts.npy", np.random.default_rng(1).permutation(counts))
    assert "--metric hellinger" in " ".join(check_output(f"select counts.npy {FIXED_GRID}").split())
    check_output(f"select counts.npy {FIXED_GRID} --metric hellinger -o out.npy")
    counts = np.load("counts.npy")
    fractions = counts / counts.sum(axis=1, keepdims=True)
    assert_allclose(
        np.load("out.npy"), lemdim.embed(np.sqrt(fractions), **HYPERPARAMETERS), atol=1e-5
    )


def test_pixels_option_uses_pixels_as_samples(check_output):
    np.save("cube.npy", X.reshape(15, 16, 12))
    check_output(f"select cube.npy --pixels {FIXED_GRID} -o out.npy")
    assert_allclose(np.load("out.npy"), lemdim.embed(X, **HYPERPARAMETERS), atol=1e-6)


def test_inverse_transform_reconstructs_named_columns(check_output):
    table = TABLE * np.geomspace(1, 1e6, 12)
    table[40:].to_csv("train.csv", index=False)
    table[:40].to_csv("new.csv", index=False)
    check_output(f"select train.csv {FIXED_GRID} --scale standard --save m.npz")
    check_output("transform m.npz new.csv -o coordinates.csv")
    check_output("transform m.npz coordinates.csv --inverse -o reconstructed.csv")
    scaled_errors = (
        pd.read_csv("reconstructed.csv")[table.columns] - table[:40]
    ).abs() / table.std()
    assert scaled_errors.median().max() < 0.05


def test_result_numbers_unnamed_column_by_file_position(check_output):
    TABLE.assign(x3=TABLE.x3.mask(TABLE.index == 9)).to_csv("in.csv", header=False)
    result = json.loads(check_output(f"select in.csv {FIXED_GRID} --json"))
    assert result["preparation"]["filled_columns"] == ["column 5"]


def test_sparse_anndata_retains_feature_names(check_output):
    data = pytest.importorskip("anndata").AnnData(sparse.csr_matrix(X))
    data.var_names = [f"gene_{index}" for index in range(12)]
    data.write_h5ad("in.h5ad")
    assert '"feature": "gene_' in check_output(f"select in.h5ad {FIXED_GRID} --json")


def test_misspelled_label_requires_option(run_command):
    TABLE.assign(kind=["clay", "sand"] * 119 + ["clay", "Sand"]).to_csv("in.csv", index=False)
    command = f"select in.csv {FIXED_GRID} --label kind"
    assert 'Line 241: the label "Sand" occurs once' in run_command(command).stderr
    assert run_command(f"{command} --label-type classes").status == 0


def test_row_errors_option_appends_column(check_output):
    TABLE.assign(x5=TABLE.x5 + 0.8 * (TABLE.index == 77)).to_csv("in.csv", index=False)
    check_output(f"select in.csv {FIXED_GRID} --row-errors -o out.csv")
    actual = pd.read_csv("out.csv")
    assert list(actual) == ["dim_1", "dim_2", "row_error"]
    assert actual["row_error"].idxmax() == 77


def test_color_option_accepts_passthrough_column(check_output):
    TABLE.assign(site=np.where(LATENT[:, 0] > 0, "north", "south")).to_csv("in.csv", index=False)
    check_output("select in.csv -k 12 -d 3 --plot-embedding e.svg --coordinates 1,3 --color site")
    svg = Path("e.svg").read_text("utf-8")
    assert all(expected in svg for expected in ["north", "south", "Coordinate 3"])
    assert "Coordinate 2" not in svg
