"""Tests of reading delimited text."""

import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_array_equal

from lemdim import InputError
from lemdim.io.delimited_readers import read_delimited
from lemdim.io.input_table import build_input_table
from lemdim.io.read_options import ReadOptions

X = np.random.default_rng(0).normal(size=(30, 3))
FRAME = pd.DataFrame(X, columns=["a", "b", "c"])
NAMES = [f"Sample {i}" for i in range(30)]
CSV_WITH_HEADER = FRAME.to_csv(index=False)
CSV_WITHOUT_HEADER = FRAME.to_csv(index=False, header=False)
NAMED_FRAME = FRAME.set_axis(NAMES)


def format_with_savetxt(**arguments):
    text = io.StringIO()
    np.savetxt(text, X, **arguments)
    return text.getvalue()


def insert_line(text, number, line):
    lines = text.splitlines()
    return "\n".join([*lines[: number - 1], line, *lines[number - 1 :]])


WITH_NAMES = {
    "default": CSV_WITH_HEADER,
    "byte-order mark and CRLF": "\ufeff" + CSV_WITH_HEADER.replace("\n", "\r\n"),
    "blank lines": "\n" + CSV_WITH_HEADER.replace("\n", "\n \n") + ",,\n",
    "spaces around cells": CSV_WITH_HEADER.replace(",", " , "),
    "title": "Measurements, run 3\n\n" + CSV_WITH_HEADER,
    "padded title and details": "Measurements,,\nRows,30,\n" + CSV_WITH_HEADER,
    "comments": '# a, "b\n' + insert_line(CSV_WITH_HEADER, 9, "# 1.0,2.0,3.0"),
    "an open quote in a comment": insert_line(CSV_WITH_HEADER, 9, '# a,"b'),
    "units": insert_line(CSV_WITH_HEADER, 2, "kg,m,m"),
    "group names": "Left,,Right\n" + CSV_WITH_HEADER,
    "footer": CSV_WITH_HEADER + "\nSource: the 2024 survey\nEnd,,\n",
    "totals": CSV_WITH_HEADER + ",".join(map(str, X.sum(axis=0))),
    "named means": NAMED_FRAME.to_csv() + "Mean," + ",".join(map(str, X.mean(axis=0).round(2))),
    "trailing delimiters": CSV_WITH_HEADER.replace("\n", ",\n"),
    "trailing delimiters below the header": "a,b,c\n" + CSV_WITHOUT_HEADER.replace("\n", ",\n"),
    "trailing delimiter in the header": "a,b,c,\n" + CSV_WITHOUT_HEADER,
    "decimal commas": FRAME.to_csv(index=False, sep=";", decimal=","),
    "quoted decimal commas": FRAME.to_csv(index=False, decimal=","),
    "spaces and decimal commas": FRAME.to_csv(index=False, sep=" ", decimal=","),
    "all quoted": FRAME.to_csv(index=False, quoting=1),
    "tabs, with spaces in names": NAMED_FRAME.to_csv(sep="\t"),
    "aligned": FRAME.to_string(float_format=lambda x: f"{x:.17g}"),
    "pandas index": FRAME.set_axis(range(90, 0, -3)).to_csv(),
    "index saved twice": FRAME.reset_index(names="Unnamed: 0").to_csv(),
    "R's short header": NAMED_FRAME.to_csv(index_label=False, sep=" ", quoting=2),
    "identifiers": FRAME.assign(patient_id=range(900, 0, -30)).to_csv(index=False),
    "dates": FRAME.set_axis(pd.date_range("2024-01-20", periods=30)).to_csv(date_format="%d.%m.%Y"),
    "names that start with #": FRAME.set_axis([f"#{i}" for i in range(30)]).to_csv(),
    "semicolons in text": FRAME.assign(taxon="k;p;1;2").to_csv(index=False),
    "line ends in text": FRAME.assign(remark='one,\n"two"').to_csv(index=False),
    "a cell whose second line starts with #": FRAME.assign(n="one\n# two").to_csv(index=False),
    "a long cell": FRAME.assign(n=["word, " * 30_000] + ["x"] * 29).to_csv(index=False),
    "spaces around quoted cells": FRAME.assign(n="x,y").to_csv(index=False).replace(',"', ', "'),
    "a delimiter after one row": CSV_WITH_HEADER.replace("\n", ",\n", 3),
    "empty column": FRAME.assign(later=np.nan).to_csv(index=False, na_rep="NA"),
    "NumPy's header": format_with_savetxt(header="a b c"),
    "PLUMED's header": "#! FIELDS a b c\n#! SET min_a 0\n" + format_with_savetxt(),
    "quoted names that start with '# '": NAMED_FRAME.rename(lambda n: f"# {n}").to_csv(quoting=2),
    "lists between tabs": FRAME.assign(n="10234;23456;" * 20).to_csv(index=False, sep="\t"),
    "lists between commas": FRAME.assign(n=["1234;" * (9 + i) for i in range(30)]).to_csv(),
    "Orange's flags": insert_line(
        insert_line(FRAME.assign(k=[4, 9] * 15).to_csv(index=False), 2, "c,c,c,d"), 3, ",,,class"
    ),
    "a short header and a blank line": "a,b,c\n\n"
    + FRAME.set_axis(["x", "y"] * 15).to_csv(header=False),
    "typographic minus": CSV_WITH_HEADER.replace("-", "−"),
}
WITHOUT_NAMES = {
    "default": CSV_WITHOUT_HEADER,
    "NumPy": format_with_savetxt(),
    "Fortran": format_with_savetxt().replace("e", "D"),
    "title": "My data\n" + CSV_WITHOUT_HEADER,
    "pandas' header": pd.DataFrame(X).to_csv(index=False),
    "pandas' header and index": pd.DataFrame(X).to_csv(),
    "index alone": FRAME.to_csv(header=False),
    "names alone": NAMED_FRAME.to_csv(header=False),
    "aligned, with spaces in the header": "first one b c\n" + format_with_savetxt(),
    "Grace": '@ xaxis label "Time (ps)"\n@TYPE xy\n' + format_with_savetxt(),
    "numbers under a named corner": "Probe,7,2,3\n" + NAMED_FRAME.to_csv(header=False),
    "wavelengths": "400,402.5,405\n" + CSV_WITHOUT_HEADER,
    "decimal commas": FRAME.to_csv(index=False, header=False, sep=";", decimal=","),
}


