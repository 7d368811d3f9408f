"""Compare the calibrated estimate with scikit-dimension's estimators, on the same samples.

estimators.py accuracy     # squared errors on three collections of manifolds
estimators.py coverage     # how often the interval contains the true dimension
estimators.py components   # latent variables in noise, given as leading principal components
estimators.py speed        # time against DANCo, and on 100,000 rows
"""

import argparse
import itertools
import os
import platform
import resource
import time
from collections.abc import Callable, Iterator
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd
import skdim
from numpy.random import Generator
from scipy.special import softmax
from sklearn.decomposition import PCA

from lemdim import intrinsic
from lemdim.core.arrays import FloatArray
from lemdim.datasets.manifolds import MANIFOLDS, ManifoldSpec
from lemdim.intrinsic.ensemble import CONFIDENCE

RESULTS_DIRECTORY = Path(__file__).parent / "results" / "estimators"
BASELINES = ("MLE", "TwoNN", "TLE", "GRIDE", "DANCo")
# DANCo simulates every dimension up to its limit, which by default is the number of columns.
DANCO_MAX_DIMENSION = 72
# Errors are also reported up to this dimension, since one manifold of 70 dominates its collection.
MAX_MODERATE_DIMENSION = 24
# Added to the unseen manifolds, so that the number of features does not reveal the dimension.
N_EXTRA_FEATURES = 8
# The number of noisy features, and the numbers of their principal components that are passed.
N_NOISY_FEATURES = 400
COMPONENT_COUNTS = (10, 30, 50)


def sample_frames(n_rows: int, n_columns: int, n: int, rng: Generator) -> FloatArray:
    """Sample matrices with orthonormal columns uniformly; square ones are rotations."""
    q, r = np.linalg.qr(rng.standard_normal((n, n_rows, n_columns)))
    q *= np.sign(np.einsum("ijj->ij", r))[:, None, :]
    if n_rows == n_columns:
        q[:, :, 0] *= np.linalg.det(q)[:, None]
    return q


def sample_subspaces(n_rows: int, n_columns: int, n: int, rng: Generator) -> FloatArray:
    """Sample projection matrices onto uniformly random subspaces."""
    basis = sample_frames(n_rows, n_columns, n, rng)
    return basis @ basis.mT


def sample_rank_one_matrices(n_rows: int, n_columns: int, n: int, rng: Generator) -> FloatArray:
    return rng.uniform(0.2, 1, (n, n_rows, 1)) * rng.uniform(0.2, 1, (n, 1, n_columns))


def sample_covariances(size: int, n: int, rng: Generator) -> FloatArray:
    draws = rng.standard_normal((n, size, 2 * size))
    return draws @ draws.mT


def sample_hyperboloid(d: int, n: int, rng: Generator) -> FloatArray:
    x = rng.standard_normal((n, d))
    return np.column_stack([x, np.sqrt(1 + (x**2).sum(axis=1))])


def sample_norm_sphere(d: int, order: int, n: int, rng: Generator) -> FloatArray:
    x = rng.standard_normal((n, d + 1))
    return x / np.linalg.norm(x, ord=order, axis=1, keepdims=True)


def sample_trefoil(n: int, rng: Generator) -> FloatArray:
    t = rng.uniform(0, 2 * np.pi, n)
    x = np.sin(t) + 2 * np.sin(2 * t)
    y = np.cos(t) - 2 * np.cos(2 * t)
    return np.column_stack([x, y, np.sin(3 * t)])


def sample_klein_bottle(n: int, rng: Generator) -> FloatArray:
    u, v = rng.uniform(0, 2 * np.pi, (2, n))
    ring = (2 + np.cos(v)) * np.exp(1j * u)
    twist = np.sin(v) * np.exp(0.5j * u)
    return np.column_stack([ring.real, ring.imag, twist.real, twist.imag])


def sample_spectra(n_peaks: int, n: int, rng: Generator) -> FloatArray:
    """Sample curves with peaks of varying height, position and width."""
    height, shift, width = rng.uniform(0.6, 1.4, (3, n, n_peaks, 1))
    centers = 5 * np.arange(n_peaks)[:, None] + 2 * shift
    axis = np.linspace(0, 5 * n_peaks, 12 * n_peaks)
    return (height * np.exp(-(((axis - centers) / width) ** 2))).sum(axis=1)


