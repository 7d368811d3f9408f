"""Regenerate the two calibration files that ship in lemdim/intrinsic.

calibrate.py cubes       # cubes.csv, for the three graph estimators
calibrate.py consensus   # consensus.npz, for the calibrated estimate and its interval
"""

import argparse
import warnings
from functools import partial

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.spatial.distance import cdist
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import KFold
from sklearn.neural_network import MLPRegressor

from lemdim import intrinsic
from lemdim.core.arrays import BoolArray, FloatArray
from lemdim.intrinsic import calibration, ensemble, feature_extraction, graph_estimators

# Perfect squares, so that the local trees have exactly √n points; then the size in the thesis.
CUBE_SIZES = (4, 9, 16, 25, 49, 100, 196, 400, 1024, 2209, 5000)
POINTS_PER_CUBE = 30_000

N_MANIFOLDS = 42_000
# The fractions that are noisy recordings, and unions of manifolds of different dimensions.
RECORDING_FRACTION = 0.38
UNION_FRACTION = 0.07
CONSENSUS_SEED = 2013
ROW_RANGES = ((6, 150), (150, 1500), (1500, 5000))
DIMENSION_RANGES = ((0.7, 24), (3, 26), (24, 110))
MAX_COLUMNS_TO_DEFORM = 120
# The scale of the Cauchy loss, in units of ln d.
CAUCHY_SCALE = 0.07
# Manifolds with fewer samples than this get a proportionally lower weight in the fit.
FULL_WEIGHT_SAMPLES = 400
N_CLEAN_NETWORKS = 4

make_network = partial(MLPRegressor, activation="tanh", tol=0)
LEARNING_RATES = (3e-3, 2e-3, 1e-3, 5e-4, 2e-4, 5e-5)
N_EPOCHS = 200