@pytest.mark.parametrize("layout", WITH_NAMES)
def test_read_delimited_reads_layouts_with_names(read_text, layout):
    table = read_text(WITH_NAMES[layout])
    assert_array_equal(table.values, X)
    assert table.feature_names == ["a", "b", "c"]


@pytest.mark.parametrize("layout", WITHOUT_NAMES)
def test_read_delimited_reads_layouts_without_names(read_text, layout):
    assert_array_equal(read_text(WITHOUT_NAMES[layout]).values, X)


@settings(derandomize=True, max_examples=40, deadline=None)
@given(
    arrays(float, (3, 2), elements=st.floats(allow_nan=False, allow_infinity=False)),
    st.sampled_from([(",", "."), (";", ","), ("\t", "."), (" ", ".")]),
)
def test_read_delimited_round_trips_every_float64(values, separators):
    delimiter, decimal = separators
    text = pd.DataFrame(values, columns=["a", "b"]).to_csv(
        index=False, sep=delimiter, decimal=decimal
    )
    options = ReadOptions(decimal=decimal)
    table = build_input_table(read_delimited(text.encode(), options), options)
    assert_array_equal(table.values, values)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            insert_line(CSV_WITH_HEADER, 5, "1,oops,3"),
            r'Line 5, column 2 \("b"\): "oops".*--drop-incomplete',
        ),
        (insert_line(CSV_WITH_HEADER, 2, ",oops,3"), r'Line 2, column 2 .*"oops"'),
        (insert_line(CSV_WITH_HEADER, 32, "1,inf,3"), r'Line 32, column 2 .*"inf"'),
        (insert_line(CSV_WITH_HEADER, 7, "1,true,3"), r'Line 7, column 2 .*"true"'),
        (insert_line(CSV_WITH_HEADER, 7, "a,b,c"), r'Line 7, column 1 .*"a"'),
        (insert_line(CSV_WITH_HEADER, 4, "1,2"), r"Line 4 has 2 cells"),
        (insert_line(CSV_WITH_HEADER, 4, "1,2,3,4"), r"Line 4 has 4 cells"),
        (insert_line(CSV_WITH_HEADER, 4, "second batch"), r"Line 4 has no numbers"),
        (CSV_WITH_HEADER + "0.5,0.", r"Line 32 has 2 cells"),
        ("1.5,oops,3\n" + CSV_WITHOUT_HEADER, r'Line 1, column 2: "oops".*--header'),
        ("1.5,2,3,4\n" + CSV_WITHOUT_HEADER, r"Line 1 has 4 cells"),
    ],
)
def test_invalid_row_is_reported_or_dropped(read_text, text, message):
    with pytest.raises(InputError, match=message):
        read_text(text)
    table = read_text(text, drop_incomplete=True)
    assert_array_equal(table.values, X)
    assert any("1 incomplete row" in sentence for sentence in table.describe())