def sample_planar_arm(n_joints: int, n: int, rng: Generator) -> FloatArray:
    """Sample the positions of the joints of a planar arm."""
    headings = rng.uniform(-1, 1, (n, n_joints)).cumsum(axis=1)
    return np.hstack([np.cos(headings).cumsum(axis=1), np.sin(headings).cumsum(axis=1)])


def sample_independent(
    d: int, distribution: str, parameters: tuple[float, ...], n: int, rng: Generator
) -> FloatArray:
    return getattr(rng, distribution)(*parameters, size=(n, d))


def sample_simplex(d: int, concentration: float, n: int, rng: Generator) -> FloatArray:
    return rng.dirichlet(np.full(d + 1, concentration), n)


def sample_logistic_normal(d: int, n: int, rng: Generator) -> FloatArray:
    return softmax(rng.standard_normal((n, d + 1)), axis=1)


# None of these generators is in calibrate.py, and the calibrated estimate was not tuned on any.
UNSEEN = {
    name: ManifoldSpec(dimension, kind, sample)
    for name, dimension, kind, sample in [
        ("trefoil knot", 1, "closed", sample_trefoil),
        ("Klein bottle", 2, "closed", sample_klein_bottle),
        ("rotations of R³", 3, "closed", partial(sample_frames, 3, 3)),
        ("lines in R⁵", 4, "closed", partial(sample_subspaces, 5, 1)),
        ("planes in R⁵", 6, "closed", partial(sample_subspaces, 5, 2)),
        ("ℓ1 sphere", 8, "closed", partial(sample_norm_sphere, 8, 1)),
        ("rotations of R⁵", 10, "closed", partial(sample_frames, 5, 5)),
        ("2-frames in R⁸", 13, "closed", partial(sample_frames, 8, 2)),
        ("ℓ4 sphere", 19, "closed", partial(sample_norm_sphere, 19, 4)),
        ("one peak", 3, "curved", partial(sample_spectra, 1)),
        ("small hyperboloid", 4, "curved", partial(sample_hyperboloid, 4)),
        ("short arm", 5, "curved", partial(sample_planar_arm, 5)),
        ("rank-one 4 × 4", 7, "curved", partial(sample_rank_one_matrices, 4, 4)),
        ("three peaks", 9, "curved", partial(sample_spectra, 3)),
        ("long arm", 12, "curved", partial(sample_planar_arm, 12)),
        ("rank-one 8 × 9", 16, "curved", partial(sample_rank_one_matrices, 8, 9)),
        ("large hyperboloid", 20, "curved", partial(sample_hyperboloid, 20)),
        ("Weibull", 2, "skewed", partial(sample_independent, 2, "weibull", (0.8,))),
        ("sparse simplex", 5, "skewed", partial(sample_simplex, 5, 0.5)),
        ("3 × 3 covariances", 6, "skewed", partial(sample_covariances, 3)),
        ("logistic normal", 11, "skewed", partial(sample_logistic_normal, 11)),
        ("5 × 5 covariances", 15, "skewed", partial(sample_covariances, 5)),
        ("Gumbel", 17, "skewed", partial(sample_independent, 17, "gumbel", ())),
        ("flat simplex", 20, "skewed", partial(sample_simplex, 20, 1)),
        ("Pareto line", 1, "heavy-tailed", partial(sample_independent, 1, "pareto", (1.5,))),
        ("Cauchy", 3, "heavy-tailed", partial(sample_independent, 3, "standard_cauchy", ())),
        ("Pareto", 7, "heavy-tailed", partial(sample_independent, 7, "pareto", (3,))),
        ("Fisher's F", 10, "heavy-tailed", partial(sample_independent, 10, "f", (5, 6))),
        ("inverse Gaussian", 14, "heavy-tailed", partial(sample_independent, 14, "wald", (1, 1))),
        ("Laplace", 18, "heavy-tailed", partial(sample_independent, 18, "laplace", ())),
    ]
}


def iter_samples(collection: str, n: int, n_seeds: int) -> Iterator[tuple[str, int, FloatArray]]:
    """Yield the name, dimension and points of each manifold of `collection`, for each seed."""
    for seed in range(n_seeds):
        if collection == "scikit-dimension":
            benchmark = skdim.datasets.BenchmarkManifolds(random_state=seed)
            for name, points in benchmark.generate(n=n).items():
                yield name, benchmark.truth.loc[name, "Intrinsic Dimension"], points
            continue
        for name, manifold in {"thesis": MANIFOLDS, "unseen": UNSEEN}[collection].items():
            rng = np.random.default_rng(seed)
            points = manifold.sample(n, rng).reshape(n, -1)
            if collection == "unseen":
                n_features = points.shape[1]
                [basis] = sample_frames(n_features + N_EXTRA_FEATURES, n_features, 1, rng)
                points = points @ basis.T
            yield name, manifold.dimension, points


