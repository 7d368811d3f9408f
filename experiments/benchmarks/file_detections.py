"""Measure how often each detection of the file reader fires on generated ordinary tables.

No table has an index, a subject column, a summary row or a numeric header, so every detection is a
false positive. Usage: python experiments/benchmarks/file_detections.py [N_TABLES]
"""

import sys
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from lemdim.core.exceptions import InputError
from lemdim.io.read_options import ReadOptions
from lemdim.io.reader_dispatch import read_table

NAMES = """
    price users patients persons count total mean dose age year time step rank index score paid
    acid grid rating weight sample subjects number level population x y
"""
GENERATORS = {
    "measurement": lambda rng, n: rng.normal(50, 10 ** rng.uniform(-1, 2), n).round(3),
    "price": lambda rng, n: rng.lognormal(2, 1, n).round() + 0.99,
    "integer price": lambda rng, n: rng.lognormal(rng.uniform(5, 13), 0.5, n).astype(int),
    "count": lambda rng, n: rng.poisson(10 ** rng.uniform(-0.5, 3), n),
    "rating": lambda rng, n: rng.integers(1, rng.choice([6, 8, 11]), n),
    "flag": lambda rng, n: rng.integers(0, 2, n),
    "age": lambda rng, n: rng.integers(18, 90, n),
    "cycling factor": lambda rng, n: np.arange(n) % rng.integers(2, 11) + 1,
    "blocked factor": lambda rng, n: np.arange(n) * rng.integers(2, 11) // n,
}
DETECTIONS = {
    "row index": "Unnamed index column",
    "a counter": "Row counter",
    "identifiers": "Identifier column",
    "time in constant steps": "Time column",
    "dates": "Numeric dates",
    "an index": "Possible index (stops)",
    "spectra": "Column beside spectra (stops)",
    "split_by": "Subject column",
    "summarizes": "Summary row",
    "titles": "Title, units or footer",
    "as column names": "Numeric header",
    "--no-header.": "Possible numeric header (stops)",
    "triangular": "Triangular matrix",
    "--transpose": "Samples in columns (hint)",
}


def make_table(rng: np.random.Generator) -> pd.DataFrame:
    """Return 20 to 1,000 rows of 3 to 12 random columns. A third of the tables are sorted."""
    n_rows = int(np.exp(rng.uniform(np.log(20), np.log(1000))))
    names = rng.choice(NAMES.split(), rng.integers(3, 13), replace=False)
    table = pd.DataFrame(
        {name: GENERATORS[rng.choice(list(GENERATORS))](rng, n_rows) for name in names}
    )
    return table.sort_values(rng.choice(names)) if rng.random() < 1 / 3 else table


def list_detections(path: Path, expected: pd.DataFrame) -> list[str]:
    """Return the detections that fire on the file at `path`, which holds `expected`."""
    try:
        table = read_table(str(path), ReadOptions())
    except InputError as error:
        return [name for key, name in DETECTIONS.items() if key in str(error)] or [str(error)]
    record = table.to_dict()
    evidence = [column["reason"] for column in record["columns_left_out"]] + table.notes
    if record["split_by"]:
        evidence.append("split_by")
    detections = [name for key, name in DETECTIONS.items() if key in " ".join(evidence)]
    return detections or ([] if np.array_equal(table.values, expected) else ["Silent change"])


def main(n_tables: int) -> None:
    """Print the counts as a Markdown table. Every second file has no header."""
    rng = np.random.default_rng(0)
    counts = Counter(dict.fromkeys([*DETECTIONS.values(), "Silent change"], 0))
    with TemporaryDirectory() as directory:
        path = Path(directory, "table.csv")
        for index in range(n_tables):
            table = make_table(rng)
            table.to_csv(path, index=False, header=index % 2 == 0)
            counts.update(list_detections(path, table))
    print(f"| Detection | False positives in {n_tables:,} tables |\n|---|---|")
    for name, count in counts.items():
        print(f"| {name} | {count} ({count / n_tables:.1%}) |")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 2000)