@pytest.mark.parametrize(
    ("text", "option", "options", "expected"),
    [
        ("0,1\n1,1\n1,0\n", "--no-header", {"header": False}, [[0, 1], [1, 1], [1, 0]]),
        ("0,1\n1,1\n1,0\n", "--header", {"header": True}, [[1, 1], [1, 0]]),
        ("x\n1,5\n2,25\n", "--decimal", {"decimal": ","}, [[1.5], [2.25]]),
        ('a,b\n"1,234",5\n"2,500",6\n', "--decimal", {"decimal": "."}, [[1234, 5], [2500, 6]]),
        ('a,b\n"1,234",5\n"2,500",6\n', "--decimal", {"decimal": ","}, [[1.234, 5], [2.5, 6]]),
        ("a;b\n1.234;5,5\n7;6,5\n", "--decimal", {"decimal": ","}, [[1234, 5.5], [7, 6.5]]),
        ("a,b\n$5,1\n$6,2\n", "--drop 1", {"drop": ["1"]}, [[1], [2]]),
        ("é,b\n1,2\n".encode("cp1252"), "--encoding", {"encoding": "cp1252"}, [[1, 2]]),
        ("a,b\n1,2\n".encode("utf-16"), "--encoding", {"encoding": "utf-16"}, [[1, 2]]),
    ],
)
def test_ambiguity_error_names_resolving_option(read_text, text, option, options, expected):
    with pytest.raises(InputError, match=option):
        read_text(text)
    assert_array_equal(read_text(text, **options).values, expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("a,b,c\n", "no rows"),
        ('a,b\n1,"x\n2,y\n3,z\n', "Line 2 has a quotation mark"),
    ],
)
def test_read_delimited_rejects_invalid_text(read_text, text, message):
    with pytest.raises(InputError, match=message):
        read_text(text)


@pytest.mark.parametrize("first_row", ["2019,2020,2021", "1e7,3e7,4e7"])
def test_find_header_rejects_ambiguous_numeric_row(read_text, first_row):
    text = first_row + "\n" + (5000 * FRAME).to_csv(index=False, header=False)
    with pytest.raises(InputError, match="--header or --no-header"):
        read_text(text)
    assert len(read_text(text, header=True).values) == 30
    assert len(read_text(text, header=False).values) == 31


@pytest.mark.parametrize("delimiter", [",", ";", "\t", " "])
def test_read_delimited_preserves_quoted_text(read_text, delimiter):
    labels = ['he said, "no"', 'he said,"no"', '"x" ; y', "p  q", "p\tq", "p \n# q,"] * 5
    text = FRAME.assign(k=labels).to_csv(index=False, sep=delimiter, quoting=2)
    assert read_text(text, label="k").labels.tolist() == labels


SPECTRA = pd.DataFrame(np.random.default_rng(1).random((30, 24)), NAMES, range(900, 1140, 10))


