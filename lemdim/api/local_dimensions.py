"""The intrinsic dimension around each input row of preprocessed data."""

from collections.abc import Callable

import numpy as np

from lemdim.core.arrays import FloatArray
from lemdim.core.parallel import map_batches
from lemdim.intrinsic.distance_estimators import compute_pointwise_dimensions
from lemdim.intrinsic.ensemble import NOISE_FREE_RATIO
from lemdim.intrinsic.noise_floor import find_white_noise_floor
from lemdim.preprocessing.dataset import TrainingSet
from lemdim.preprocessing.pipeline import PreprocessedData

# A projection on 2 d + 1 <= 3 d components preserves a manifold of dimension d (Whitney).
SAFE_COMPONENTS_PER_DIMENSION = 3


def compute_local_dimensions(
    data: PreprocessedData, get_noise_share: Callable[[], float]
) -> FloatArray:
    """Return the dimension around each input row, of shape (n_samples,).

    `get_noise_share` returns the `noise_share` of the global estimate. It is called only if the
    trailing components affect the result, and may be either noise or dimensions of the manifold.
    """
    dataset = data.dataset
    point_indices = dataset.point_indices.copy()
    unfitted_rows = np.flatnonzero(point_indices < 0)

    def assign_nearest_points(batch: slice) -> None:
        rows = unfitted_rows[batch]
        nearest = dataset.points.find_nearest(data.encode_queries(rows), 1)
        point_indices[rows] = nearest.indices[:, 0]

    row_bytes = dataset.points.values[0].nbytes
    map_batches(assign_nearest_points, len(unfitted_rows), row_bytes, len(dataset) // 4)
    dimensions = _estimate_at_points(dataset, get_noise_share)
    return np.asarray(dimensions.clip(1, dataset.n_varying_features)[point_indices])


def _estimate_at_points(dataset: TrainingSet, get_noise_share: Callable[[], float]) -> FloatArray:
    """Return the dimension around each fitted point, without the noise components if any."""
    floor = find_white_noise_floor(dataset.signal.components)
    signal = floor.signal if floor else dataset.signal
    if not signal.noise_fraction:
        return compute_pointwise_dimensions(dataset.points)
    denoised_dimensions = compute_pointwise_dimensions(signal.points)
    # With several clusters, a white floor may be the variation within them.
    if floor and dataset.diagnostics.n_groups == 1:
        return denoised_dimensions
    denoised_median = np.median(denoised_dimensions)
    if signal.points.values.shape[1] >= SAFE_COMPONENTS_PER_DIMENSION * denoised_median:
        return denoised_dimensions
    dimensions = compute_pointwise_dimensions(dataset.points)
    is_noise_visible = np.median(dimensions) > NOISE_FREE_RATIO * denoised_median
    return denoised_dimensions if is_noise_visible and get_noise_share() else dimensions
