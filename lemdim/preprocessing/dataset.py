"""The training set: the points that are fitted, and their relation to the input rows."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lemdim.core.arrays import FloatArray, IndexArray
from lemdim.core.hyperparameters import clip_n_neighbors
from lemdim.core.limits import MIN_ROWS
from lemdim.geometry.classical_mds import embed_group_centroids
from lemdim.geometry.sample_set import SampleSet
from lemdim.preprocessing.encoders import PointEncoder
from lemdim.preprocessing.scaling import find_dominant_columns

# A group affects the selection of d if it has this many points, or this fraction of the number
# in the largest group.
MAJOR_GROUP_SIZE = 100
MAJOR_GROUP_FRACTION = 1 / 4


@dataclass(frozen=True)
class SampleDiagnostics:
    """Which input rows were merged or excluded before the fit.

    Attributes
    ----------
    n_samples : int
        The number of input rows.
    n_features : int or None
        The number of columns after preprocessing, or None for precomputed distances.
    n_fitted : int
        The number of rows that remain after deduplication, subsampling and outlier removal.
    n_twins : int
        The number of rows that duplicate another, exactly or nearly, and share its coordinates.
    subsampled : bool
        Whether there were more than `max_samples` distinct rows. Those outside the subsample
        were transformed after the fit.
    outliers : tuple of int
        The zero-based indices of the outlier rows, which were transformed after the fit.
    n_groups : int
        The number of well-separated clusters.
    took_roots : bool
        Whether the precomputed distances behaved as squared distances, so that their square
        roots were used.
    """

    n_samples: int
    n_features: int | None
    n_fitted: int
    n_twins: int
    subsampled: bool
    outliers: tuple[int, ...]
    n_groups: int
    took_roots: bool


@dataclass(frozen=True)
class TrainingSet(SampleSet):
    """The distinct points to fit, in an order that is invariant to shuffling and rotation.

    Attributes
    ----------
    group_ids : ndarray of shape (n_points,)
        The well-separated cluster of each point.
    ids : ndarray of shape (n_points,)
        The index of each point in the full training set, of which this may be a subset.
    n_varying_features : int or None
        The number of non-constant columns, or None for precomputed distances.
    encoder : PointEncoder
        Converts preprocessed rows to queries.
    retained_indices : ndarray of shape (n_points,)
        The index of each point among those that `encoder` was fitted on.
    duplicate_radius : ndarray of shape (n_points,)
        The distance from each point to the farthest near-duplicate that it represents.
    far_radius : ndarray of shape (n_points,)
        A new sample is an outlier if it is farther than this from its nearest point.
    point_indices : ndarray of shape (n_samples,)
        The point of the full training set that represents each input row, or -1 if none does.
    diagnostics : SampleDiagnostics
        What was merged or excluded.
    """

    group_ids: IndexArray
    ids: IndexArray
    n_varying_features: int | None
    encoder: PointEncoder
    retained_indices: IndexArray
    duplicate_radius: FloatArray
    far_radius: FloatArray
    point_indices: IndexArray
    diagnostics: SampleDiagnostics

    def take(self, members: IndexArray, k: int = 0) -> "TrainingSet":
        """Return the subset of points at the indices `members`, for fits with up to `k` neighbors.

        `point_indices` and `diagnostics` still describe the full training set.
        """
        return replace(
            self,
            points=self.points.take(members, k),
            group_ids=self.group_ids[members],
            ids=self.ids[members],
            rows=self.rows[members],
            retained_indices=self.retained_indices[members],
            duplicate_radius=self.duplicate_radius[members],
            far_radius=self.far_radius[members],
        )

    @cached_property
    def first_rows(self) -> IndexArray:
        """The index of the first input row that each point represents, of shape (n_points,)."""
        point_indices, row_indices = np.unique(self.point_indices, return_index=True)
        return row_indices[point_indices >= 0][self.ids]

    @cached_property
    def group_members(self) -> list[IndexArray]:
        """The indices of the points in each group."""
        return [np.flatnonzero(self.group_ids == group) for group in np.unique(self.group_ids)]

    @cached_property
    def groups(self) -> list["TrainingSet"]:
        """Each group as a training set."""
        if len(self.group_members) <= 1:
            return [self]
        return [self.take(members) for members in self.group_members]

    @cached_property
    def group_centroids(self) -> FloatArray:
        """The classical MDS coordinates of the groups' centroids, with one row per group."""
        return embed_group_centroids(self.points, self.group_members)

    @cached_property
    def major_groups(self) -> list[int]:
        """The indices of the groups that are large enough to affect the selection."""
        sizes = [len(members) for members in self.group_members]
        min_size = np.clip(MAJOR_GROUP_FRACTION * max(sizes), MIN_ROWS, MAJOR_GROUP_SIZE)
        return [index for index, size in enumerate(sizes) if size >= min_size]

    @property
    def max_components(self) -> int:
        """The largest d that the largest group, or the configuration of centroids, can span."""
        largest_group_size = max(map(len, self.group_members))
        return max(largest_group_size - 2, len(self.group_members) - 1, 1)

    def search_neighbors(self, k: int) -> None:
        """Cache the `k` nearest neighbors within each group, so that later searches are slices."""
        for group in self.groups:
            if len(group) >= MIN_ROWS:
                group.points.find_neighbors(clip_n_neighbors(max(k, 1), len(group)))

    def find_dominant_columns(self) -> list[str]:
        """Return the names of the one or two columns that dominate the distances, if any do."""
        if self.matrix is None:
            return []
        column_indices = find_dominant_columns(self.matrix, self.rows)
        return [self.get_feature_name(index) for index in column_indices]
