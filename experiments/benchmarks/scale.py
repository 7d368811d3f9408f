"""Measure the time and peak memory of a default selection, in Python and on the command line.

    python experiments/benchmarks/scale.py [CASE ...]

Each CASE is an index into `CASES`. Without arguments, it runs all cases and writes its table in
docs/speed.md. The generated data was not used for tuning. Unix only.
"""

import json
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.io import savemat
from sklearn.neighbors import NearestNeighbors
from speed import measure_process, publish_table

SEED = 51
N_LATENT_VARIABLES = 5
NOISE = 0.05
SPARSE_DENSITY = 0.01
# Reads the file in argv[1]. The first selection loads the libraries and kernels, and is not timed.
SELECTION_SCRIPT = """import json, sys, time
import numpy as np, scipy.io, lemdim
path = sys.argv[1]
arrays = scipy.io.loadmat(path, squeeze_me=True) if path.endswith(".mat") else np.load(path)
X, y = arrays["X"], arrays.get("y")
lemdim.select_dimension(np.random.default_rng(0).normal(size=(40, 4)), np.arange(40) % 2)
start = time.perf_counter()
result = lemdim.select_dimension(X, y)
print(json.dumps({"seconds": time.perf_counter() - start, "d": result.n_components}))"""


@dataclass(frozen=True)
class Case:
    """The size of a generated dataset, and `labels`, a key of `LABEL_GENERATORS` or "none"."""

    n_samples: int
    n_features: int
    labels: str = "none"
    is_sparse: bool = False


CASES = [
    Case(100, 10),
    Case(1000, 100),
    Case(10_000, 100),
    Case(1_000_000, 25),
    Case(1000, 20_000),
    Case(5000, 20_000, is_sparse=True),
    Case(100, 20_000, "2 classes"),
    Case(10_000, 100, "2 classes"),
    Case(1000, 20_000, "2 classes", is_sparse=True),
    Case(1000, 100, "100 classes"),
    Case(1000, 100, "target"),
    Case(100_000, 10, "target"),
]


def make_target(rng, latent):
    signal = np.sin(2 * latent[:, 0]) + latent[:, 1] * latent[:, 2]
    return signal + rng.normal(0, NOISE, len(latent))


def make_two_classes(rng, latent):
    return (make_target(rng, latent) > 0).astype(int)


def make_hundred_classes(rng, latent):
    """Return the cell of a 10 × 10 grid on two variables, with the cells in random order."""
    rows, columns = (5 * (latent[:, :2] + 1)).astype(int).T
    return rng.permutation(100)[10 * rows + columns]


LABEL_GENERATORS = {
    "target": make_target,
    "2 classes": make_two_classes,
    "100 classes": make_hundred_classes,
}


def make_dense_features(rng, latent, n_features):
    """Return noisy random sinusoids of the latent variables."""
    frequencies = rng.normal(size=(N_LATENT_VARIABLES, n_features))
    X = np.sin(latent @ frequencies + rng.uniform(0, 2 * np.pi, n_features))
    return X + rng.normal(0, NOISE, X.shape)


def make_sparse_features(rng, latent, n_features):
    """Return counts in the features whose random centers are nearest to each sample."""
    centers = rng.uniform(-1, 1, (n_features, N_LATENT_VARIABLES))
    index = NearestNeighbors(n_neighbors=round(SPARSE_DENSITY * n_features)).fit(centers)
    X = index.kneighbors_graph(latent, mode="distance")
    X.data = rng.poisson(50 * np.exp(-4 * X.data)).astype(float)
    return X


def write_input(case, directory):
    """Write the case's X, and y if it has labels, to a file in `directory`; return its path."""
    rng = np.random.default_rng(SEED)
    latent = rng.uniform(-1, 1, (case.n_samples, N_LATENT_VARIABLES))
    make_features = make_sparse_features if case.is_sparse else make_dense_features
    arrays = {"X": make_features(rng, latent, case.n_features)}
    if case.labels in LABEL_GENERATORS:
        arrays["y"] = LABEL_GENERATORS[case.labels](rng, latent)
    if case.is_sparse:
        path = directory / "data.mat"
        savemat(path, arrays, oned_as="column")
    else:
        path = directory / "data.npz"
        np.savez(path, **arrays)
    return path


def measure_case(case, directory):
    """Return the table row of one case, with each interface in its own process."""
    path = write_input(case, directory)
    python_run = measure_process("-c", SELECTION_SCRIPT, path)
    selection = json.loads(python_run.output)
    label_options = ["--label", "y"] if case.labels in LABEL_GENERATORS else []
    command_run = measure_process("-m", "lemdim", "select", path, *label_options)
    row = {
        "Rows": case.n_samples,
        "Columns": case.n_features,
        "Storage": "sparse" if case.is_sparse else "dense",
        "Labels": case.labels,
        "d": selection["d"],
        "Python (s)": selection["seconds"],
        "Python (MB)": python_run.peak_bytes // 10**6,
        "Command (s)": command_run.seconds,
        "Command (MB)": command_run.peak_bytes // 10**6,
    }
    print(row, flush=True)
    return row


def main():
    selected_cases = [CASES[int(index)] for index in sys.argv[1:]]
    with tempfile.TemporaryDirectory() as directory:
        rows = [measure_case(case, Path(directory)) for case in selected_cases or CASES]
    if not selected_cases:
        table = pd.DataFrame(rows).to_markdown(index=False, floatfmt=".1f", intfmt=",")
        publish_table("scale", table)


if __name__ == "__main__":
    main()
