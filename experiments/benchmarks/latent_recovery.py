"""Count the datasets whose every latent variable can be predicted from a method's embedding."""

from functools import partial

import instruments
import numpy as np
import pandas as pd
import peers
import rivals
from real_data import assign_parts, list_dataset_names, load_arrays, read_target_dimensions
from runner import Benchmark, Case, iter_parts, run_benchmark
from scipy.spatial.distance import cdist
from sklearn.decomposition import PCA
from sklearn.neighbors import kneighbors_graph
from sklearn.preprocessing import scale

import lemdim

SEED = 100
N_INSTRUMENT_SAMPLES = 800
CONSTANT_DIMENSIONS = (4, 6)
# A variable is retained if the embedding gives this fraction of the R² that X gives.
MIN_RECOVERY = 0.8
# A variable is ignored unless X predicts it with a higher R² than this.
MIN_REFERENCE_R2 = 0.5
# X predicts a variable from its principal components, or from each sample's nearest neighbors.
REFERENCE_DIMENSIONS = (4, 8, 16, 32)
REFERENCE_NEIGHBORS = 5
# Principal components below this fraction of the largest variance are rounding errors.
MIN_VARIANCE_RATIO = 1e-12
MAX_SPLINE_CENTERS = 100
# The ridge penalty, on basis functions of unit norm.
SPLINE_PENALTY = 1e-5
# These bound the influence of an isolated sample. The error is in standard deviations.
MAX_LEVERAGE = 0.98
MAX_ERROR = 3


