"""The command `transform`."""

import json
from pathlib import Path
from textwrap import dedent

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.datasets import dump_svmlight_file, load_iris, make_s_curve

import lemdim

X = make_s_curve(150, random_state=0)[0] * [1, 100, 1e4]
TABLE = pd.DataFrame(X, columns=list("abc")).assign(name=[f"s{i}" for i in range(150)], kind=7)
FIT_OPTIONS = "-k 10 -d 2 --reg 1e-3 --jobs 1"


@pytest.fixture(autouse=True)
def training_file(working_directory):
    TABLE.to_csv("train.csv", index=False)


@pytest.fixture
def fit_model(check_output):
    """A function that saves a model as m.npz, and returns the training embedding."""

    def fit_model(arguments):
        check_output(f"select {arguments} {FIT_OPTIONS} --save m.npz -o train.npy")
        return np.load("train.npy")

    return fit_model


@pytest.fixture
def transform_file(check_output):
    """A function that returns the coordinates of a file's rows under m.npz."""

    def transform_file(arguments):
        check_output(f"transform m.npz {arguments} -o transformed.npy")
        return np.load("transformed.npy")

    return transform_file


def test_transform_matches_columns_by_name_and_passes_through_extras(check_output, fit_model):
    expected = fit_model("train.csv --drop kind")
    new_rows = TABLE[40:43].assign(batch=2).rename(columns={"b": "B"}).iloc[:, ::-1]
    new_rows.to_csv("new.csv", index=False, sep=";")
    summary = check_output("transform m.npz new.csv --drop kind -o out.csv")
    actual = pd.read_csv("out.csv")
    assert list(actual) == ["batch", "name", "dim_1", "dim_2"]
    assert_allclose(actual[["dim_1", "dim_2"]], expected[40:43])
    assert "Transformed 3 rows" in summary
    assert_allclose(lemdim.load("m.npz").transform(TABLE), expected)


def test_transform_applies_python_model_to_single_row(transform_file):
    selector = lemdim.DimensionSelector(n_neighbors=10, n_components=2, standardise=True, n_jobs=1)
    selector.fit(TABLE[["c", "a", "b"]][1:]).save("m.npz")
    TABLE[:1].to_csv("new.csv", index=False)
    assert_allclose(transform_file("new.csv"), selector.transform(TABLE[["c", "a", "b"]][:1]))


def test_transform_reports_out_of_distribution_rows(check_output, fit_model):
    fit_model("train.csv --drop kind")
    TABLE[:5].assign(a=TABLE.a[:5].mask(TABLE.index[:5] == 2, 900)).to_csv("new.csv", index=False)
    assert "Out of distribution: 1 row, at line 4" in check_output("transform m.npz new.csv")
    assert json.loads(check_output("transform m.npz new.csv --json"))["far_rows"] == [2]
    check_output("transform m.npz new.csv -o out.csv")
    assert pd.read_csv("out.csv")["far"].astype(bool).tolist() == [False, False, True, False, False]


def test_transform_matches_unnamed_columns_by_position(run_command, fit_model, transform_file):
    labeled = np.column_stack([np.arange(150) % 3 == 1, X])
    np.savetxt("labeled.txt", labeled)
    np.savetxt("unlabeled.txt", X[:4])
    np.savetxt("wider.txt", np.column_stack([labeled, X]))
    expected = fit_model("labeled.txt --drop 1")
    assert_allclose(transform_file("labeled.txt"), expected)
    assert_allclose(transform_file("unlabeled.txt"), expected[:4])
    assert_allclose(transform_file("train.csv --drop kind"), expected)
    result = run_command("transform m.npz wider.txt")
    assert "takes 3 columns, and the file has numbers in 7" in result.stderr


def test_transform_matches_numeric_column_names(run_command, fit_model, transform_file):
    spectra = pd.DataFrame(X, columns=[400, 410, 420])
    spectra.to_csv("spectra.csv", index=False)
    expected = fit_model("spectra.csv --header")
    spectra[[420, 400, 410]][:2].to_csv("new.csv", index=False)
    assert_allclose(transform_file("new.csv"), expected[:2])
    spectra.rename(columns={420: 425})[:1].to_csv("other.csv", index=False)
    assert run_command("transform m.npz other.csv").status == 1


@pytest.mark.parametrize("zero_based", [True, False])
def test_transform_reads_libsvm_without_outer_columns(fit_model, transform_file, zero_based):
    rows = np.maximum(np.cos(X / X.std(0) @ np.random.default_rng(0).normal(size=(3, 40))) - 0.6, 0)
    indices = np.flatnonzero((rows[:, 0] == 0) & (rows[:, -1] == 0))[:3]
    for name, subset in {"train.libsvm": rows, "new.libsvm": rows[indices]}.items():
        labels = np.ones(len(subset))
        dump_svmlight_file(sparse.csr_matrix(subset), labels, name, zero_based=zero_based)
    expected = fit_model("train.libsvm")
    assert_allclose(transform_file("new.libsvm"), expected[indices])


