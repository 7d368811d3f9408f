"""The preprocessing pipeline, with which every entry point starts."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from lemdim.core.arrays import (
    BoolArray,
    FloatArray,
    IndexArray,
    Matrix,
    sample_indices,
    select_evenly_spaced,
)
from lemdim.core.exceptions import DominantColumnWarning, InputError
from lemdim.core.hyperparameters import clip_n_neighbors
from lemdim.core.limits import MIN_ROWS
from lemdim.core.parallel import make_batch_slices
from lemdim.core.parameter_checks import check_integer
from lemdim.core.validation import check_metric_matches_data, validate_row_values
from lemdim.geometry.points import BasePoints
from lemdim.preprocessing.annotations import Annotations
from lemdim.preprocessing.clusters import find_groups
from lemdim.preprocessing.dataset import SampleDiagnostics, TrainingSet
from lemdim.preprocessing.duplicates import find_exact_duplicates, find_near_duplicates
from lemdim.preprocessing.encoders import DistancePointEncoder, FeaturePointEncoder, PointEncoder
from lemdim.preprocessing.outliers import (
    MAX_OUTLIER_CLUSTER_SIZE,
    MAX_OUTLIER_FRACTION,
    find_outliers,
)
from lemdim.preprocessing.preprocessor import Preprocessor
from lemdim.preprocessing.sample_dependence import SampleDependence, detect_sample_dependence
from lemdim.preprocessing.sentinel_detection import MissingValues


@dataclass(frozen=True, eq=False)
class PreprocessingConfig:
    """The arguments of `select_dimension` that determine the training set."""

    metric: str = "euclidean"
    standardise: bool | Literal["auto"] = False
    missing: MissingValues = "auto"
    categories: ArrayLike | None = None
    split_by: ArrayLike | None = None
    max_samples: int | None = None
    seed: int = 0
    label_column: str | None = None
    drop: ArrayLike | None = None

    def __post_init__(self) -> None:
        if self.max_samples is not None:
            check_integer("max_samples", self.max_samples, MIN_ROWS)

    @property
    def column_references(self) -> list[tuple[str, str]]:
        """The parameter and the name of each column that is not a feature."""
        dropped = [] if self.drop is None else np.ravel(np.array(self.drop, object)).tolist()
        references = [("y", self.label_column), ("split_by", self.split_by)]
        references += [("drop", str(name)) for name in dropped]
        return [(parameter, name) for parameter, name in references if isinstance(name, str)]


@dataclass(frozen=True, eq=False)
class PreprocessedData:
    """The output of `preprocess_data`.

    Attributes
    ----------
    preprocessor : Preprocessor
        The fitted column transformations.
    matrix : matrix of shape (n_samples, n_features)
        Every input row, preprocessed. None after unpickling if the rows were subsampled.
    dataset : TrainingSet
        The points to fit.
    subjects : ndarray of shape (n_samples,) or None
        Each input row's subject ID, if `split_by` was given.
    annotations : Annotations
        The columns that are not features.
    """

    preprocessor: Preprocessor
    matrix: Matrix
    dataset: TrainingSet
    subjects: IndexArray | None
    annotations: Annotations

    def __reduce__(self) -> tuple[object, ...]:
        """Omit `matrix` if it was subsampled, so that `max_samples` bounds the pickle's size."""
        matrix = None if self.dataset.diagnostics.subsampled else self.matrix
        fields = (self.preprocessor, matrix, self.dataset, self.subjects, self.annotations)
        return PreprocessedData, fields

    @cached_property
    def dependence(self) -> SampleDependence | None:
        """The groups of dependent points, or None if the points are independent."""
        return detect_sample_dependence(self.dataset, self.subjects)

    def get_rows(self, row_indices: IndexArray) -> Matrix:
        """Return the preprocessed input rows at `row_indices`."""
        if self.matrix is None:
            raise InputError(
                "This operation needs every input row, and a pickle keeps only the fitted ones."
            )
        return self.matrix[row_indices]

    def encode_queries(self, row_indices: IndexArray) -> FloatArray:
        """Return the input rows at `row_indices` as queries to the training points."""
        rows = self.get_rows(row_indices)
        return self.dataset.encoder.encode_queries(rows, self.dataset.retained_indices)


