"""Count how often lemdim and its peers select exactly the known dimension of a dataset."""

from functools import partial

import instruments
import numpy as np
import pandas as pd
import rivals
import shapes
from real_data import iter_recordings
from runner import Benchmark, Case, run_benchmark

import lemdim

# This seed was not used for tuning.
SEED = 100
N_SAMPLES = 800
N_HIGH_DIMENSIONAL_SAMPLES = 1500
# These manifolds are reported separately, and are also sampled more densely.
STANDARD_MANIFOLDS = {
    "Swiss roll": "Swiss roll",
    "S-curve": "S-curve",
    "sphere": "2-sphere and 3-sphere",
    "3-sphere": "2-sphere and 3-sphere",
}
N_DENSE_SAMPLES = 3000
SHAPE = "lemdim, shape"


def load_features(make_data, *arguments):
    return (make_data(*arguments),)


def make_case(kind, name, form, n_samples, held_out, expected, load):
    """Return a case for which each of the ascending dimensions in `expected` is correct."""
    description = {"kind": kind, "dataset": name, "form": form, "n": n_samples}
    description |= {"held_out": held_out, "min_expected": expected[0], "max_expected": expected[-1]}
    return Case(description, load)


def iter_simulated_cases():
    for name, manifold in shapes.MANIFOLDS.items():
        sizes = (N_SAMPLES, N_DENSE_SAMPLES) if name in STANDARD_MANIFOLDS else (N_SAMPLES,)
        expected = [manifold.target_dimension]
        for form in shapes.FORMS:
            for n in sizes:
                load = partial(load_features, shapes.make_shape, name, form, n, SEED)
                yield make_case("manifold", name, form, n, name in shapes.HELD_OUT, expected, load)
    for index, (name, instrument) in enumerate(instruments.INSTRUMENTS.items()):
        held_out = name in instruments.HELD_OUT
        expected = [instrument.target_dimension]
        for noise in instruments.NOISE_LEVELS:
            for n in (N_SAMPLES, 60 + 20 * (index % 3)):
                load = partial(load_features, instruments.make_recording, name, noise, n, SEED)
                form = f"{noise:.0%} noise"
                yield make_case("instrument", name, form, n, held_out, expected, load)
    for name, manifold in shapes.HIGH_DIMENSIONAL.items():
        n = N_HIGH_DIMENSIONAL_SAMPLES
        load = partial(load_features, shapes.make_high_dimensional, name, n, SEED)
        yield make_case("high", name, "", n, False, [manifold.target_dimension], load)


def iter_cases(data_directory):
    yield from iter_simulated_cases()
    for recording in iter_recordings(data_directory):
        kind = "COIL-20" if recording.is_coil else "recording"
        load = partial(load_features, np.asarray, recording.X)
        expected = recording.target_dimensions
        n_samples = len(recording.X)
        yield make_case(kind, recording.name, "", n_samples, recording.held_out, expected, load)


def evaluate_lemdim(X):
    """Yield the default's d, with its `sharp` and `reasonable_range`, and the shape's d."""
    result = lemdim.select_dimension(X, n_jobs=1)
    low, high = result.reasonable_range
    stability = {"sharp": int(result.sharp), "low": low, "high": high}
    yield {"method": "lemdim", "d": result.n_components} | stability
    yield {"method": SHAPE, "d": result.answers["shape"].n_components}


def evaluate_peers(X):
    """Yield the d of each variant of each peer, whose method is "peer: variant"."""
    # The peers use only the leading rows, which must not be one end of a recording.
    X = np.random.default_rng(SEED).permutation(X)
    for k in rivals.ISOMAP_NEIGHBORS:
        yield {"method": f"Isomap: k = {k}", "d": rivals.fit_isomap(X[: rivals.MAX_SAMPLES], k)[1]}
    for method, d in rivals.estimate_at_all_scales(X).items():
        yield {"method": method, "d": d}
    yield {"method": "d = 2", "d": 2}


def iter_subsets(runs):
    """Yield the label and the rows of each subset that the tables report."""
    is_manifold = runs.kind == "manifold"
    is_instrument = (runs.kind == "instrument") & (runs.n == N_SAMPLES)
    is_recording = runs.kind == "recording"
    standard_names = runs.dataset.map(STANDARD_MANIFOLDS)
    masks = [
        ("Simulated manifolds", is_manifold),
        ("of which tuning", is_manifold & ~runs.held_out),
        ("of which held out", is_manifold & runs.held_out),
        ("of which open", is_manifold & ~runs.dataset.isin(shapes.CLOSED)),
        *(
            (f"of which {name}", standard_names == name)
            for name in standard_names.dropna().unique()
        ),
        ("Manifolds of 7 to 22 dimensions", runs.kind == "high"),
        ("Simulated instruments", is_instrument),
        ("of which tuning", is_instrument & ~runs.held_out),
        ("of which held out", is_instrument & runs.held_out),
        ("Instruments, 60 to 100 rows", (runs.kind == "instrument") & ~is_instrument),
        ("Recordings", is_recording),
        ("of which tuning", is_recording & ~runs.held_out),
        ("of which held out", is_recording & runs.held_out),
        ("COIL-20 objects, tuning", runs.kind == "COIL-20"),
    ]
    for label, mask in masks:
        rows = runs[mask]
        if not rows.empty:
            yield f"{label} ({(rows.method == SHAPE).sum()})", rows


def count_stable_selections(runs):
    """Count the default's ranges that contain a correct d, and its sharp selections."""
    runs = runs[runs.method == "lemdim"]
    is_in_range = (runs.low <= runs.max_expected) & (runs.min_expected <= runs.high)
    sharp_runs = runs[runs.sharp == 1]
    return {
        "Known d in `reasonable_range`": is_in_range.sum(),
        "`sharp`": len(sharp_runs),
        "`sharp` and exact": sharp_runs.is_exact.sum(),
    }


def build_tables(runs):
    runs = runs.assign(is_exact=runs.d.between(runs.min_expected, runs.max_expected))
    exact_rows = []
    stability_rows = []
    for label, rows in iter_subsets(runs):
        counts = rows.groupby("method", sort=False).is_exact.sum()
        exact_rows.append({"Data": label, **rivals.select_best_variants(counts)})
        stability_rows.append({"Data": label} | count_stable_selections(rows))
    return {"exact-dimension": pd.DataFrame(exact_rows), "stability": pd.DataFrame(stability_rows)}


BENCHMARK = Benchmark(
    "known_shapes", iter_cases, {"lemdim": evaluate_lemdim, "peers": evaluate_peers}, build_tables
)

if __name__ == "__main__":
    run_benchmark(BENCHMARK, __doc__)
