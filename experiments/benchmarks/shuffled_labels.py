"""Compare the score that lemdim reports on shuffled labels with chance.

A score above chance would show that the rows which select an embedding also score it.
"""

from functools import partial
from itertools import islice

import numpy as np
import pandas as pd
from labelled import SEEDS, split_dataset
from real_data import is_regression, iter_labeled_parts
from runner import Benchmark, Case, iter_parts, run_benchmark

import lemdim

SEED = SEEDS[0]


def load_shuffled(name, data_directory):
    """Return the training samples of one split, their shuffled labels and the labels' type."""
    X, _, y, _ = split_dataset(name, data_directory, SEED)
    label_type = "target" if is_regression(name) else "classes"
    return X, np.random.default_rng(SEED).permutation(y), label_type


def iter_cases(data_directory):
    for name, part in islice(iter_labeled_parts(data_directory), None, None, 2):
        yield Case({"dataset": name, "part": part}, partial(load_shuffled, name, data_directory))


def evaluate_lemdim(X, y, label_type):
    """Yield the reported score in percent, and those of two predictors that ignore X."""
    result = lemdim.select_dimension(X, y, label_type=label_type, cross_check=False, n_jobs=1)
    row = {"method": "lemdim", "score": 100 * result.accuracy.scores["chosen"].mean}
    if label_type == "target":
        yield row | {"constant": 0}
        return
    frequencies = pd.Series(y).value_counts(normalize=True)
    yield row | {"constant": 100 * frequencies.max(), "guessing": 100 * (frequencies**2).sum()}


def build_tables(runs):
    is_target = runs.dataset.map(is_regression)
    runs_by_name = {"Classes, accuracy": runs[~is_target], "Targets, R²": runs[is_target]}
    table = pd.DataFrame(
        {
            "Data": label,
            "Reported score": f"{rows.score.mean():.1f}",
            "Constant prediction": f"{rows.constant.mean():.1f}",
            "Random guessing": "" if rows.guessing.isna().all() else f"{rows.guessing.mean():.1f}",
        }
        for name, named_runs in runs_by_name.items()
        for label, rows in iter_parts(named_runs, name)
    )
    return {"shuffled-labels": table}


BENCHMARK = Benchmark("shuffled_labels", iter_cases, {"lemdim": evaluate_lemdim}, build_tables)

if __name__ == "__main__":
    run_benchmark(BENCHMARK, __doc__)