def test_transform_accepts_distances_to_training_rows(fit_model, transform_file):
    names = TABLE["name"]
    distances = pd.DataFrame(cdist(X / X.std(0), X / X.std(0)), index=names, columns=names)
    distances.to_csv("distances.csv")
    expected = fit_model("distances.csv --metric precomputed")
    distances.iloc[5:8, ::-1].to_csv("new.csv")
    assert_allclose(transform_file("new.csv"), expected[5:8])


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("transform m.npz short.csv -o out.csv", '"b"'),
        ("transform m.npz extreme.csv -o out.csv", "line 3 is too extreme"),
        ("transform train.csv m.npz -o out.csv", "not a lemdim model"),
        ("select train.csv --save m.pkl", "must end in one of .npz"),
    ],
)
def test_failure_prints_one_line_and_writes_nothing(run_command, fit_model, command, expected):
    fit_model("train.csv --drop kind")
    TABLE.drop(columns="b").to_csv("short.csv", index=False)
    TABLE[:3].assign(a=[0, 1e308, 0]).to_csv("extreme.csv", index=False)
    result = run_command(command)
    assert result.status == 1
    assert result.stdout == ""
    assert result.stderr.count("\n") == 1
    assert expected in result.stderr
    assert not Path("out.csv").exists()


def test_transform_error_quotes_value_verbatim(run_command):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 3)), columns=list("abc"))
    lemdim.DimensionSelector().fit(frame).save("m.npz")
    frame = frame.astype(object)
    frame.iloc[30, 1] = "reg"
    frame.to_csv("new.csv", index=False)
    result = run_command("transform m.npz new.csv")
    assert result.status == 1
    assert '"reg"' in result.stderr
    assert "--reg" not in result.stderr


@pytest.mark.parametrize("data", [X, np.float32(X), load_iris().data.round() * [1, 3, 70, 900]])
def test_summary_code_reproduces_scaling(check_output, data):
    np.save("data.npy", data)
    summary = check_output(f"select data.npy --scale standard {FIT_OPTIONS} -o train.npy -v")
    namespace = {}
    exec(dedent(summary.partition("In scikit-learn\n")[2]), namespace)
    actual = namespace["model"].fit_transform(pd.DataFrame(data))
    assert_allclose(abs(actual), abs(np.load("train.npy")), atol=1e-5)


LEVEL_COLUMNS = {
    "padded": np.resize(["01", "02", "03"], 150),
    "boolean text": np.resize(["TRUE", "FALSE"], 150),
    "boolean": np.resize([True, False], 150),
    "float32": np.resize(np.float32([0.1, 0.2]), 150),
    "small float": np.resize([1e-5, 1e-7], 150),
    "date": np.resize(pd.date_range("2024-01-01", periods=3), 150),
    "zoned time": pd.to_datetime(np.arange(150) % 3, unit="h", utc=True).tz_convert("Asia/Tokyo"),
    "duration": pd.to_timedelta(np.arange(150) % 3, unit="D"),
    "categorical": pd.Categorical(np.resize([10, 20], 150)),
    "missing-like text": np.resize(["yes", "n/a", "?", "", "no"], 150),
}
# Independent shuffles keep the level combinations from forming separated clusters.
LEVEL_TABLE = TABLE[list("abc")].assign(
    **{
        name: values[np.random.default_rng(seed).permutation(150)]
        for seed, (name, values) in enumerate(LEVEL_COLUMNS.items())
    }
)


@pytest.mark.filterwarnings("ignore:Imputed")
@pytest.mark.parametrize("name", ["levels.csv", "levels.parquet"])
def test_levels_match_between_data_frame_and_file(name, fit_model, transform_file):
    LEVEL_TABLE.to_csv("levels.csv", index=False)
    LEVEL_TABLE.to_parquet("levels.parquet")
    options = {"n_neighbors": 10, "n_components": 2, "standardise": True, "n_jobs": 1}
    selector = lemdim.DimensionSelector(categories=list(LEVEL_COLUMNS), **options)
    selector.fit(LEVEL_TABLE).save("m.npz")
    assert_allclose(transform_file(name), selector.embedding_, atol=1e-9)

    embedding = fit_model(f"{name} --categories 4-13")
    for frame in (LEVEL_TABLE, pd.read_csv("levels.csv")):
        assert_allclose(lemdim.load("m.npz").transform(frame), embedding, atol=1e-9)


@pytest.mark.parametrize("header", [True, False])
def test_transform_reports_imputed_cells_and_unseen_levels(header, fit_model, check_output):
    table = TABLE[list("abc")].copy()
    table.insert(1, "soil", np.resize(["clay", "sand"], 150))
    table.to_csv("train.csv", index=False, header=header)
    fit_model("train.csv --categories 2")
    table.loc[2, "c"] = np.nan
    table.loc[4, "soil"] = "Clay"
    table.to_csv("new.csv", index=False, header=header)
    columns = ["soil", "c"] if header else ["column 2", "column 4"]
    record = json.loads(check_output("transform m.npz new.csv --json"))
    assert (record["n_filled"], record["filled_rows"]) == (2, [2, 4])
    assert sorted(record["filled_columns"]) == sorted(columns)
    assert record["unseen_levels"] == {columns[0]: ["Clay"]}
    assert f'no level "Clay" in "{columns[0]}"' in check_output("transform m.npz new.csv")
