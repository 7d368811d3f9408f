"""Validation of `y`, and inference of whether it holds classes or a continuous target."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from lemdim.core.arrays import FloatArray, IndexArray
from lemdim.core.exceptions import InputError, Parameter
from lemdim.core.limits import LabelType
from lemdim.core.validation import validate_row_values
from lemdim.preprocessing.dataset import TrainingSet

# Up to this many distinct numbers are always classes.
MAX_CERTAIN_CLASSES = 10
# Up to this many distinct integers are classes if the neighbors' labels show no order.
MAX_PROBABLE_CLASSES = 20
# Labels are ordered if neighbors with unequal labels differ by less than this fraction of the
# mean rank difference of random pairs.
MAX_ORDERED_RATIO = 0.95
N_COMPARED_NEIGHBORS = 10


@dataclass(frozen=True, eq=False)
class RawTarget:
    """The user's `y`, with one value for each input row, and how it is interpreted."""

    values: pd.Series
    label_type: LabelType

    @classmethod
    def from_values(
        cls, y: object, label_type: LabelType | None, dataset: TrainingSet
    ) -> "RawTarget":
        """Validate `y`, and infer `label_type` if it is None."""
        values = validate_row_values("y", y, dataset.diagnostics.n_samples)
        if values.dtype.kind in "iuf":
            numbers = values.to_numpy(float, na_value=np.nan)
            return cls(values, label_type or _infer_label_type(numbers, dataset))
        if label_type == "target":
            raise InputError(Parameter("label_type", "target"), " needs labels that are numbers.")
        return cls(values, "classes")


def _infer_label_type(values: FloatArray, dataset: TrainingSet) -> LabelType:
    """Neighbors have close values of a target, but either the same class or an arbitrary one."""
    ranks, distinct_values = pd.factorize(values, sort=True)
    n_distinct = len(distinct_values)
    if n_distinct <= MAX_CERTAIN_CLASSES:
        return "classes"
    if (distinct_values % 1).any():
        return "target"
    # Consecutive integers that number the rows, or the sets of duplicates, are identifiers.
    if n_distinct == np.ptp(distinct_values) + 1 and n_distinct in (len(values), len(dataset)):
        return "classes"

    # The extra last entry receives the rows that were not fitted, whose point index is -1.
    point_ranks = np.full(len(dataset) + 1, -1)
    point_ranks[dataset.point_indices] = ranks
    point_ranks = point_ranks[:-1]
    neighbors = dataset.points.find_neighbors(min(N_COMPARED_NEIGHBORS, len(dataset) - 1)).indices
    random_points = np.random.default_rng(0).integers(len(dataset), size=neighbors.shape)
    neighbor_counts = _count_rank_differences(point_ranks, neighbors, n_distinct)
    random_counts = _count_rank_differences(point_ranks, random_points, n_distinct)
    neighbor_difference = _compute_mean_difference(neighbor_counts)
    random_difference = _compute_mean_difference(random_counts)
    is_smooth = neighbor_difference < random_difference / 2
    if is_smooth and neighbor_counts[1:].sum() > N_COMPARED_NEIGHBORS:
        return "target"

    enrichment = (neighbor_counts + N_COMPARED_NEIGHBORS) / (random_counts + N_COMPARED_NEIGHBORS)
    if enrichment[0] > 2 * enrichment[1]:
        return "classes"
    is_ordered = neighbor_difference < MAX_ORDERED_RATIO * random_difference
    return "target" if is_ordered or n_distinct > MAX_PROBABLE_CLASSES else "classes"


def _count_rank_differences(ranks: IndexArray, partners: IndexArray, n_ranks: int) -> IndexArray:
    """Return the histogram of |rank difference| between each labeled point and its `partners`."""
    is_labeled = (ranks[:, None] >= 0) & (ranks[partners] >= 0)
    differences = np.abs(ranks[:, None] - ranks[partners])
    return np.bincount(differences[is_labeled], minlength=n_ranks)


def _compute_mean_difference(counts: IndexArray) -> float:
    """Return the mean of the non-zero differences in the histogram `counts`."""
    return float(counts @ np.arange(len(counts)) / max(counts[1:].sum(), 1))
