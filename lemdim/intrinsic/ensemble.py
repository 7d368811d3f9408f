"""All six estimators, and a calibrated estimate with a prediction interval.

No single statistic distinguishes a change of dimension from a change of geometry, but the
signature as a whole does. Small neural networks interpolate between simulated manifolds of known
dimension: their mean output is ln d, and another network predicts the error at that signature.
If no noise is detected, networks trained only on noise-free manifolds give ln d instead.
The simulated noise holds at most 30% of the variance, and the networks count stronger noise as
dimensions. Above a white noise floor, the estimate for the signal components is therefore a cap.
"""

import math
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from lemdim.core.arrays import FloatArray
from lemdim.core.records import EnsembleRecord, ScaleRecord
from lemdim.geometry.denoising import SignalSubspace, find_signal_subspace
from lemdim.geometry.points import BasePoints, CoordinatePoints
from lemdim.intrinsic.base import (
    MAX_CALIBRATED_ROWS,
    PointsLike,
    Reading,
    as_points,
    get_feature_count,
    subsample_points,
)
from lemdim.intrinsic.calibration import count_tree_neighbors
from lemdim.intrinsic.distance_estimators import farahmand, levina_bickel, sricharan
from lemdim.intrinsic.feature_extraction import (
    N_RAW_STATISTICS,
    derive_denoised_signature,
    signature,
)
from lemdim.intrinsic.graph_estimators import mst_degree, mst_diameter, reach
from lemdim.intrinsic.multiscale import (
    SIGNATURE_N_NEIGHBORS,
    DenoisedSample,
    average_neighborhoods,
    compute_distance_growth,
)
from lemdim.intrinsic.noise_floor import WhiteNoiseFloor, find_white_noise_floor

CONSENSUS_TABLE = Path(__file__).with_name("consensus.npz")
# The interval's coverage on the simulated manifolds.
CONFIDENCE = 0.9
# Each network has two hidden layers and an output layer.
N_LAYERS = 3
# Noise dominates if the Levina-Bickel estimate exceeds the interval's upper end by this ratio.
NOISE_DOMINATED_RATIO = 1.3
# Noise is negligible if the Levina-Bickel estimate is below this multiple of the prediction.
NOISE_FREE_RATIO = 1.15
# An estimate equals the feature count if it rounds to it, or is at least this fraction of it.
FULL_RANK_FRACTION = 0.95


@dataclass(frozen=True)
class EnsembleEstimate:
    """The intrinsic dimension of a data set.

    Attributes
    ----------
    estimates : dict of str to float
        The result of each of the six estimators, by name.
    bounds : dict of str to {"lower", "upper"}
        For each estimate at a limit, whether the true dimension is at least or at most its value.
    consensus : float
        The calibrated estimate, which is the most accurate single value.
    interval : tuple of (float, float)
        An interval around `consensus` that contains the dimension with probability `confidence`.
    confidence : float
        The interval's coverage, as measured on simulated manifolds.
    consensus_is_bound : bool
        Whether `consensus` is at a limit, and thus a lower bound on the number of latent
        variables. The limits are the number of features, ``n_samples - 1`` and 64.
    published : bool
        Whether `estimates` use the thesis's forms. `consensus` is the same either way.
    noise_share : float
        The fraction of the variance removed as noise if noise dominates small scales, or else 0.
    scales : dict of str to list of float
        The columns of `by_scale`.
    """

    estimates: dict[str, float]
    bounds: dict[str, str]
    consensus: float
    interval: tuple[float, float]
    confidence: float
    consensus_is_bound: bool
    published: bool
    noise_share: float
    scales: dict[str, list[float]]

    @property
    def by_scale(self) -> pd.DataFrame:
        """For each `n_neighbors`: its `radius`, the `dimension`, and the dimension `denoised`."""
        return pd.DataFrame(self.scales)

    def to_dict(self) -> EnsembleRecord:
        """Convert the estimate to the stored JSON format.

        Returns
        -------
        dict
            The attributes, with the rows of `by_scale` instead of `scales`.
        """
        by_scale: list[ScaleRecord] = [
            {
                "n_neighbors": int(n_neighbors),
                "radius": self.scales["radius"][index],
                "dimension": self.scales["dimension"][index],
                "denoised": self.scales["denoised"][index],
            }
            for index, n_neighbors in enumerate(self.scales["n_neighbors"])
        ]
        return {
            "estimates": dict(self.estimates),
            "bounds": dict(self.bounds),
            "consensus": self.consensus,
            "interval": list(self.interval),
            "confidence": self.confidence,
            "consensus_is_bound": self.consensus_is_bound,
            "published": self.published,
            "noise_share": self.noise_share,
            "by_scale": by_scale,
        }


