"""Property-based tests: an ordinary table loses no cell, row or column."""

import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from lemdim import InputError
from lemdim.io.delimited_readers import read_delimited
from lemdim.io.input_table import build_input_table
from lemdim.io.read_options import ReadOptions

NAMES = "price users patients count total mean dose age year time rank index paid acid sample x"
GENERATORS = {
    "measurement": lambda rng, n: rng.normal(50, 10, n).round(2),
    "price": lambda rng, n: rng.integers(0, 100, n) + 0.99,
    "count": lambda rng, n: rng.poisson(rng.choice([1, 20, 500]), n),
    "rating": lambda rng, n: rng.integers(1, 6, n),
    "cycling factor": lambda rng, n: np.arange(n) % rng.integers(2, 11) + 1,
    "blocked factor": lambda rng, n: np.arange(n) * rng.integers(2, 11) // n,
}


@st.composite
def generate_tables(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    n_rows = draw(st.integers(20, 150))
    names = draw(st.lists(st.sampled_from(NAMES.split()), min_size=2, max_size=6, unique=True))
    kinds = st.sampled_from(list(GENERATORS))
    frame = pd.DataFrame({name: GENERATORS[draw(kinds)](rng, n_rows) for name in names})
    return frame.sort_values(draw(st.sampled_from(names))) if draw(st.booleans()) else frame


def read_csv_text(text, **arguments):
    options = ReadOptions(**arguments)
    return build_input_table(read_delimited(text.encode(), options), options)


@settings(derandomize=True, max_examples=100, deadline=None)
@given(generate_tables(), st.sampled_from([",", ";", "\t"]))
def test_read_table_preserves_ordinary_table(frame, delimiter):
    table = read_csv_text(frame.to_csv(index=False, sep=delimiter))
    assert_array_equal(table.values, frame)
    assert table.feature_names == list(frame)
    assert table.split_by is None


@settings(derandomize=True, max_examples=60, deadline=None)
@given(generate_tables())
def test_read_table_without_header_preserves_table_or_names_option(frame):
    text = frame.to_csv(index=False, header=False)
    try:
        table = read_csv_text(text)
    except InputError as error:
        assert "--no-header" in str(error)
        table = read_csv_text(text, header=False)
    assert_array_equal(table.values, frame)


@settings(derandomize=True, max_examples=40, deadline=None)
@given(generate_tables(), st.sets(st.integers(0, 19), max_size=4))
def test_read_table_accounts_for_every_empty_row(frame, empty_indices):
    is_empty = np.isin(range(len(frame)), list(empty_indices))
    frame = frame.astype(float)
    frame[is_empty] = np.nan
    table = read_csv_text(frame.to_csv(index=False))
    assert_array_equal(table.values, frame[~is_empty])
    assert table.empty_rows == [index + 2 for index in sorted(empty_indices)]
