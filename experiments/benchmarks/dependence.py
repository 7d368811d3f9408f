"""Benchmark the detection of dependent samples: false and missed detections, and the estimates.

    python experiments/benchmarks/dependence.py [DATA_DIRECTORY]

writes results/dependence.md. DATA_DIRECTORY holds the public data that public-data.md describes.
"""

import sys
import zlib
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter1d
from scipy.signal import lfilter
from sklearn.datasets import make_blobs

import lemdim
from lemdim import intrinsic
from lemdim.core.parallel import use_thread_pool
from lemdim.evaluation.label_type import RawTarget
from lemdim.evaluation.targets import encode_target

N_DRAWS = 8
FIRST_SEED = 100
# Model-labelled, from each source's description: sets with several rows for a subject or a
# position, and sets that are recorded over time, for which either result is counted as correct.
GROUPED_DATASETS = """coil20 orl_faces pie_faces jaffe_faces palmprints musk_conformations
    mayonnaise_nir microbiome_body_sites mice_protein dti_tract_profiles dti_by_subject
    emg_hand_signs mice_protein_by_mouse parkinson_telemonitoring phoneme_speakers
    wifi_apartment"""
TEMPORAL_DATASETS = """head_direction place_cells_arena place_cells_track planar_cable
    zebrafish_heartbeat air_quality_codes"""


def make_replicates(rng, n_groups, group_size, d, noise):
    X = np.repeat(rng.normal(size=(n_groups, d)), group_size, axis=0)
    return X + noise * rng.normal(size=X.shape)


def make_gaussian_blobs(rng, n_blobs, std):
    X, _ = make_blobs(1000, 10, centers=n_blobs, cluster_std=std, random_state=rng.integers(999))
    return X


def make_autoregressive_series(rng, coefficient, n_columns):
    return lfilter([1], [1, -coefficient], rng.normal(size=(1000, n_columns)), axis=0)


def make_smooth_signals(rng, n_signals, width):
    return gaussian_filter1d(rng.normal(size=(2000, n_signals)), width, axis=0)


def make_sorted_helix(rng, n_turns, pitch):
    angle = np.sort(rng.uniform(0, 2 * np.pi * n_turns, 600))
    return np.column_stack([np.cos(angle), np.sin(angle), pitch * angle])


def make_reaction_spectra(rng, noise):
    amounts = np.exp(-np.linspace(0, 10, 400)[:, None] * rng.uniform(0.1, 3, 3))
    return amounts @ rng.normal(size=(3, 50)) + noise * rng.normal(size=(400, 50))


def make_sheet(rng, n_rows, n_columns):
    coordinates = rng.uniform(-1, 1, (n_rows, 2))
    return np.sin(coordinates @ rng.normal(size=(2, n_columns)) + rng.uniform(0, 7, n_columns))


def make_log_counts(rng):
    return np.log1p(rng.poisson(np.exp(make_sheet(rng, 800, 300) + rng.normal(size=300))))


def make_random_walk(rng, n_rows, n_columns, noise=0, window=1, trend=0):
    walk = rng.normal(trend, size=(n_rows, n_columns)).cumsum(axis=0)
    return pd.DataFrame(rng.normal(walk, noise)).rolling(window).mean().dropna().to_numpy()


def make_shuffled_replicates(rng, *arguments):
    return rng.permutation(make_replicates(rng, *arguments))


def make_sorted_table(rng, n_columns, scale):
    X = rng.normal(size=(400, n_columns))
    X[:, 0] = scale * np.exp(0.4 * np.sort(X[:, 0]))
    return X


def make_parameter_grid(rng, shape, max_sum=np.inf):
    grid = np.indices(shape).reshape(len(shape), -1).T / (np.array(shape) - 1)
    grid = grid[grid.sum(axis=1) <= max_sum]
    X = np.sin(2 * grid @ rng.normal(size=(len(shape), 12)) + rng.uniform(0, 6, 12))
    return rng.normal(X, 0.01)


# Each case's dimension, its generator, and the generator's arguments after `rng`.
DEPENDENT_CASES = {
    "450 pairs": (60, make_replicates, 450, 2, 60, 0.3),
    "200 triples": (5, make_replicates, 200, 3, 5, 0.1),
    "30 subjects of 20 rows": (30, make_replicates, 30, 20, 30, 0.6),
    "40 triples, shuffled": (50, make_shuffled_replicates, 40, 3, 50, 0.15),
    "80 overlapping subjects": (10, make_replicates, 80, 5, 10, 0.6),
    "80 overlapping subjects, shuffled": (10, make_shuffled_replicates, 80, 5, 10, 0.6),
    "20 blobs, spread 2": (10, make_gaussian_blobs, 20, 2),
    "20 blobs, spread 2.5": (10, make_gaussian_blobs, 20, 2.5),
    "30 blobs, spread 3": (10, make_gaussian_blobs, 30, 3),
    "5 slow signals": (5, make_smooth_signals, 5, 40),
    "30 slow signals": (30, make_smooth_signals, 30, 15),
    "20 series, AR(0.8)": (20, make_autoregressive_series, 0.8, 20),
    "200 series, AR(0.98)": (200, make_autoregressive_series, 0.98, 200),
    "200 random walks": (200, make_autoregressive_series, 1, 200),
    "3 random walks": (3, make_random_walk, 600, 3),
    "10 random walks, 90 rows": (10, make_random_walk, 90, 10),
    "10 noisy random walks": (10, make_random_walk, 1000, 10, 2),
    "10 smoothed random walks": (10, make_random_walk, 1000, 10, 0, 20),
    "10 random walks with a trend": (10, make_random_walk, 600, 10, 0, 1, 1),
}
INDEPENDENT_CASES = {
    "3 columns, sorted by one": (3, make_sorted_table, 3, 100),
    "10 columns, sorted by one": (10, make_sorted_table, 10, 30),
    "Square grid": (2, make_parameter_grid, (25, 25)),
    "Triangular grid": (2, make_parameter_grid, (35, 35), 1),
    "Cubic grid": (3, make_parameter_grid, (8, 8, 8)),
    "Sorted helix, 5 turns": (1, make_sorted_helix, 5, 0.2),
    "Sorted helix, 20 close turns": (1, make_sorted_helix, 20, 0.1),
    "Noisy reaction": (1, make_reaction_spectra, 0.003),
    "Independent sheet, 60 rows": (2, make_sheet, 60, 30),
    "Independent sheet, 1,000 rows": (2, make_sheet, 1000, 30),
    "Logged counts of a sheet": (2, make_log_counts),
}