@cache
def calibrate_danco(n: int) -> dict:
    noise = np.random.default_rng(0).random((n, DANCO_MAX_DIMENSION))
    return skdim.id.DANCo(random_state=0).fit(noise).calibration_data_


def estimate_with_baselines(points: FloatArray) -> dict[str, float]:
    """Return each baseline's default estimate. DANCo's simulation is cached for each n."""
    danco_options = {
        "D": min(points.shape[1], DANCO_MAX_DIMENSION),
        "calibration_data": calibrate_danco(len(points)),
    }
    estimates = {}
    for name in BASELINES:
        options = danco_options if name == "DANCo" else {}
        estimator = getattr(skdim.id, name)(**options)
        estimates[name] = float(estimator.fit(points).dimension_)
    return estimates


def write_report(name: str, *sections: str) -> None:
    RESULTS_DIRECTORY.mkdir(parents=True, exist_ok=True)
    text = "\n\n".join(sections) + "\n"
    (RESULTS_DIRECTORY / name).write_text(text, encoding="utf-8")
    print(text)


def compute_squared_errors(table: pd.DataFrame) -> dict[str, float]:
    """Return each estimator's mean squared error, and the ratio of ours to the lowest other one.

    The calibrated estimate is rounded. A baseline is rounded only if that lowers its error.
    """
    estimates = table.drop(columns="d")
    raw_errors = estimates.sub(table["d"], axis=0).pow(2).mean()
    rounded_errors = estimates.round().sub(table["d"], axis=0).pow(2).mean()
    baseline_errors = np.minimum(rounded_errors, raw_errors)[list(BASELINES)]
    error = rounded_errors["consensus"]
    return {"consensus": error, **baseline_errors, "ratio to best": error / baseline_errors.min()}


def report_accuracy() -> None:
    """Write accuracy.md, with each estimator's errors and mean estimates."""
    errors = {}
    details = []
    for collection, n, n_seeds in [
        ("thesis", 1000, 4),
        ("unseen", 1000, 3),
        ("unseen", 250, 2),
        ("scikit-dimension", 1000, 2),
    ]:
        table = pd.DataFrame(
            {"manifold": name, "d": d, "consensus": intrinsic.run_estimators(points).consensus}
            | estimate_with_baselines(points)
            for name, d, points in iter_samples(collection, n, n_seeds)
        ).set_index("manifold")
        title = f"{collection}, n = {n}, {n_seeds} seeds"
        means = table.groupby("manifold", sort=False).mean()
        details += [f"## Mean estimates: {title}", means.round(1).to_markdown()]
        errors[title] = compute_squared_errors(table)
        is_moderate = table["d"] <= MAX_MODERATE_DIMENSION
        if not is_moderate.all():
            errors[f"{title}, d ≤ {MAX_MODERATE_DIMENSION}"] = compute_squared_errors(
                table[is_moderate]
            )
    write_report(
        "accuracy.md",
        "# Mean squared error",
        "The calibrated estimate, `consensus`, is rounded. "
        "Each peer is rounded or not, whichever serves it better, "
        "and a sample on which it returns NaN is left out of its mean. "
        f"scikit-dimension {version('scikit-dimension')}.",
        pd.DataFrame(errors).T.to_markdown(floatfmt=".2f"),
        *details,
    )


def report_coverage() -> None:
    """Write coverage.md, with the interval's coverage and relative width."""
    rows = []
    for collection in ("thesis", "unseen", "scikit-dimension"):
        for n, n_seeds in [(100, 6), (300, 6), (1000, 6), (4000, 2)]:
            for _, d, points in iter_samples(collection, n, n_seeds):
                result = intrinsic.run_estimators(points)
                low, high = result.interval
                rows.append(
                    {
                        "set": collection,
                        "n": n,
                        "covered": low <= d <= high,
                        "width / d": (high - low) / d,
                        "exactly right": round(result.consensus) == d,
                    }
                )
    table = pd.DataFrame(rows)
    means = table.groupby(["set", "n"], sort=False).mean().round(2).reset_index()
    write_report(
        "coverage.md",
        f"# How often the {CONFIDENCE:.0%} interval holds the truth",
        means.to_markdown(index=False),
        f"Over all {len(table)} samples: {table['covered'].mean():.1%}.",
    )


