"""Tests of the detection of columns that index the rows."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from lemdim import InputError

RNG = np.random.default_rng(0)
N_ROWS = 200
X = RNG.normal(size=(N_ROWS, 4))
FRAME = pd.DataFrame(X, columns=list("abcd"))
ANGLE = np.linspace(0, 12, N_ROWS)
INDEX_COLUMNS = {
    "counter": np.arange(1, N_ROWS + 1),
    "counter from 1001": np.arange(N_ROWS) + 1001,
    "countdown": np.arange(N_ROWS, 0, -1),
    "restarting": np.tile(np.arange(50), 4),
    "restarting unevenly": np.r_[1:31, 1:121, 1:51],
    "time": 5.0 * np.arange(N_ROWS),
    "rounded time": (np.arange(N_ROWS) / 3).round(2),
    "time with dropped frames": 0.5 * np.delete(np.arange(N_ROWS + 3), [7, 90, 91]),
    "filtered counter": np.sort(RNG.choice(2 * N_ROWS, N_ROWS, replace=False)),
    "shuffled counter": RNG.permutation(N_ROWS),
}


def format_csv(*columns):
    return pd.DataFrame(np.column_stack(columns)).add_prefix("c").to_csv(index=False)


@pytest.mark.parametrize(("name", "kind"), [("q", "counter"), ("Time (s)", "rounded time")])
def test_index_column_is_reported_and_passed_through_unless_forced(read_text, name, kind):
    text = FRAME.set_axis(pd.Index(INDEX_COLUMNS[kind], name=name)).to_csv()
    table = read_text(text)
    assert_array_equal(table.values, X)
    assert_array_equal(np.array(table.passthrough_columns[0], dtype=float), INDEX_COLUMNS[kind])
    assert f'Left out column 1 ("{name}")' in table.describe()[1]
    assert_array_equal(read_text(text, keep=[name]).values, np.c_[INDEX_COLUMNS[kind], X])


@pytest.mark.parametrize("position", [1, 5])
@pytest.mark.parametrize("kind", list(INDEX_COLUMNS)[1:])
def test_possible_index_column_requires_option(read_text, kind, position):
    values = np.insert(X, position - 1, INDEX_COLUMNS[kind], axis=1)
    text = format_csv(values)
    with pytest.raises(InputError, match=f"--keep {position} or --drop {position}"):
        read_text(text)
    assert_array_equal(read_text(text, keep=[str(position)]).values, values)
    assert_array_equal(read_text(text, drop=[str(position)]).values, X)


def test_row_counter_is_detected_in_last_array_column(tmp_path, read_file):
    np.save(tmp_path / "x.npy", np.c_[X, np.arange(N_ROWS)])
    assert_array_equal(read_file(tmp_path / "x.npy").values, X)


def test_ambiguous_column_error_lists_every_column(read_text):
    trial = np.arange(N_ROWS) % 50
    with pytest.raises(InputError, match="--keep 1,2 or --drop 1,2"):
        read_text(format_csv(trial, 0.1 * np.arange(N_ROWS), X))


def test_index_detection_finds_time_in_smooth_recording(read_text):
    random_walk = FRAME.cumsum() / 10
    text = random_walk.assign(time=5.0 * np.arange(N_ROWS)).to_csv(index=False)
    assert_array_equal(read_text(text).values, random_walk)


def test_record_numbers_without_header_require_option(read_text):
    records = RNG.choice(10**8, N_ROWS, replace=False)
    with pytest.raises(InputError, match="--drop 1"):
        read_text(FRAME.set_axis(records).to_csv(header=False))


def test_subject_noun_over_counts_requires_option(read_text):
    with pytest.raises(InputError, match=r'"mouse".*--keep 5'):
        read_text(FRAME.assign(mouse=RNG.poisson(5, N_ROWS)).to_csv(index=False))


U, V = np.divmod(np.arange(N_ROWS), 20)
COORDINATES = {
    "helix": (np.cos(ANGLE), np.sin(ANGLE), ANGLE / 3),
    "long helix": (np.cos(ANGLE), np.sin(ANGLE), ANGLE * 10),
    "long helix, padded": (np.cos(ANGLE), np.sin(ANGLE), ANGLE * 10, X / 100),
    "cycling dose": (np.arange(N_ROWS) % 5 + 1, X),
    "populations": (RNG.choice(10**7, N_ROWS, replace=False), X),
    "line, padded": (ANGLE / 7, 2 * ANGLE, -ANGLE, X / 100),
    "line": (ANGLE, 2 * ANGLE, -ANGLE),
    "grid": (U, V),
    "heights on a grid": (U, V, X[:, 0]),
    "mesh": (V / 10, U / 10, np.sin(V / 10), np.cos(U / 10), U * V / 100),
    "a design's factor": (*X[:50, :2].repeat(4, axis=0).T, np.tile([2, 3, 4, 5], 50)),
    "a counter beside constants": (np.arange(N_ROWS), np.zeros((N_ROWS, 2))),
    "ranks": tuple(X.argsort(axis=0).T),
    "sorted measurements": (np.sort(X[:, 0]), X[:, 1:]),
    "ages": (RNG.integers(18, 80, N_ROWS), X),
    "large counts": tuple(RNG.integers(0, 10**7, (4, N_ROWS))),
    "sorted classes": (U // 4, X),
}


@pytest.mark.parametrize("kind", COORDINATES)
def test_index_detection_retains_coordinates(read_text, kind):
    columns = COORDINATES[kind]
    assert_array_equal(read_text(format_csv(*columns)).values, np.column_stack(columns))


@pytest.mark.parametrize(
    "columns",
    [(ANGLE, np.cos(ANGLE), np.sin(ANGLE)), (10**7 + RNG.choice(10**7, N_ROWS, replace=False), X)],
    ids=["time or a helix's axis", "record numbers or populations"],
)
def test_ambiguous_column_error_names_column_and_options(read_text, columns):
    text = format_csv(*columns)
    values = np.column_stack(columns)
    with pytest.raises(InputError, match=r'Column 1 \("c0"\).*--keep 1 or --drop 1'):
        read_text(text)
    assert_array_equal(read_text(text, keep=["1"]).values, values)
    assert_array_equal(read_text(text, drop=["1"]).values, values[:, 1:])


@pytest.mark.parametrize(
    "name", ["users", "sales to date", "index", "sample", "date of harvest yield"]
)
def test_index_detection_requires_more_than_name(read_text, name):
    frame = FRAME.assign(**{name: RNG.integers(0, 90, N_ROWS)})
    assert_array_equal(read_text(frame.to_csv(index=False)).values, frame)


def test_index_detection_finds_serial_dates_and_repeated_identifiers(read_text):
    frame = FRAME.assign(visit_date=RNG.integers(44000, 46000, N_ROWS), patient_id=U % 7)
    assert_array_equal(read_text(frame.to_csv(index=False)).values, X)


def test_keep_option_rejects_text_column(read_text):
    with pytest.raises(InputError, match=r'column 5 \("e"\): "word" is not a finite number'):
        read_text(FRAME.assign(e="word").to_csv(index=False), keep=["e"])


@pytest.mark.parametrize("n_rows", [1, 2, N_ROWS])
@pytest.mark.parametrize("names", [["b", "id", "a"], ["410", "400", "405"]])
def test_model_features_are_matched_by_name(read_text, n_rows, names):
    stored = pd.DataFrame(np.c_[X[:, 0], np.arange(N_ROWS), X[:, 1]], columns=names)[:n_rows]
    text = stored.assign(extra=1.5)[["extra", *sorted(names)]].to_csv(index=False)
    table = read_text(text, features=names)
    assert_array_equal(table.values, stored)
    assert (table.feature_names, list(table.passthrough_columns)) == (names, [0])
    with pytest.raises(InputError, match='stored features "z"'):
        read_text(text, features=[*names, "z"], header=True)


def test_model_features_without_names_are_matched_by_position(read_text):
    table = read_text("0,1,2\n", features=["column 2", "column 3"])
    assert_array_equal(table.values, [[1, 2]])