def preprocess_data(
    X: object, config: PreprocessingConfig, get_max_neighbors: Callable[[int], int]
) -> PreprocessedData:
    """Fit a `Preprocessor` to `X`, and build the training set from its output.

    ``get_max_neighbors(n_samples)`` is the largest k that will be requested.
    """
    annotations = Annotations.from_data(X, config.column_references)
    preprocessor, matrix = Preprocessor.fit_transform(
        X,
        metric=config.metric,
        standardise=config.standardise,
        missing=config.missing,
        categories=config.categories,
        excluded_columns=annotations.excluded_columns,
    )
    n_samples = matrix.shape[0]
    split_by = annotations.resolve_values(config.split_by)
    subjects = None if split_by is None else _encode_subjects(split_by, n_samples)
    dataset = build_training_set(
        matrix,
        preprocessor,
        max_samples=config.max_samples,
        seed=config.seed,
        max_neighbors=get_max_neighbors(n_samples),
    )
    is_unscaled = config.metric == "euclidean" and not config.standardise
    if is_unscaled and (names := dataset.find_dominant_columns()):
        warnings.warn(
            f"Nearly all the distance between samples comes from {' and '.join(map(repr, names))}. "
            "If the columns have different units, pass standardise=True.",
            DominantColumnWarning,
            stacklevel=2,
        )
    return PreprocessedData(preprocessor, matrix, dataset, subjects, annotations)


def _encode_subjects(split_by: object, n_samples: int) -> IndexArray:
    """Return each row's subject ID, given a value per row in `split_by`."""
    subject_ids = validate_row_values("split_by", split_by, n_samples).factorize()[0]
    # Each row with a missing subject gets a unique ID.
    return np.where(subject_ids < 0, n_samples + np.arange(n_samples), subject_ids)


def build_training_set(
    matrix: Matrix,
    preprocessor: Preprocessor,
    max_samples: int | None,
    seed: int,
    max_neighbors: int,
) -> TrainingSet:
    """Merge duplicates, subsample, exclude outliers and find well-separated groups.

    `max_neighbors` is the largest k that will be requested, so that one search serves every fit.
    """
    check_metric_matches_data(matrix, preprocessor.metric)
    n_samples = matrix.shape[0]
    features = None if preprocessor.metric == "precomputed" else matrix

    distinct_rows, distinct_index_by_row = find_exact_duplicates(matrix)
    _check_sample_count(len(distinct_rows), n_samples)
    encoder, is_extreme = _build_encoder(matrix, distinct_rows, is_precomputed=features is None)

    # Sorting by centroid distance makes the subsample invariant to shuffling and rotation.
    in_range = np.flatnonzero(~is_extreme)
    centroid_scores = encoder.compute_centroid_scores(matrix, distinct_rows[in_range])
    order = in_range[np.argsort(centroid_scores, kind="stable")]
    subsample, points = _fit_subsample(
        matrix, distinct_rows[order], encoder, max_samples or len(order), seed, max_neighbors
    )
    sampled = order[subsample]
    sampled_rows = distinct_rows[sampled]

    duplicate_ids = find_near_duplicates(points, features, sampled_rows)
    representatives = np.unique(duplicate_ids, return_index=True)[1]
    _check_sample_count(len(representatives), n_samples)
    duplicate_radius = _compute_duplicate_radii(points, duplicate_ids, representatives)
    duplicate_id_by_distinct = np.full(len(distinct_rows), -1)
    duplicate_id_by_distinct[sampled] = duplicate_ids
    duplicate_id_by_row = duplicate_id_by_distinct[distinct_index_by_row]
    points = points.take(representatives)
    _cache_neighbors(points, max_neighbors)

    is_outlier, far_radius = find_outliers(points)
    is_sampled_row = duplicate_id_by_row >= 0
    is_outlier_row = is_sampled_row & is_outlier[duplicate_id_by_row]
    is_outlier_row |= is_extreme[distinct_index_by_row]
    inliers = np.flatnonzero(~is_outlier)
    retained_indices = representatives[inliers]
    point_by_duplicate_id = np.where(is_outlier, -1, np.cumsum(~is_outlier) - 1)
    points = points.take(inliers)
    _cache_neighbors(points, max_neighbors)
    group_ids = find_groups(points)

    diagnostics = SampleDiagnostics(
        n_samples=n_samples,
        n_features=None if features is None else features.shape[1],
        n_fitted=len(points),
        n_twins=(n_samples - len(distinct_rows)) + (len(sampled) - len(representatives)),
        subsampled=len(sampled) < len(in_range),
        outliers=tuple(np.flatnonzero(is_outlier_row).tolist()),
        n_groups=int(group_ids.max()) + 1,
        took_roots=encoder.takes_roots,
    )
    rows = sampled_rows[retained_indices]
    if diagnostics.subsampled and features is not None:
        # The training set is sent to workers, so it holds only the subsample.
        features = features[np.sort(rows)]
        rows = np.argsort(np.argsort(rows))
    dataset = TrainingSet(
        points=points,
        rows=rows,
        matrix=features,
        feature_names=preprocessor.feature_names,
        group_ids=group_ids,
        ids=np.arange(len(points)),
        n_varying_features=encoder.n_varying_features,
        encoder=encoder,
        retained_indices=retained_indices,
        duplicate_radius=duplicate_radius[inliers],
        far_radius=far_radius[inliers],
        point_indices=np.where(is_sampled_row, point_by_duplicate_id[duplicate_id_by_row], -1),
        diagnostics=diagnostics,
    )
    dataset.search_neighbors(max_neighbors)
    return dataset