@dataclass(frozen=True)
class DimensionPrediction:
    """The networks' estimate, and the `lower` and `upper` ends of its interval."""

    dimension: float
    lower: float
    upper: float


def run_estimators(
    data: PointsLike,
    *,
    published: bool = False,
    n_features: int | None = None,
    random_state: int = 0,
    signal: SignalSubspace | None = None,
) -> EnsembleEstimate:
    """Run the six estimators, and compute the calibrated estimate.

    Unlike `lemdim.estimate_dimension`, this does not preprocess the data.

    Parameters
    ----------
    data : array-like of shape (n_samples, n_features)
        The samples. Duplicates are dropped.
    published : bool, default=False
        Use the thesis's forms of the six estimators. Otherwise they are capped at `n_features`,
        and are applied to denoised neighborhood means if noise dominates small scales.
    n_features : int, optional
        The number of features, if `data` is a set of points defined by their distances.
    random_state : int, default=0
        The seed of the subsample above 5,000 rows, and of Sricharan's queries.
    signal : SignalSubspace, optional
        The signal subspace of `data`, if it is already computed.

    Returns
    -------
    EnsembleEstimate
        The six estimates, and the calibrated estimate with its interval.

    Notes
    -----
    Networks trained on simulated manifolds map the `signature` to ln d and to an error scale s.
    The interval is exp(ln d ± c s), where the constant c gives 90% coverage in the simulation.

    References
    ----------
    Osuna Barreto (2013), "Estimación de dimensión intrínseca en variedades de datos",
    undergraduate thesis, Universidad de los Andes, for the six estimators.

    Examples
    --------
    >>> from lemdim.datasets.manifolds import make_manifold
    >>> round(run_estimators(make_manifold("S3")).consensus)
    3
    """
    points = as_points(data)
    n_rows = len(points)
    n_columns = get_feature_count(points, n_features)
    subsample = subsample_points(points, random_state)
    subsample.find_neighbors(count_estimator_neighbors(len(subsample)))
    if signal is None or subsample is not points:
        signal = find_signal_subspace(subsample)
    floor = find_white_noise_floor(signal.components)
    denoised = DenoisedSample.from_points(subsample, floor.signal if floor else signal)
    scales = _build_scale_table(subsample, denoised)

    small_scale_dimension = levina_bickel(subsample).dimension
    if floor:
        prediction = _predict_above_floor(subsample, denoised, floor, random_state)
    else:
        prediction = predict_dimension(signature(subsample, denoised), small_scale_dimension)
    consensus = Reading(prediction.dimension).clip_to_data(n_rows, n_columns)
    lower = Reading(prediction.lower).clip_to_data(n_rows, n_columns).dimension
    upper = float(min(prediction.upper, n_columns or prediction.upper))

    is_noise_dominated = small_scale_dimension > NOISE_DOMINATED_RATIO * prediction.upper
    if is_noise_dominated and not published:
        points = average_neighborhoods(denoised.points, denoised.growth_curve)
        subsample = points
    results = {
        "levina_bickel": levina_bickel(points),
        "farahmand": farahmand(points, published=published, n_features=n_features),
        "sricharan": sricharan(points, published=published, random_state=random_state),
        "reach": reach(subsample, published=published),
        "mst_degree": mst_degree(subsample, published=published),
        "mst_diameter": mst_diameter(subsample, published=published),
    }
    if not published:
        results = {name: result.clip_to_data(n_rows, n_columns) for name, result in results.items()}
    return EnsembleEstimate(
        estimates={name: result.dimension for name, result in results.items()},
        bounds={name: result.bound for name, result in results.items() if result.bound},
        consensus=consensus.dimension,
        interval=(lower, upper),
        confidence=CONFIDENCE,
        consensus_is_bound=consensus.bound == "lower" or _is_full_rank(consensus, n_columns),
        published=published,
        noise_share=denoised.signal.noise_fraction if is_noise_dominated else 0.0,
        scales=scales,
    )


