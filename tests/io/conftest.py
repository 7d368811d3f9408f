"""Fixtures that read a table, with the fields of `ReadOptions` as keyword arguments."""

import pytest

from lemdim.io.read_options import ReadOptions
from lemdim.io.reader_dispatch import read_table


@pytest.fixture
def read_file():
    return lambda path, **options: read_table(str(path), ReadOptions(**options))


@pytest.fixture
def read_text(tmp_path, read_file):
    def write_and_read(text, **options):
        path = tmp_path / "data.csv"
        path.write_bytes(text.encode() if isinstance(text, str) else text)
        return read_file(path, **options)

    return write_and_read