def sample_noisy_features(kind: str, d: int, noise: float, n: int, rng: Generator) -> FloatArray:
    """Sample features of d latent variables, with noise of `noise` times the signal's size."""
    weights = rng.standard_normal((d, N_NOISY_FEATURES)) / np.sqrt(d)
    offsets = rng.uniform(-np.pi, np.pi, N_NOISY_FEATURES)
    if kind == "periodic":
        signal = np.sin(rng.uniform(-2, 2, (n, d)) @ weights + offsets)
    else:
        signal = rng.standard_normal((n, d)) @ weights
    if kind == "saturating":
        signal = np.tanh(signal + offsets / np.pi)
    return signal + noise * np.sqrt(signal.var(axis=0).mean()) * rng.standard_normal(signal.shape)


def report_components() -> None:
    """Write components.md, with the accuracy on leading principal components."""
    rng = np.random.default_rng(7)
    rows = []
    for kind, d, noise, n in itertools.product(
        ("linear", "saturating", "periodic"), (1, 2, 3, 5, 7, 10), (1, 2, 3), (400, 1500)
    ):
        features = sample_noisy_features(kind, d, noise, n, rng)
        scores = PCA(max(COMPONENT_COUNTS), svd_solver="covariance_eigh").fit_transform(features)
        for n_components in COMPONENT_COUNTS:
            result = intrinsic.run_estimators(scores[:, :n_components])
            low, high = result.interval
            is_covered = low <= d <= high
            rows.append(
                {
                    "features": kind,
                    "noise": noise,
                    "n": n,
                    "components": n_components,
                    "exactly right": round(result.consensus) == d,
                    "covered": is_covered,
                    "missed, marked as a bound": not is_covered and result.consensus_is_bound,
                    "missed, unmarked": not is_covered and not result.consensus_is_bound,
                }
            )
    factors = ["features", "components", "noise", "n"]
    table = pd.DataFrame(rows).set_index(factors)
    write_report(
        "components.md",
        "# The calibrated estimate on leading principal components",
        f"1 to 10 latent variables determine {N_NOISY_FEATURES} features. `noise` is the standard "
        "deviation of the added Gaussian noise, relative to the signal's. Each value is a "
        f"fraction of the estimates; there are {len(table)} in all.",
        *(table.groupby(factor, sort=False).mean().round(2).to_markdown() for factor in factors),
        table.mean().round(2).to_frame("all").T.to_markdown(),
    )


def measure_seconds(job: Callable[[], object]) -> float:
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def report_speed() -> None:
    """Write speed.md, with the time against DANCo's and the peak memory."""
    rng = np.random.default_rng(0)
    rows = []
    for n, n_columns in [(1000, 3), (1000, 10), (1000, 25), (4000, 25), (100_000, 25)]:
        rank = min(n_columns, 8)
        points = rng.standard_normal((n, rank)) @ rng.random((rank, n_columns))
        n_repeats = 5 if n < 5000 else 1
        run_estimators = partial(intrinsic.run_estimators, points)
        lemdim_seconds = min(measure_seconds(run_estimators) for _ in range(n_repeats))
        row = {"rows": n, "columns": n_columns, "six and consensus (s)": lemdim_seconds}
        if n == 1000:
            danco_seconds = measure_seconds(partial(skdim.id.DANCo().fit, points))
            row |= {"DANCo (s)": danco_seconds, "ratio": danco_seconds / lemdim_seconds}
        rows.append(row)
    table = pd.DataFrame(rows).round(3).astype(object).fillna("")
    peak_megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    packages = ", ".join(
        f"{name} {version(name)}" for name in ("numpy", "numba", "scikit-dimension")
    )
    write_report(
        "speed.md",
        "# Time and memory",
        table.to_markdown(index=False),
        f"Peak memory of the whole process: {peak_megabytes:.0f} MB.",
        f"Compiled kernels are warm, and batches run on one thread. {os.cpu_count()} cores, "
        f"{platform.machine()}, Python {platform.python_version()}, {packages}.",
    )


def main() -> None:
    jobs = {
        "accuracy": report_accuracy,
        "coverage": report_coverage,
        "components": report_components,
        "speed": report_speed,
    }
    parser = argparse.ArgumentParser(description="Benchmark the intrinsic-dimension estimators.")
    parser.add_argument("job", choices=jobs)
    run_job = jobs[parser.parse_args().job]
    run_job()


if __name__ == "__main__":
    main()