@pytest.mark.parametrize(
    "lines",
    [[",".join(["1/cm", *(f"{1e7 / nm:.1f}" for nm in SPECTRA)])], ["d" + ",c" * 24, "meta"]],
    ids=["a second axis", "types and flags"],
)
def test_find_header_skips_subheaders_below_wavelengths(read_text, lines):
    table = read_text(insert_line(SPECTRA.to_csv(index_label="nm"), 2, "\n".join(lines)))
    assert_array_equal(table.values, SPECTRA)
    assert table.feature_names[:2] == ["900", "910"]


@pytest.mark.parametrize("name", ["{}", "X{}", "{} nm"])
def test_non_spectral_column_requires_option(read_text, name):
    text = SPECTRA.rename(columns=name.format).assign(fat=X[:, 0]).to_csv(index=False)
    with pytest.raises(InputError, match=r'"fat".*--label.*--drop 25'):
        read_text(text)
    assert_array_equal(read_text(text, label="fat").values, SPECTRA)
    assert read_text(text, keep=["fat"]).feature_names[-1] == "fat"


def test_find_header_joins_levels_and_excludes_likelihoods(read_text):
    names = pd.MultiIndex.from_product([["net"], ["paw", "eye"], ["x", "y", "likelihood"]])
    tracks = SPECTRA.iloc[:, :6].set_axis(names, axis=1).reset_index(drop=True)
    table = read_text(tracks.rename_axis(columns=["scorer", "bodyparts", "coords"]).to_csv())
    assert table.feature_names == ["paw x", "paw y", "eye x", "eye y"]
    assert_array_equal(table.values, SPECTRA.iloc[:, [0, 1, 3, 4]])


def test_find_header_treats_two_wavelengths_as_ambiguous(read_text):
    with pytest.raises(InputError, match="--header"):
        read_text(FRAME[["a", "b"]].to_csv(index=False, header=["660", "940"]))


def test_read_delimited_reads_single_column(read_text):
    assert_array_equal(read_text(FRAME[["a"]].to_csv(index=False)).values, X[:, :1])


def test_read_delimited_parses_booleans(read_text):
    table = read_text(FRAME.assign(high=X[:, 0] > 0).to_csv(index=False))
    assert_array_equal(table.values, np.column_stack([X, X[:, 0] > 0]))


def test_read_delimited_compresses_to_uint8(read_text):
    assert read_text("a,b\n0,255\n3,4\n").values.dtype == np.uint8
    assert_array_equal(read_text("a,b\n0,256\n3,4\n").values, [[0, 256], [3, 4]])


@pytest.mark.parametrize("names", [NAMES, range(30), range(130, 100, -1)])
def test_read_delimited_reads_labeled_distance_matrix(read_text, names):
    distances = np.linalg.norm(X[:, None] - X, axis=2)
    text = pd.DataFrame(distances, index=names, columns=names).to_csv()
    assert_array_equal(read_text(text, distances=True).values, distances)


@pytest.mark.parametrize("label", ["Kind", "kind", "KIND", "4", "-1"])
def test_label_option_accepts_name_or_position(read_text, label):
    kinds = ["NA", "EU", "1"] * 10
    table = read_text(FRAME.assign(Kind=kinds).to_csv(index=False), label=label)
    assert_array_equal(table.values, X)
    assert table.labels.tolist() == kinds


@pytest.mark.parametrize("drop", [["A,b"], ["1-2"], ["a", "2"]])
def test_drop_option_accepts_names_positions_and_ranges(read_text, drop):
    assert_array_equal(read_text(CSV_WITH_HEADER, drop=drop).values, X[:, 2:])


@pytest.mark.parametrize("label", ["d", "0", "4"])
def test_unknown_column_error_lists_names(read_text, label):
    with pytest.raises(InputError, match='from 1 to 3 or a name: "a", "b", "c"'):
        read_text(CSV_WITH_HEADER, label=label)