def detect_dependence(X, y=None):
    """Return the dependence detected in X, and the estimates with and without its correction."""
    estimate = lemdim.estimate_dimension(X)
    data = estimate._data
    dataset = data.dataset
    split_by = ""
    if y is not None:
        split_by = encode_target(RawTarget.from_values(y, None, dataset), data, 0).split_by
    uncorrected = estimate
    if estimate.relatives:
        cluster = dataset.points.take(max(dataset.group_members, key=len))
        uncorrected = intrinsic.run_estimators(cluster, n_features=dataset.n_varying_features)
    return {
        "kind": estimate.relatives["kind"] if estimate.relatives else "",
        "groups": estimate.relatives["n_families"] if estimate.relatives else "",
        "split by": split_by,
        "from all rows": uncorrected.consensus,
        "estimate": estimate.consensus,
        "low": estimate.interval[0],
        "high": estimate.interval[1],
    }


def report_simulated_cases(title, cases):
    """Return the Markdown sections on `cases`."""
    rows = {}
    for name, (d, make_data, *arguments) in cases.items():
        generators = map(np.random.default_rng, FIRST_SEED + np.arange(N_DRAWS))
        runs = pd.DataFrame(detect_dependence(make_data(rng, *arguments)) for rng in generators)
        rows[name] = {
            "d": d,
            "detected": runs.kind.ne("").sum(),
            "as drift": runs.kind.eq("drift").sum(),
            **runs[["from all rows", "estimate"]].median().round(1),
            "interval holds d": ((runs.low <= d) & (d <= runs.high)).sum(),
        }
    table = pd.DataFrame(rows).T
    return [
        f"## {title}",
        f"Dependence is detected in {table.detected.sum():.0f} of {N_DRAWS * len(cases)} draws. "
        f"The table gives counts and medians over {N_DRAWS} new draws of each case; most of the "
        "cases guided the rule. Where d is the number of columns, it also caps the estimate.",
        table.to_markdown(),
    ]


def iter_public_datasets(data_directory):
    """Yield each dataset's name, its features, and its labels or None."""
    sources = pd.read_csv(data_directory / "sources.csv", index_col="file")
    for path in sorted(data_directory.glob("*/*.npz")):
        arrays = np.load(path)
        X = pd.DataFrame(arrays["X"].astype(float))
        X = X.fillna(X.mean())
        if sources["standardise"].get(f"{path.parent.name}/{path.stem}"):
            X = X / X.std().replace(0, 1)
        yield path.stem, X.to_numpy(), None if path.parent.name == "recordings" else arrays.get("y")
        if path.stem == "coil20":
            for number, views in enumerate(np.split(X.to_numpy(), 20), start=1):
                yield f"COIL-20 object {number}", views, None


def report_public_datasets(data_directory):
    """Return the Markdown sections on the public datasets."""
    runs = pd.DataFrame(
        {"set": name, **detect_dependence(X, y)}
        for name, X, y in iter_public_datasets(data_directory)
    ).set_index("set")
    is_held_out = np.array([zlib.crc32(name.encode()) % 3 == 0 for name in runs.index])
    runs.insert(0, "part", np.where(is_held_out, "held out", "tuning"))
    table = {}
    for part, part_runs in runs.groupby("part"):
        grouped = part_runs[part_runs.index.isin(GROUPED_DATASETS.split())]
        independent = part_runs.drop([*grouped.index, *TEMPORAL_DATASETS.split()], errors="ignore")
        table[part] = {
            "independent sets": len(independent),
            "false detections": ", ".join(independent.index[independent.kind != ""]),
            "grouped sets": len(grouped),
            "missed": ", ".join(grouped.index[grouped.kind == ""]),
        }
    return [
        "## Public data",
        f"{len(runs)} sets, without `split_by`. A third, selected by a hash of the name, was held "
        "out while the thresholds were set. Missing values hold their column's mean. Whether a set "
        "is grouped is model-labelled from its source's description, and the "
        f"{len(TEMPORAL_DATASETS.split())} noisy recordings over time count as neither kind.",
        pd.DataFrame(table).T.to_markdown(),
        runs.round(1).to_markdown(),
    ]


def main():
    sections = ["# Dependent samples"]
    with use_thread_pool(1):
        sections += report_simulated_cases("Simulated dependent samples", DEPENDENT_CASES)
        sections += report_simulated_cases("Simulated independent samples", INDEPENDENT_CASES)
        if len(sys.argv) > 1:
            sections += report_public_datasets(Path(sys.argv[1]))
    report_path = Path(__file__).parent / "results" / "dependence.md"
    report_path.write_text("\n\n".join(sections) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