def score_spline(Y, variables):
    """Return the leave-one-out R² of a cubic radial spline from Y to each standardized variable."""
    n_samples = len(Y)
    points = scale(Y) / np.sqrt(Y.shape[1])
    n_centers = min(MAX_SPLINE_CENTERS, n_samples // 3)
    centers = np.random.default_rng(0).permutation(points)[:n_centers]
    basis = scale(np.hstack([points, cdist(points, centers) ** 3])) / np.sqrt(n_samples)
    # Ridge regression shrinks each left singular vector, and the intercept adds 1/n of leverage.
    vectors, singular_values, _ = np.linalg.svd(basis, full_matrices=False)
    shrinkage = singular_values**2 / (singular_values**2 + SPLINE_PENALTY)
    predictions = (vectors * shrinkage) @ (vectors.T @ variables)
    leverages = (vectors**2 @ shrinkage + 1 / n_samples).clip(max=MAX_LEVERAGE)
    errors = (variables - predictions) / (1 - leverages[:, np.newaxis])
    return 1 - np.mean(errors.clip(-MAX_ERROR, MAX_ERROR) ** 2, axis=0)


def score_features(X, variables):
    """Return the highest leave-one-out R² that X gives for each standardized variable."""
    pca = PCA(min(REFERENCE_DIMENSIONS[-1], *X.shape), svd_solver="full")
    components = pca.fit_transform(X)
    variances = pca.explained_variance_
    components = components[:, variances > MIN_VARIANCE_RATIO * variances[0]]
    scores = [score_spline(components[:, :d], variables) for d in REFERENCE_DIMENSIONS]
    predictions = kneighbors_graph(X, REFERENCE_NEIGHBORS) @ variables / REFERENCE_NEIGHBORS
    scores.append(1 - np.mean((variables - predictions) ** 2, axis=0))
    return np.max(scores, axis=0)


class RecoveryScorer:
    """Scores embeddings of X on those `latent` variables that X determines."""

    def __init__(self, X, latent):
        variables = np.reshape(latent, (len(X), -1)).astype(float)
        variables = scale(variables[:, np.isfinite(variables).all(axis=0)])
        reference_scores = score_features(X, variables)
        is_determined = reference_scores > MIN_REFERENCE_R2
        self.variables = variables[:, is_determined]
        self.reference_scores = reference_scores[is_determined]

    def score_embedding(self, method, Y):
        """Return a row with the lowest ratio of a variable's R² from Y to its R² from X."""
        ratios = score_spline(Y, self.variables) / self.reference_scores
        return {"method": method, "d": Y.shape[1], "recovery": ratios.min()}


def load_recording(name, data_directory):
    arrays = load_arrays(name, data_directory)
    return arrays["X"], arrays["latent"]


def iter_recording_cases(data_directory):
    """Yield a case for each recording that has latent variables."""
    names = list_dataset_names(data_directory, "recordings")
    names = [name for name in names if "latent" in load_arrays(name, data_directory)]
    for name, part in assign_parts(names):
        expected = max(read_target_dimensions(name, data_directory))
        description = {"dataset": name, "part": part, "expected": expected}
        yield Case(description, partial(load_recording, name, data_directory))


def iter_cases(data_directory):
    yield from iter_recording_cases(data_directory)
    for index, (name, instrument) in enumerate(instruments.INSTRUMENTS.items()):
        noise = instruments.NOISE_LEVELS[index % len(instruments.NOISE_LEVELS)]
        expected = instrument.target_dimension
        yield Case(
            {"dataset": name, "part": "Simulated instruments", "expected": expected},
            partial(instruments.simulate_recording, name, noise, N_INSTRUMENT_SAMPLES, SEED),
        )


def evaluate_lemdim(X, latent):
    """Yield the recovery of both answers, and of lemdim's k and reg at each constant d."""
    scorer = RecoveryScorer(X, latent)
    select = partial(lemdim.select_dimension, X, cross_check=False, n_jobs=1)
    result = select()
    yield scorer.score_embedding("lemdim", result.embedding)
    shape_result = select(**result.answers["shape"]._asdict())
    yield scorer.score_embedding("lemdim, shape", shape_result.embedding)
    for d in CONSTANT_DIMENSIONS:
        yield scorer.score_embedding(f"d = {d}", select(n_components=d).embedding)


def evaluate_peers(X, latent):
    """Yield the recovery of each other method, at its own selection of d."""
    # Isomap is scored on the leading rows, which must not be one end of a recording.
    order = np.random.default_rng(SEED).permutation(len(X))
    scorer = RecoveryScorer(X, latent)
    Y, d = rivals.fit_isomap(X[order], n_neighbors=8)
    yield scorer.score_embedding("Isomap", Y[np.argsort(order), :d])
    lle = peers.make_lle(12, rivals.estimate_levina_bickel(X), solver="dense")
    yield scorer.score_embedding("Levina–Bickel, LLE", lle.fit_transform(X))
    yield scorer.score_embedding("PCA, 95%", PCA(0.95, svd_solver="full").fit_transform(X))


def format_retention(rows):
    """Return the number of retained datasets, and the mean excess of d."""
    excess = (rows.d - rows.expected).clip(lower=0)
    return f"{(rows.recovery >= MIN_RECOVERY).sum()} ({excess.mean():.1f})"


def build_tables(runs):
    retention = pd.DataFrame(
        {"Data": label}
        | {method: format_retention(rows) for method, rows in part.groupby("method", sort=False)}
        for label, part in iter_parts(runs, "Recordings")
    )
    failed_runs = runs[(runs.method == "lemdim") & (runs.recovery < MIN_RECOVERY)]
    failures = pd.DataFrame(
        {
            "Dataset": failed_runs.dataset.str.removeprefix("recordings/").map("`{}`".format),
            "Part": failed_runs.part,
            "Known d": failed_runs.expected,
            "Selected d": failed_runs.d,
            "Lowest ratio of R²": failed_runs.recovery.map("{:.2f}".format),
        }
    )
    return {"latent-recovery": retention, "latent-failures": failures}


BENCHMARK = Benchmark(
    "latent_recovery",
    iter_cases,
    {"lemdim": evaluate_lemdim, "peers": evaluate_peers},
    build_tables,
)

if __name__ == "__main__":
    run_benchmark(BENCHMARK, __doc__)