def test_describe_covers_every_column(read_text):
    text = "Title\n" + NAMED_FRAME.assign(kind=[1, 2] * 15).to_csv()
    assert read_text(text, drop=["b"]).describe() == [
        "Used 30 rows and 3 columns: a, c, kind.",
        'Left out column 1: text such as "Sample 0".',
        'Left out column 3 ("b"): named in --drop.',
        "Skipped line 1: titles, units or comments.",
        'Used column 5 ("kind") as a feature. If it holds classes, give --label "kind".',
    ]


@pytest.mark.parametrize("grades", [["poor", "average"] * 15, ["poor"] * 29 + ["average"]])
def test_summary_row_detection_retains_class_named_average(read_text, grades):
    table = read_text(FRAME.assign(grade=grades).to_csv(index=False), label="grade")
    assert_array_equal(table.values, X)


@pytest.mark.parametrize(
    ("cells", "labels"),
    [
        (["1.1", "1.10"], ["1.1", "1.10"]),
        (["1", "01"], ["1", "01"]),
        (["0.50", "1e3"], [0.5, 1000]),
        (["007", "8"], [7, 8]),
        (["1", "1.0"], [1, 1]),
        (["9007199254740992", "9007199254740993"], ["9007199254740992", "9007199254740993"]),
    ],
)
def test_labels_are_converted_losslessly_and_passed_through_unchanged(read_text, cells, labels):
    table = read_text(FRAME.assign(y=cells * 15).to_csv(index=False), label="y")
    assert table.labels.tolist() == labels * 15
    assert table.passthrough_columns[3].to_pylist() == cells * 15


def test_invalid_cell_error_orders_remedies_by_data_loss(read_text):
    codes = FRAME.assign(code=["12", "7b", "30"] * 10).to_csv(index=False)
    with pytest.raises(InputError, match=r"number\. --drop 4 .*; --drop-incomplete .*10 of 30"):
        read_text(codes)
    with pytest.raises(InputError, match=r"number\. --drop-incomplete .*; --drop 2 "):
        read_text(insert_line(CSV_WITH_HEADER, 5, "1,oops,3"))


def test_describe_formats_consecutive_lines_as_ranges(read_text):
    text = "# a remark\n" * 40 + insert_line(CSV_WITH_HEADER, 9, "# another")
    assert "Skipped lines 1-40, 49: titles, units or comments." in read_text(text).describe()


def test_line_numbers_account_for_multiline_cells(read_text):
    text = FRAME.assign(remark="one\ntwo").to_csv(index=False) + "\n1,oops,3,x"
    with pytest.raises(InputError, match="Line 63, column 2"):
        read_text(text)


def test_read_delimited_rejects_late_unclosed_quote(read_text):
    rows = FRAME.assign(name="x").to_csv(index=False, header=False)
    with pytest.raises(InputError, match="Line 1202 has a quotation mark"):
        read_text("a,b,c,name\n" + rows * 40 + '1,2,3,"x\n' + rows)


def test_read_delimited_rejects_line_over_length_limit(read_text, monkeypatch):
    monkeypatch.setattr("lemdim.io.delimited_readers.MAX_LINE_LENGTH", 1000)
    with pytest.raises(InputError, match="characters in a line, and the limit is 1,000"):
        read_text("1," * 600)


def test_read_delimited_reads_cell_larger_than_block(read_text):
    rows = FRAME.assign(name="x").to_csv(index=False, header=False)
    table = read_text("a,b,c,name\n" + rows * 40 + '1,2,3,"' + "word\n" * 600_000 + '"\n' + rows)
    assert_array_equal(table.values, np.vstack([*[X] * 40, [1, 2, 3], X]))


def test_read_delimited_preserves_codes_in_wide_integer_table(read_text):
    pixels = np.random.default_rng(0).integers(0, 256, (30, 100))
    codes = pd.Index([f"{i:03}" for i in range(30)], name="image")
    table = read_text(pd.DataFrame(pixels, index=codes).add_prefix("p").to_csv())
    assert_array_equal(table.values, pixels.astype(np.uint8), strict=True)
    assert table.passthrough_columns[0].to_pylist() == list(codes)
