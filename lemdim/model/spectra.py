"""Detection of features that form a spectrum, and of the bands in their loadings."""

import numpy as np

from lemdim.core.arrays import FloatArray, IndexArray

# Features form a spectrum if there are this many, with this median correlation between neighbors.
MIN_SPECTRUM_FEATURES = 30
MIN_SPECTRUM_CORRELATION = 0.8
# The floor on a standard deviation, as a fraction of the largest. Without it, a nearly constant
# feature would appear to move by many standard deviations.
MIN_STD_FRACTION = 1e-3
# Prevents division by zero for an all-zero feature.
MIN_MAGNITUDE = 1e-300


def compute_feature_stds(rows: FloatArray) -> FloatArray:
    """Return each feature's standard deviation, floored by `MIN_STD_FRACTION`."""
    # Rescaling first prevents overflow in the squares.
    magnitudes = np.abs(rows).max(axis=0) + MIN_MAGNITUDE
    stds = (rows / magnitudes).std(axis=0) * magnitudes
    return np.asarray(np.maximum(stds, MIN_STD_FRACTION * stds.max()))


def is_spectrum(rows: FloatArray) -> bool:
    """Return whether there are many features, and adjacent ones are strongly correlated."""
    if rows.shape[1] < MIN_SPECTRUM_FEATURES:
        return False
    z_scores = (rows - rows.mean(axis=0)) / compute_feature_stds(rows)
    correlations = (z_scores[:, 1:] * z_scores[:, :-1]).mean(axis=0)
    return bool(np.median(correlations) > MIN_SPECTRUM_CORRELATION)


def find_bands(slopes: FloatArray) -> list[IndexArray]:
    """Return the runs of adjacent features whose slopes have one sign and half the largest size.

    The runs are in descending order of their peaks.
    """
    magnitudes = np.abs(slopes)
    is_strong = magnitudes >= magnitudes.max() / 2
    starts = 1 + np.flatnonzero((np.diff(np.sign(slopes)) != 0) | np.diff(is_strong))
    runs = np.split(np.arange(len(magnitudes)), starts)
    return sorted((run for run in runs if is_strong[run[0]]), key=lambda r: -magnitudes[r].max())