def _build_encoder(
    matrix: Matrix, distinct_rows: IndexArray, is_precomputed: bool
) -> tuple[PointEncoder, BoolArray]:
    """Return an encoder for `matrix`, and a mask of the `distinct_rows` too extreme to fit."""
    if is_precomputed:
        return DistancePointEncoder.from_matrix(matrix), np.zeros(len(distinct_rows), bool)
    return FeaturePointEncoder.from_matrix(matrix, distinct_rows)


def _fit_subsample(
    matrix: Matrix,
    rows: IndexArray,
    encoder: PointEncoder,
    max_samples: int,
    seed: int,
    max_neighbors: int,
) -> tuple[IndexArray, BasePoints]:
    """Return the indices of at most `max_samples` of `rows`, and the points that they form.

    A random subsample thins a rare cluster to a few points, which would pass for outliers. The
    other rows around such points therefore replace some of the inliers.
    """
    subsample = sample_indices(len(rows), max_samples, seed)
    points = encoder.fit(matrix, rows[subsample])
    _cache_neighbors(points, max_neighbors)
    if len(subsample) == len(rows) or not (is_outlier := find_outliers(points)[0]).any():
        return subsample, points

    outliers = np.flatnonzero(is_outlier)
    inliers = np.flatnonzero(~is_outlier)
    outlier_points = points.take(outliers)
    radii = points.search(outliers, inliers, 1).distances[:, 0] / 2
    is_added = np.zeros(len(rows), bool)
    row_bytes = 16 * (matrix.size // matrix.shape[0] + points.values.shape[1])
    for batch in make_batch_slices(len(rows), row_bytes):
        queries = encoder.encode_queries(matrix[rows[batch]], outliers)
        indices, distances = outlier_points.find_nearest(queries, 1)
        is_added[batch] = (distances < radii[indices])[:, 0]
    is_added[subsample] = False
    added = np.flatnonzero(is_added)
    if len(added) + len(outliers) <= MAX_OUTLIER_CLUSTER_SIZE:
        return subsample, points

    max_added = max(MAX_OUTLIER_CLUSTER_SIZE, int(MAX_OUTLIER_FRACTION * max_samples))
    added = added[select_evenly_spaced(len(added), min(max_added, len(inliers) // 2))]
    replaced = inliers[sample_indices(len(inliers), len(added), seed)]
    subsample = np.union1d(np.delete(subsample, replaced), added)
    points = encoder.fit(matrix, rows[subsample])
    _cache_neighbors(points, max_neighbors)
    return subsample, points


def _compute_duplicate_radii(
    points: BasePoints, duplicate_ids: IndexArray, representatives: IndexArray
) -> FloatArray:
    """Return the distance from each of `representatives` to its farthest near-duplicate."""
    radii = np.zeros(len(representatives))
    duplicates = np.setdiff1d(np.arange(len(points)), representatives)
    if len(duplicates):
        ids = duplicate_ids[duplicates]
        squared_distances = points.map_grams(np.ravel, duplicates, representatives[ids, None])
        np.maximum.at(radii, ids, np.sqrt(squared_distances))
    return radii


def _cache_neighbors(points: BasePoints, max_neighbors: int) -> None:
    """Run the widest neighbor search first, so that later ones are slices of it.

    Removing points may discard the cached search, so this follows each removal.
    """
    n_neighbors = max(max_neighbors, MAX_OUTLIER_CLUSTER_SIZE)
    points.find_neighbors(clip_n_neighbors(n_neighbors, len(points)))


def _check_sample_count(n_distinct: int, n_samples: int) -> None:
    """Raise `InputError` if there are fewer than `MIN_ROWS` rows or distinct rows."""
    if n_samples < MIN_ROWS:
        raise InputError(f"The data has {n_samples} sample(s), and at least {MIN_ROWS} are needed.")
    if n_distinct == 1:
        raise InputError(f"All {n_samples:,} rows are equal, so there is nothing to embed.")
    if n_distinct < MIN_ROWS:
        raise InputError(
            f"The {n_samples:,} rows hold only {n_distinct} distinct ones, "
            f"and at least {MIN_ROWS} are needed."
        )