def count_estimator_neighbors(n_rows: int) -> int:
    """Return the largest neighbor count that an estimator queries; one search then serves all."""
    tree_size = count_tree_neighbors(min(n_rows, MAX_CALIBRATED_ROWS))
    return min(max(SIGNATURE_N_NEIGHBORS, tree_size), n_rows - 1)


def predict_dimension(statistics: FloatArray, small_scale_dimension: float) -> DimensionPrediction:
    """Predict the dimension from a signature and the Levina-Bickel estimate of the same points."""
    parameters = _load_network_parameters()
    # The networks are not valid outside the simulated range.
    clipped = statistics.clip(parameters["lowest"], parameters["highest"])
    z_scores = (clipped - parameters["centre"]) / parameters["scale"]
    log_dimension = _evaluate_networks("dimension", z_scores)
    if small_scale_dimension < NOISE_FREE_RATIO * math.exp(log_dimension):
        log_dimension = _evaluate_networks("clean", z_scores[:N_RAW_STATISTICS])
    margin = float(parameters["margin"]) * math.exp(_evaluate_networks("error", z_scores))
    dimension = math.exp(max(log_dimension, 0))
    # Dimensions are integers, so the interval includes at least the nearest one.
    nearest_integer = float(round(dimension))
    return DimensionPrediction(
        dimension=dimension,
        lower=min(math.exp(max(log_dimension - margin, 0)), nearest_integer),
        upper=max(math.exp(max(log_dimension + margin, 0)), nearest_integer),
    )


def _predict_above_floor(
    points: BasePoints, denoised: DenoisedSample, floor: WhiteNoiseFloor, random_state: int
) -> DimensionPrediction:
    """Predict the dimension of noisy `points`, capped at that of their signal components."""
    if floor.is_truncated:
        # The networks know only complete floors, and a fixed one is the same for any truncation.
        denoised = replace(denoised, signal=floor.simulate_complete_floor(random_state))
        points = CoordinatePoints(denoised.signal.components)
    statistics = signature(points, denoised)
    prediction = predict_dimension(statistics, levina_bickel(points).dimension)
    cap = predict_dimension(
        derive_denoised_signature(statistics, denoised), levina_bickel(denoised.points).dimension
    )
    n_signal = float(denoised.points.values.shape[1])
    if prediction.dimension <= min(cap.upper, n_signal):
        return prediction
    return DimensionPrediction(
        dimension=min(cap.dimension, n_signal),
        lower=min(cap.lower, prediction.lower, n_signal),
        upper=cap.upper,
    )


def _is_full_rank(consensus: Reading, n_features: int | None) -> bool:
    """Return whether `consensus` equals `n_features`, within the networks' error."""
    if n_features is None:
        return False
    return consensus.dimension >= min(n_features - 0.5, FULL_RANK_FRACTION * n_features)


def _build_scale_table(points: BasePoints, denoised: DenoisedSample) -> dict[str, list[float]]:
    """Return the columns of `by_scale`. Radii are in units of the data's RMS radius."""
    denoised_curve = denoised.growth_curve
    curve = denoised_curve if denoised.points is points else compute_distance_growth(points)
    denoised_dimensions = np.interp(
        curve.n_neighbors, denoised_curve.n_neighbors, denoised_curve.dimensions
    )
    data_radius = np.sqrt(denoised.signal.components.var(axis=0).sum())
    return {
        "n_neighbors": curve.n_neighbors.tolist(),
        "radius": (curve.radii / data_radius).tolist(),
        "dimension": curve.dimensions.tolist(),
        "denoised": denoised_dimensions.tolist(),
    }


def _evaluate_networks(name: str, z_scores: FloatArray) -> float:
    """Return the mean output of the stacked networks whose arrays have the prefix `name`."""
    parameters = _load_network_parameters()
    outputs = z_scores[None, :]
    for layer in range(N_LAYERS):
        inputs = np.tanh(outputs) if layer else outputs
        weights = parameters[f"{name}_weights_{layer}"]
        outputs = inputs @ weights + parameters[f"{name}_biases_{layer}"]
    return float(outputs.mean())


@cache
def _load_network_parameters() -> dict[str, FloatArray]:
    with np.load(CONSENSUS_TABLE) as arrays:
        return dict(arrays)