def calibrate_cubes() -> None:
    """Tabulate the mean and variance of the graph statistics by sample size and dimension."""
    # The diameter needs the most neighbors. It is first so that the others reuse its search.
    statistics = {
        "diameter": partial(intrinsic.diameter_statistic, max_trees=graph_estimators.MAX_TREES),
        "degree": intrinsic.degree_statistic,
        "reach": intrinsic.reach_statistic,
    }
    rows = []
    for n_rows in CUBE_SIZES:
        for dimension in calibration.SIMULATED_DIMENSIONS:
            is_published = n_rows == 5000 and 2 <= dimension <= 12
            n_repeats = 100 if is_published else min(POINTS_PER_CUBE // n_rows, 200)
            results = intrinsic.calibrate(list(statistics.values()), n_rows, [dimension], n_repeats)
            row = {"n_rows": n_rows, "dimension": dimension}
            for name, result in zip(statistics, results, strict=True):
                row |= {f"{name}_mean": result.means[0], f"{name}_variance": result.variances[0]}
            rows.append(row)
    table = pd.DataFrame(rows).round(10)
    table.to_csv(calibration.CUBE_TABLE, index=False, float_format="%.5g")


def sample_log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def normalize_rows(x: FloatArray) -> FloatArray:
    return x / np.linalg.norm(x, axis=1, keepdims=True)


def standardize_points(x: FloatArray) -> FloatArray:
    """Center x, and scale it by one factor to a mean feature variance of 1."""
    return (x - x.mean(axis=0)) / np.sqrt(x.var(axis=0).mean())


def sample_factor(rng: Generator, n: int, d: int) -> FloatArray:
    """Sample n points from a random d-dimensional distribution with random parameters."""
    size = (n, d)

    def sample_sphere(offset: float = 0.0) -> FloatArray:
        return normalize_rows(rng.standard_normal((n, d + 1)) + offset * np.eye(d + 1)[0])

    def sample_student_t(n_scales: int) -> FloatArray:
        degrees_of_freedom = sample_log_uniform(rng, 1.5, 12)
        return rng.standard_normal(size) / np.sqrt(rng.chisquare(degrees_of_freedom, (n, n_scales)))

    def sample_torus() -> FloatArray:
        angles = rng.uniform(0, 2 * np.pi, size)
        return np.hstack([np.cos(angles), np.sin(angles)])

    def sample_gaussian_clusters() -> FloatArray:
        centers = rng.normal(0, sample_log_uniform(rng, 0.5, 4), (rng.integers(2, 8), d))
        return rng.choice(centers, n) + rng.standard_normal(size)

    weighted_samplers = [
        (4, lambda: rng.random(size)),
        (3, lambda: rng.standard_normal(size)),
        (1, lambda: normalize_rows(rng.standard_normal(size)) * rng.random((n, 1)) ** (1 / d)),
        (
            1,
            lambda: rng.beta(
                sample_log_uniform(rng, 0.5, 6), sample_log_uniform(rng, 0.5, 6), size
            ),
        ),
        (1.5, lambda: rng.gamma(sample_log_uniform(rng, 0.6, 4), size=size)),
        (1, lambda: rng.lognormal(0, rng.uniform(0.3, 1.2), size)),
        (1, lambda: sample_student_t(n_scales=d)),
        (1, lambda: sample_student_t(n_scales=1)),
        (1, sample_gaussian_clusters),
        (2.5, sample_sphere),
        (1, lambda: sample_sphere(offset=sample_log_uniform(rng, 0.3, 2) * np.sqrt(d))),
        (1.5, sample_torus),
    ]
    weights, samplers = zip(*weighted_samplers, strict=True)
    sample = samplers[rng.choice(len(samplers), p=np.divide(weights, sum(weights)))]
    return standardize_points(sample())


def sample_lattice(rng: Generator, n: int, d: int) -> FloatArray:
    """Sample a full grid of about n points, or n nodes of a coarse one, as with binary features."""
    side = n ** (1 / d)
    if side >= 2 and rng.random() < 0.7:
        log_stretch = rng.uniform(-0.3, 0.3, d)
        stretch = np.exp(log_stretch) if rng.random() < 0.4 else np.ones(d)
        sides = np.maximum(np.round(side * stretch / stretch.prod() ** (1 / d)), 2).astype(int)
        nodes = np.indices(sides).reshape(d, -1).T
    else:
        nodes = np.unique(rng.integers(0, int(side) + rng.integers(1, 4), (n, d)), axis=0)
    jitter = rng.normal(0, sample_log_uniform(rng, 1e-3, 0.3), nodes.shape)
    if rng.random() < 0.25:
        return standardize_points(nodes + jitter)
    return standardize_points(np.ascontiguousarray(nodes, dtype=float))


def apply_nonlinear_map(rng: Generator, x: FloatArray, d: int) -> FloatArray:
    """Apply a random smooth map that preserves the dimension d."""
    n, p = x.shape
    # Low-dimensional manifolds are sampled densely enough to resolve a higher curvature.
    frequency = sample_log_uniform(rng, 0.3, np.clip(0.15 * n ** (1 / d), 1.8, 12))
    amplitude = sample_log_uniform(rng, 0.2, 2.5)
    n_narrow = round(sample_log_uniform(rng, 1, p + 1))
    n_wide = round(sample_log_uniform(rng, 1.5, 10) * p) + 2

    def project_randomly(n_features: int) -> FloatArray:
        return x @ rng.standard_normal((p, n_features)) / np.sqrt(p)

    def apply_sinusoids(phases: FloatArray) -> FloatArray:
        return np.sin(frequency * phases + rng.uniform(0, 2 * np.pi, phases.shape[1]))

    def select_columns(n_features: int) -> FloatArray:
        return x[:, rng.permutation(np.arange(n_features) % p)]

    def wrap_into_spirals() -> FloatArray:
        column_indices = rng.permutation(p)[: rng.integers(1, p + 1)]
        angles = frequency * x[:, column_indices]
        # The radius grows, so that the turns do not meet.
        radii = 1 / frequency + rng.uniform(0.2, 1) * (x - x.min(axis=0))[:, column_indices]
        return np.hstack(
            [np.delete(x, column_indices, 1), radii * np.cos(angles), radii * np.sin(angles)]
        )

    replacements = [
        lambda: apply_sinusoids(project_randomly(n_wide)),
        lambda: apply_sinusoids(project_randomly(n_wide)),
        lambda: apply_sinusoids(select_columns(n_wide + p)),
        lambda: np.tanh(
            min(frequency, 1.5) * project_randomly(n_wide) + rng.normal(0, 0.5, n_wide)
        ),
        wrap_into_spirals,
    ]
    additions = [
        lambda: apply_sinusoids(project_randomly(n_narrow)),
        lambda: apply_sinusoids(2 * select_columns(rng.choice([n_narrow, p, 2 * p]))),
        lambda: apply_sinusoids(select_columns(2 * p)) * select_columns(2 * p),
        lambda: project_randomly(n_narrow) * project_randomly(n_narrow) / 2,
        lambda: project_randomly(n_wide) * project_randomly(n_wide) / 2,
        lambda: x * (x if rng.random() < 0.5 else select_columns(p)) / 2,
        lambda: (x**2).sum(axis=1, keepdims=True) / (2 * np.sqrt(p)),
    ]
    make_features = rng.choice(replacements + additions)
    if make_features in additions:
        return standardize_points(np.hstack([x, amplitude * make_features()]))
    return standardize_points(make_features())


def apply_linear_map(rng: Generator, x: FloatArray) -> FloatArray:
    """Scale the axes unequally, or apply a random linear map into more features."""
    p = x.shape[1]
    if rng.random() < 0.4:
        n_features = round(sample_log_uniform(rng, 1.3, 8) * p) + 1
        return standardize_points(x @ rng.standard_normal((p, n_features)))
    return standardize_points(x * sample_log_uniform(rng, 1.2, 8) ** rng.random(p))


def add_noise(rng: Generator, x: FloatArray, d: int) -> FloatArray:
    """Add noise of up to about the nearest-neighbor distance; more would add dimensions."""
    neighbor_distance = np.median(np.sort(cdist(x[:20], x), axis=1)[:, 1])
    noise_norm = neighbor_distance * sample_log_uniform(rng, 0.03, 0.7 if d > 3 else 1.5)
    n_extra_features = round(sample_log_uniform(rng, 1, 30)) - 1
    x = np.pad(x, ((0, 0), (0, n_extra_features)))
    return x + rng.normal(0, noise_norm / np.sqrt(x.shape[1]), x.shape)


def split_into_clusters(rng: Generator, x: FloatArray) -> FloatArray:
    """Translate each point to one of a few well-separated clusters."""
    centers = rng.normal(0, 30, (rng.integers(2, 5), x.shape[1]))
    return x + rng.choice(centers, len(x))


def sample_manifold(rng: Generator, n: int, d: int) -> FloatArray:
    """Sample a lattice or a product of distributions, and apply random deformations."""
    apply_bending = partial(apply_nonlinear_map, d=d)
    if rng.random() < 0.07:
        x = sample_lattice(rng, n, d)
    else:
        n_cuts = min(rng.choice([0, 0, 0, 0, 1, 1, 2]), d)
        cuts = rng.choice(d, n_cuts)
        factor_dimensions = np.diff(np.unique([0, *cuts, d]))
        factors = [sample_factor(rng, n, dimension) for dimension in factor_dimensions]
        x = np.hstack(
            [apply_bending(rng, factor) if rng.random() < 0.15 else factor for factor in factors]
        )
    deformations = [
        (0.2, apply_linear_map),
        (0.5, apply_bending),
        (0.15, apply_linear_map),
        (0.1, apply_bending),
        (0.2, partial(add_noise, d=d)),
        (0.06, split_into_clusters),
    ]
    for probability, deform in deformations:
        if rng.random() < probability and x.shape[1] <= MAX_COLUMNS_TO_DEFORM:
            x = deform(rng, x)
    return x


def simulate_sensors(rng: Generator, x: FloatArray, d: int, n_sensors: int) -> FloatArray:
    """Return the responses of `n_sensors` sensors, each a different smooth function of x."""
    n, p = x.shape
    frequency = sample_log_uniform(rng, 0.15, np.clip(0.25 * n ** (1 / d), 1, 5))
    frequencies = frequency * rng.lognormal(0, rng.uniform(0, 0.8), n_sensors)
    projected = frequencies * (x @ rng.standard_normal((p, n_sensors))) / np.sqrt(p)
    distances = frequencies * cdist(x, 1.2 * rng.choice(x, n_sensors)) / np.sqrt(p)

    def mix_bent_features() -> FloatArray:
        features = apply_nonlinear_map(rng, x, d)
        return features @ rng.standard_normal((features.shape[1], n_sensors))

    responses = [
        lambda: (
            np.sin(projected + rng.uniform(0, 2 * np.pi, n_sensors)) / frequencies ** rng.random()
        ),
        lambda: np.tanh(projected + rng.normal(0, 1, n_sensors) * frequencies),
        lambda: np.exp(-(distances**2)),
        lambda: 1 / (1 + distances**2),
        mix_bent_features,
    ]
    return standardize_points(rng.choice(responses)())


def sample_recording(rng: Generator, n: int, d: int) -> FloatArray:
    """Sample d latent variables in many features; noise may far exceed the neighbor distance."""
    if d == 1 and rng.random() < 0.45:
        angles = (np.arange(n) / n if rng.random() < 0.5 else rng.random(n)) * 2 * np.pi
        x = np.c_[np.cos(angles), np.sin(angles)] if rng.random() < 0.7 else angles[:, None]
    else:
        x = rng.random((n, d)) if rng.random() < 0.5 else sample_factor(rng, n, d)
    x = standardize_points(x * sample_log_uniform(rng, 1, 3.5) ** rng.random(x.shape[1]))
    x = simulate_sensors(rng, x, d, round(sample_log_uniform(rng, 10 + d, 350)))
    noise_level = (
        sample_log_uniform(rng, 0.005, 0.3) if rng.random() < 0.45 else rng.uniform(0.1, 0.65)
    )
    noise_profiles = [1.0, 1.0, 1.0, x.std(axis=0), rng.lognormal(0, 0.35, x.shape[1])]
    return x + noise_level * noise_profiles[rng.integers(5)] * rng.standard_normal(x.shape)


def sample_union(rng: Generator, n: int, d: int) -> FloatArray:
    """Sample adjacent manifolds of different sizes and dimensions, like the classes of a table.

    d is the dimension of only part of the samples, which trains the interval to be wide.
    """
    n_features = round(sample_log_uniform(rng, 2, 12) * d) + 3
    separation = sample_log_uniform(rng, 0.4, 3)
    n_components = round(sample_log_uniform(rng, 3, 30))
    centers = separation * rng.standard_normal((n_components, 2 * d))
    center_basis = rng.standard_normal((2 * d, n_features))
    median_dimension = d * rng.lognormal(0, 0.35)
    sizes = rng.multinomial(n, np.ones(n_components) / n_components)
    components = []
    for center, size in zip(centers, sizes, strict=True):
        dimension = max(1, round(median_dimension * rng.lognormal(0, 0.4)))
        axes = rng.standard_normal((dimension, n_features))
        axes *= np.arange(1, dimension + 1)[:, None] ** -rng.random()
        scale = rng.lognormal(0, 0.4)
        coordinates = sample_factor(rng, size + 9, dimension)[:size, :dimension]
        components.append(scale * coordinates @ axes + center @ center_basis / np.sqrt(2 * d))
    x = standardize_points(np.vstack(components))
    noise_levels = sample_log_uniform(rng, 0.01, 0.3) * rng.lognormal(0, 0.5, (n, 1))
    return x + noise_levels * rng.standard_normal(x.shape)


def simulate_manifold(seed: int) -> tuple[int, FloatArray, bool]:
    """Return the dimension and signature of a random manifold, and whether it counts as clean."""
    rng = np.random.default_rng([CONSENSUS_SEED, seed])
    uniform_draw = rng.random()
    if uniform_draw < RECORDING_FRACTION:
        n = round(sample_log_uniform(rng, 45, 3000))
        d = round(sample_log_uniform(rng, 0.8, 9))
        x = sample_recording(rng, n, d)
    elif uniform_draw < RECORDING_FRACTION + UNION_FRACTION:
        n = round(sample_log_uniform(rng, 100, 2500))
        d = round(sample_log_uniform(rng, 2, 20))
        x = sample_union(rng, n, d)
    else:
        n = round(sample_log_uniform(rng, *rng.choice(ROW_RANGES, p=(0.15, 0.73, 0.12))))
        d = round(sample_log_uniform(rng, *rng.choice(DIMENSION_RANGES, p=(0.42, 0.48, 0.1))))
        x = sample_manifold(rng, n, d)
    # Row order breaks ties, and lemdim orders rows by their distance from the centroid.
    x = x[np.argsort(np.linalg.norm(standardize_points(x), axis=1))]
    return d, intrinsic.signature(x), uniform_draw >= RECORDING_FRACTION + UNION_FRACTION


def fit_robust_network(
    features: FloatArray, targets: FloatArray, weights: FloatArray, seed: int
) -> MLPRegressor:
    """Fit a network under a Cauchy loss, by iterative reweighting.

    Some random manifolds are too curved for their sample to reveal the dimension. Under a squared
    loss they would bias the estimates of all similar manifolds upward.
    """
    network = make_network(
        hidden_layer_sizes=(64, 48), alpha=3e-3, batch_size=256, random_state=seed
    )
    network.set_params(max_iter=N_EPOCHS, n_iter_no_change=N_EPOCHS, warm_start=True)
    residuals = np.zeros_like(targets)
    for learning_rate in LEARNING_RATES:
        network.set_params(learning_rate_init=learning_rate)
        network.fit(
            features, targets, sample_weight=weights / (1 + (residuals / CAUCHY_SCALE) ** 2)
        )
        residuals = network.predict(features) - targets
    return network


def fit_error_network(features: FloatArray, errors: FloatArray) -> tuple[MLPRegressor, float]:
    """Return a network that predicts the error, and the margin that gives the interval's coverage.

    The network is fitted on the first four fifths of the rows, and the margin on the rest.
    """
    # The Poisson loss fits the logarithm of the mean error.
    network = make_network(
        loss="poisson",
        hidden_layer_sizes=(12, 12),
        solver="lbfgs",
        alpha=0.05,
        max_iter=300,
        random_state=0,
    )
    n_train = len(features) * 4 // 5
    network.fit(features[:n_train], errors[:n_train])
    error_ratios = errors[n_train:] / network.predict(features[n_train:])
    return network, np.quantile(error_ratios, ensemble.CONFIDENCE)


def fit_ensemble(dimensions: FloatArray, signatures: FloatArray, is_clean: BoolArray) -> None:
    """Fit ln d to the signatures, then the out-of-fold errors, and write consensus.npz."""
    center = signatures.mean(axis=0)
    scale = signatures.std(axis=0)
    features = ((signatures - center) / scale).astype(np.float32)
    targets = np.log(dimensions).astype(np.float32)
    # Small samples have large errors under any fit, and should not dominate it.
    sample_counts = np.exp(signatures[:, 0])
    weights = np.minimum(sample_counts / FULL_WEIGHT_SAMPLES, 1).astype(np.float32)

    dimension_networks = []
    errors = np.empty_like(targets)
    for fold, (train, test) in enumerate(KFold(5).split(features)):
        network = fit_robust_network(features[train], targets[train], weights[train], seed=fold)
        dimension_networks.append(network)
        errors[test] = np.abs(network.predict(features[test]) - targets[test])

    # Networks that are trained without noisy recordings are more precise on clean data.
    clean_features = features[is_clean, : feature_extraction.N_RAW_STATISTICS]
    clean_networks = [
        fit_robust_network(clean_features, targets[is_clean], weights[is_clean], seed)
        for seed in range(N_CLEAN_NETWORKS)
    ]
    error_network, margin = fit_error_network(features, errors)

    table = {
        "centre": center,
        "scale": scale,
        "margin": margin,
        "lowest": signatures.min(axis=0),
        "highest": signatures.max(axis=0),
    }
    ensembles = {"dimension": dimension_networks, "clean": clean_networks, "error": [error_network]}
    for name, networks in ensembles.items():
        for layer in range(3):
            table[f"{name}_weights_{layer}"] = [network.coefs_[layer] for network in networks]
            table[f"{name}_biases_{layer}"] = [[network.intercepts_[layer]] for network in networks]
    np.savez(ensemble.CONSENSUS_TABLE, **{key: np.float32(value) for key, value in table.items()})
    print(f"Median error on held-out manifolds: {np.median(errors):.1%}")


def calibrate_ensemble() -> None:
    """Simulate `N_MANIFOLDS` random manifolds, and fit the networks to them."""
    dimensions, signatures, is_clean = zip(*map(simulate_manifold, range(N_MANIFOLDS)), strict=True)
    # The fits are meant to stop after a fixed number of iterations.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        fit_ensemble(np.array(dimensions), np.array(signatures), np.array(is_clean))


def main() -> None:
    jobs = {"cubes": calibrate_cubes, "consensus": calibrate_ensemble}
    parser = argparse.ArgumentParser(description="Regenerate a calibration file.")
    parser.add_argument("job", choices=jobs)
    run_job = jobs[parser.parse_args().job]
    run_job()


if __name__ == "__main__":
    main()
