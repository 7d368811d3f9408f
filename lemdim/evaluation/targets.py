"""The samples that are scored, with their encoded target values."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

import numpy as np
import pandas as pd

from lemdim.core.arrays import BoolArray, FloatArray, IndexArray, Matrix, sample_indices
from lemdim.core.exceptions import ScoringError
from lemdim.core.hyperparameters import NeighborhoodParameters
from lemdim.core.text_formatting import format_count
from lemdim.embedding.base import EmbeddingResult
from lemdim.embedding.component_alignment import get_coordinates
from lemdim.evaluation.label_type import RawTarget
from lemdim.evaluation.linear_models import score_linear_svm, score_ridge, standardize_columns
from lemdim.evaluation.splitting import (
    N_FOLDS,
    StratifiedGroupSplitter,
    TrainTestSplit,
    merge_split_groups,
)
from lemdim.geometry.points import BasePoints
from lemdim.model.out_of_sample import OutOfSampleMapper
from lemdim.preprocessing.dataset import TrainingSet
from lemdim.preprocessing.duplicates import find_exact_duplicates
from lemdim.preprocessing.pipeline import PreprocessedData

# A class needs a distinct sample in each of the three folds.
MIN_CLASS_SIZE = 3
MAX_CLASSES = 200
MIN_REGRESSION_SAMPLES = 12
# Duplicates can make the labeled rows outnumber the fitted ones. Beyond this they are subsampled.
MAX_SCORED_SAMPLES = 20_000
# The label -1 gets a warning if more than this fraction of the rows have it.
UNLABELED_WARNING_FRACTION = 0.1

SplitUnit: TypeAlias = Literal["rows", "subjects", "blocks"]


@dataclass(frozen=True, eq=False)
class Target:
    """The scored samples, in an order that does not depend on the order of the input rows.

    Attributes
    ----------
    values : ndarray of shape (n_scored,)
        Integer classes, or the standardized continuous target.
    unit : float
        The standard deviation of a continuous target, in its original units.
    point_indices : ndarray of shape (n_scored,)
        Each sample's point in the training set, or -1 for an outlier.
    matrix, rows
        The features of sample i are ``matrix[rows[i]]``.
    splitter : StratifiedGroupSplitter
        Splits these samples.
    split_by : {"rows", "subjects", "blocks"}
        The unit that stays on one side of each split.
    notes : tuple of str
        What was excluded or changed. They are stored in model files, so none quotes a label.
    warnings : tuple of str
        The notes that put the score in question.
    """

    values: Matrix
    unit: float
    point_indices: IndexArray
    matrix: Matrix
    rows: IndexArray
    splitter: StratifiedGroupSplitter
    split_by: SplitUnit
    notes: tuple[str, ...]
    warnings: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.values)

    @property
    def is_continuous(self) -> bool:
        """Whether the task is regression."""
        return bool(self.values.dtype.kind == "f")

    def take_samples(self, indices: IndexArray) -> "Target":
        """Return the scored samples `indices`, for splits that are numbered within them."""
        return replace(
            self,
            values=self.values[indices],
            point_indices=self.point_indices[indices],
            rows=self.rows[indices],
        )

    def embed_samples(
        self,
        dataset: TrainingSet,
        neighborhood: NeighborhoodParameters,
        embedding: EmbeddingResult,
        dimensions: Sequence[int],
        parent_points: BasePoints | None = None,
    ) -> list[FloatArray]:
        """Return the scored samples' coordinates, of shape (n_scored, d), for each d.

        Samples outside `dataset` are transformed out of sample. If `parent_points`, of which
        `dataset` is a subset, holds them all, its cached neighbors replace a new search.
        """
        positions = pd.Index(dataset.ids).get_indexer(pd.Index(self.point_indices))
        fitted = [get_coordinates(dataset, embedding, d) * embedding.unit for d in dimensions]
        feature_sets = [coordinates[positions] for coordinates in fitted]
        unfitted = np.flatnonzero(positions < 0)
        if not len(unfitted):
            return feature_sets

        mapper = OutOfSampleMapper.from_embedding(dataset, neighborhood, embedding, dimensions[0])
        matrix = self.matrix[self.rows[unfitted]]
        point_indices = self.point_indices[unfitted]
        if parent_points and point_indices.min() >= 0:
            parent = (parent_points, dataset.ids)
            interpolation = mapper.find_interpolation_weights(matrix, point_indices, parent)
        else:
            queries = dataset.encoder.encode_queries(matrix, dataset.retained_indices)
            interpolation = mapper.find_interpolation_weights(matrix, queries)
        for features, coordinates in zip(feature_sets, fitted, strict=True):
            features[unfitted] = interpolation.interpolate_coordinates(coordinates)
        return feature_sets

    def score_features(
        self, feature_sets: Sequence[FloatArray], split: TrainTestSplit, for_selection: bool = False
    ) -> FloatArray:
        """Return the test score on each of `feature_sets`, which are in order of increasing width.

        With `for_selection`, accuracy is balanced, so that a rare class keeps its coordinates.
        """
        indices = np.concatenate([split.train, split.test])
        split = split.renumber_samples()
        widest = feature_sets[-1]
        widest_standardized = standardize_columns(widest[indices], split.train)
        standardized_sets = []
        for features in feature_sets:
            width = features.shape[1]
            if np.array_equal(features, widest[:, :width]):
                standardized_sets.append(widest_standardized[:, :width])
            else:
                standardized_sets.append(standardize_columns(features[indices], split.train))
        values = self.values[indices]
        if self.is_continuous:
            return np.array(
                [score_ridge(features, values, split) for features in standardized_sets]
            )
        return score_linear_svm(standardized_sets, values, split, for_selection)


def encode_target(labels: RawTarget, data: PreprocessedData, seed: int) -> Target:
    """Select the rows to score, and encode their labels. Raise `ScoringError` if there are none."""
    dataset = data.dataset
    duplicate_ids = _get_duplicate_ids(data)
    rows = np.flatnonzero((duplicate_ids >= 0) & labels.values.notna().to_numpy())
    rows = rows[np.argsort(duplicate_ids[rows], kind="stable")]
    rows = rows[sample_indices(len(rows), max(MAX_SCORED_SAMPLES, len(dataset)), seed)]
    warnings = _list_warnings(labels.values)
    notes = _list_notes(labels.values, data) + warnings
    values: Matrix
    unit = 1.0
    if labels.label_type == "target":
        values, unit = _standardize_target(
            labels.values.iloc[rows].to_numpy(float), duplicate_ids[rows]
        )
    else:
        classes, n_rare_classes = _encode_classes(labels.values.iloc[rows], duplicate_ids[rows])
        if n_rare_classes:
            rare = format_count(n_rare_classes, "rare label")
            notes.append(
                f"Embedded but did not score {rare} with fewer than {MIN_CLASS_SIZE} rows."
            )
        rows = rows[classes >= 0]
        # Numbered in the points' order, so that the labels' names do not change the splits.
        values = pd.factorize(classes[classes >= 0])[0]

    splitter, split_by = _build_splitter(data, rows, duplicate_ids[rows], values)
    point_indices = dataset.point_indices[rows]
    matrix = data.matrix
    if 2 * len(rows) < matrix.shape[0]:  # Workers then receive only the scored rows.
        matrix = matrix[rows]
        rows = np.arange(len(rows))
    return Target(
        values=values,
        unit=unit,
        point_indices=point_indices,
        matrix=matrix,
        rows=rows,
        splitter=splitter,
        split_by=split_by,
        notes=tuple(notes),
        warnings=tuple(warnings),
    )


def _get_duplicate_ids(data: PreprocessedData) -> IndexArray:
    """Return an id for each input row that duplicates share, or -1 if it was subsampled away."""
    duplicate_ids = data.dataset.point_indices.copy()
    outliers = np.array(data.dataset.diagnostics.outliers, np.intp)
    if len(outliers):
        _, outlier_ids = find_exact_duplicates(data.matrix[outliers])
        duplicate_ids[outliers] = len(data.dataset) + outlier_ids
    return duplicate_ids


def _build_splitter(
    data: PreprocessedData, rows: IndexArray, duplicate_ids: IndexArray, values: Matrix
) -> tuple[StratifiedGroupSplitter, SplitUnit]:
    """Return the splitter for the input rows `rows`, and the unit that it keeps together."""
    if data.subjects is not None:
        group_ids = merge_split_groups(duplicate_ids, data.subjects[rows])
        if not np.ptp(group_ids):
            raise ScoringError("The labeled rows are of one subject, so none can be tested.")
        return StratifiedGroupSplitter(group_ids, values), "subjects"
    dependence = data.dependence
    by_row = StratifiedGroupSplitter(duplicate_ids, values)
    # A few large clusters are regions of the data, in each of which a model is trained.
    if dependence is None or not (dependence.one_of_each or dependence.is_serial):
        return by_row, "rows"
    if dependence.drifts:
        return replace(by_row, times=rows), "blocks"
    point_indices = data.dataset.point_indices[rows]
    group_ids = dependence.group_ids[point_indices]
    is_grouped = (point_indices >= 0) & _has_group_per_fold(group_ids, values)
    if 2 * is_grouped.sum() < len(rows):
        return by_row, "rows"
    group_ids = np.where(is_grouped, group_ids, dependence.n_groups + duplicate_ids)
    by_group = StratifiedGroupSplitter(merge_split_groups(duplicate_ids, group_ids), values)
    if dependence.is_serial:
        return replace(by_group, times=rows), "blocks"
    return by_group, "subjects"


def _has_group_per_fold(group_ids: IndexArray, values: Matrix) -> BoolArray:
    """Return whether each sample's class spans enough groups to be trained on and tested.

    If it does not, its groups are the class itself. A continuous target counts as one class.
    """
    classes = pd.Series(values if values.dtype.kind == "i" else np.zeros(len(values)))
    group_sizes = classes.groupby([classes, group_ids]).transform("size")
    # The inverse Simpson index is the effective number of groups in the class.
    sizes_by_class = group_sizes.groupby(classes)
    n_groups = sizes_by_class.transform("size") / sizes_by_class.transform("mean")
    return np.asarray(n_groups >= N_FOLDS)


def _list_notes(labels: pd.Series, data: PreprocessedData) -> list[str]:
    diagnostics = data.dataset.diagnostics
    notes = []
    if data.preprocessor.report["guessed_codes"]:
        notes.append("Detected missing-value sentinels were imputed before scoring.")
    if diagnostics.subsampled:
        notes.append(f"The comparison used the fitted subsample of {len(data.dataset):,} rows.")
    if diagnostics.n_twins:
        notes.append("Each duplicate is scored by its own label, on the same side of every split.")
    if n_missing := int(labels.isna().sum()):
        notes.append(
            f"Embedded but did not score {format_count(n_missing, 'row')} without a label."
        )
    return notes


def _list_warnings(labels: pd.Series) -> list[str]:
    # In scikit-learn, -1 marks an unlabeled sample. With only one other value, it is a class.
    if labels.dtype.kind not in "if" or labels.nunique() <= 2 or labels.min() != -1:
        return []
    n_marked = int((labels == -1).sum())
    if n_marked <= UNLABELED_WARNING_FRACTION * len(labels):
        return []
    return [
        f"{n_marked:,} rows have the label -1, which was scored like any other. "
        "If they are unlabelled, leave their labels empty."
    ]


def _standardize_target(values: FloatArray, duplicate_ids: IndexArray) -> tuple[FloatArray, float]:
    """Return the standardized `values`, and their standard deviation."""
    if np.isinf(values).any():
        raise ScoringError("The target holds infinity.")
    if len(np.unique(duplicate_ids)) < MIN_REGRESSION_SAMPLES:
        raise ScoringError(f"A continuous target needs {MIN_REGRESSION_SAMPLES} distinct rows.")
    if not np.ptp(values):
        raise ScoringError("The target has one value, so there is nothing to predict.")
    standardized = standardize_columns(values[:, None], slice(None))[:, 0]
    return standardized, float(np.ptp(values) / np.ptp(standardized))


def _encode_classes(labels: pd.Series, duplicate_ids: IndexArray) -> tuple[IndexArray, int]:
    """Return each row's class, or -1 if that is too rare, and the number of rare classes."""
    classes = labels.factorize()[0]
    class_sizes = pd.Series(duplicate_ids).groupby(classes).nunique().to_numpy()
    is_scored = class_sizes >= MIN_CLASS_SIZE
    n_scored_classes = int(is_scored.sum())
    if len(class_sizes) == 0:
        raise ScoringError("Every label is missing.")
    if len(class_sizes) == 1:
        raise ScoringError("The labels hold one class, and the SVM needs two.")
    if 2 * class_sizes[is_scored].sum() < class_sizes.sum():
        raise ScoringError(
            f"The {len(classes):,} rows have {len(class_sizes):,} different labels, so these look "
            "like identifiers, and there is nothing to predict."
        )
    if n_scored_classes == 1:
        raise ScoringError(
            f"Only one class has {MIN_CLASS_SIZE} or more distinct rows, and the SVM needs two."
        )
    if n_scored_classes > MAX_CLASSES:
        raise ScoringError(
            f"The labels hold {n_scored_classes:,} classes, and the limit is {MAX_CLASSES}. "
            "Merge some."
        )
    return np.where(is_scored[classes], classes, -1), len(class_sizes) - n_scored_classes
