"""The command line that the benchmarks of the selection share.

A benchmark stores one row per case and method in a CSV file. The peers' rows do not depend on
lemdim, so `--only lemdim` keeps them.
"""

import argparse
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import joblib
import pandas as pd
from reporting import RESULTS_DIRECTORY, publish_section
from threadpoolctl import threadpool_limits


@dataclass(frozen=True)
class Case:
    """The columns that describe one input, and `load()`, which returns its arrays."""

    description: dict
    load: Callable[[], tuple]


@dataclass(frozen=True)
class Benchmark:
    """A benchmark whose rows are stored in results/selection/`name`.csv.

    `evaluators` maps "lemdim" and "peers" to a function that takes a case's arrays, and yields a
    dict for each method. `build_tables` maps all rows to a DataFrame for each marker in
    docs/benchmark.md.
    """

    name: str
    iter_cases: Callable[[Path], Iterable[Case]]
    evaluators: dict[str, Callable[..., Iterable[dict]]]
    build_tables: Callable[[pd.DataFrame], dict[str, pd.DataFrame]]

    @property
    def results_path(self):
        return RESULTS_DIRECTORY / "selection" / f"{self.name}.csv"


def evaluate_case(case, source, evaluate):
    """Return the rows of `evaluate` on one case, computed on one thread."""
    with warnings.catch_warnings(action="ignore"), threadpool_limits(1):
        return [case.description | {"source": source} | row for row in evaluate(*case.load())]


def compute_runs(cases, evaluators, n_jobs=-1):
    """Return the rows of each of `evaluators` on each of `cases`."""
    rows_by_task = joblib.Parallel(n_jobs, batch_size=1, verbose=2)(
        joblib.delayed(evaluate_case)(case, source, evaluate)
        for case in cases
        for source, evaluate in evaluators.items()
    )
    return pd.DataFrame(row for rows in rows_by_task for row in rows)


def iter_parts(runs, name):
    """Yield a label and the rows of the tuning and held-out parts together, then of each part."""
    subsets = {name: runs[runs.part.isin(["tuning", "held out"])]}
    subsets |= {f"of which {part}": runs[runs.part == part] for part in ("tuning", "held out")}
    subsets |= {part: runs[runs.part == part] for part in ("KEEL", "Simulated instruments")}
    for label, rows in subsets.items():
        if not rows.empty:
            yield f"{label} ({rows.dataset.nunique()})", rows


def format_table(table):
    """Return `table` as Markdown, with its cells as they are."""
    return table.to_markdown(index=False, disable_numparse=True)


def parse_arguments(benchmark, description):
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data_directory", type=Path, help="the data that public-data.md lists")
    parser.add_argument(
        "--only",
        choices=[*benchmark.evaluators, "tables"],
        help="recompute only these rows, or none, and keep the other stored rows",
    )
    parser.add_argument("--jobs", type=int, default=-1, help="the number of processes")
    parser.add_argument(
        "--results", type=Path, help="store the rows in this CSV file, and only print the tables"
    )
    parser.add_argument(
        "--compare",
        type=Path,
        help="add lemdim's rows from another version's CSV file, and only print the tables",
    )
    return parser.parse_args()


def run_benchmark(benchmark, description):
    """Update the stored rows as the command line asks, and print and publish the tables."""
    arguments = parse_arguments(benchmark, description)
    results_path = arguments.results or benchmark.results_path
    evaluators = {
        source: evaluate
        for source, evaluate in benchmark.evaluators.items()
        if arguments.only in (None, source)
    }
    if evaluators:
        cases = benchmark.iter_cases(arguments.data_directory)
        runs = compute_runs(cases, evaluators, arguments.jobs)
        if results_path.exists():
            stored_runs = pd.read_csv(results_path)
            runs = pd.concat([runs, stored_runs[~stored_runs.source.isin(evaluators)]])
        runs.sort_values("source", kind="stable").to_csv(
            results_path, index=False, float_format="%.5g"
        )
    if arguments.only == "peers":
        return

    runs = pd.read_csv(results_path)
    if arguments.compare:
        other_runs = pd.read_csv(arguments.compare).query("source == 'lemdim'")
        other_runs = other_runs.assign(method=other_runs.method + f" ({arguments.compare.stem})")
        runs = pd.concat([runs, other_runs], ignore_index=True)
    for marker, table in benchmark.build_tables(runs).items():
        print(format_table(table), end="\n\n")
        if not (arguments.results or arguments.compare):
            publish_section("benchmark.md", marker, format_table(table))
