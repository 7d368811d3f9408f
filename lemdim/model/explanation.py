"""Explanation of an embedding: reconstruction error, feature loadings and a PCA baseline."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.sparse import issparse

from lemdim.core.arrays import FloatArray, IndexArray, Matrix, select_evenly_spaced, to_dense
from lemdim.core.exceptions import EmbeddingError
from lemdim.core.hyperparameters import Hyperparameters, NeighborhoodParameters
from lemdim.core.parallel import map_batches, use_thread_pool
from lemdim.core.records import DriverRecord, ExplanationRecord
from lemdim.criteria.base import CandidateEmbedding, GroupwiseCriterion
from lemdim.embedding.base import EmbeddingResult, Reducer
from lemdim.embedding.component_alignment import fit_embedding, get_coordinates
from lemdim.embedding.other_reducers import PCAProjection
from lemdim.geometry.barycenter import compute_barycenter_weights
from lemdim.geometry.neighbors import BarycenterWeights
from lemdim.geometry.points import CENTROID_SAMPLE_SIZE, CoordinatePoints
from lemdim.model.out_of_sample import OutOfSampleMapper, TransformResult
from lemdim.model.spectra import find_bands, is_spectrum
from lemdim.preprocessing.dataset import TrainingSet
from lemdim.preprocessing.pipeline import PreprocessedData

# The number of points on which explained variance and neighbor recall are measured.
N_SAMPLED_POINTS = 500
# PCA is cross-validated with this many folds, within this many leading components.
N_PCA_FOLDS = 5
MAX_PCA_COMPONENTS = 200
# A feature's dependence on a coordinate is the standard deviation of its means in this many bins.
N_BINS = 10
# The summary computes the errors of at most this many points and this many outliers.
MAX_SUMMARY_POINTS = 5000
MAX_SUMMARY_OUTLIERS = 500
# The summary lists this many rows, and this many features for each of this many coordinates.
N_WORST_ROWS = 5
N_TOP_FEATURES = 3
MAX_LISTED_COORDINATES = 6
# Feature means, standard deviations and correlations are estimated from this many points.
N_REFERENCE_POINTS = 100
# The k of the k-nearest-neighbor recall.
N_RECALL_NEIGHBORS = 10
# Batching of unfitted rows: the bytes for each one's weights, and the smallest batch.
WEIGHT_BYTES = 1024
MIN_BATCH_ROWS = 256


@dataclass(frozen=True)
class EmbeddingExplainer:
    """Diagnostics of one embedding, each computed on first use.

    Attributes
    ----------
    data : PreprocessedData
        The input rows and the training set.
    neighborhood : NeighborhoodParameters
        The embedding's `n_neighbors` and `reg`.
    mapper : OutOfSampleMapper
        Holds the embedding's coordinates.
    reducer : Reducer
        The method that computed the embedding.
    dimensions : list of int
        The values of d that `variance_explained` covers, in ascending order.
    n_jobs : int or None
        The number of threads.
    """

    data: PreprocessedData
    neighborhood: NeighborhoodParameters
    mapper: OutOfSampleMapper
    reducer: Reducer
    dimensions: list[int]
    n_jobs: int | None

    @property
    def dataset(self) -> TrainingSet:
        """The training set."""
        return self.data.dataset

    @cached_property
    def training_result(self) -> TransformResult:
        """The embedding of every input row."""
        return self.mapper.transform_training_samples(self.data.matrix, self.dataset.point_indices)

    @cached_property
    def explained(self) -> float:
        """The fraction of the variance that leave-one-out reconstruction explains."""
        return self._compute_explained(self.mapper.coordinates, self.mapper.reducer_transform)

    @cached_property
    def variance_explained(self) -> pd.DataFrame:
        """The held-out explained variance of the reducer and of PCA, indexed by d."""
        explained_by_dimension = {}
        embedding = None
        with use_thread_pool(self.n_jobs):
            # In descending order, so that a nested reducer is fitted only once.
            for d in reversed(self.dimensions):
                if embedding is None or not self.reducer.is_nested:
                    try:
                        embedding = fit_embedding(self.dataset, self.reducer, self.neighborhood, d)
                    except EmbeddingError:
                        continue
                if d == self.mapper.coordinates.shape[1]:
                    explained_by_dimension[d] = self.explained
                else:
                    coordinates = get_coordinates(self.dataset, embedding, d)
                    explained_by_dimension[d] = self._compute_explained(
                        coordinates, embedding.transform
                    )
        table = pd.DataFrame({"explained": explained_by_dimension}).sort_index()
        table["pca"] = self._get_pca_explained(table.index.to_numpy())
        return table.rename_axis("n_components")

    @cached_property
    def row_errors(self) -> FloatArray:
        """Each input row's leave-one-out reconstruction error, in units of the data's radius."""
        with use_thread_pool(self.n_jobs):
            return self._compute_row_errors(np.arange(len(self.dataset.point_indices)))

    @cached_property
    def slopes(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """`drivers` and `dependence`, which are computed together.

        Both are regressions over the points, because a step from a single point would often leave
        a curved embedding.
        """
        rows = self.mapper.get_fitted_rows()
        unit = np.abs(self.mapper.coordinates).max()
        scaled = self.mapper.coordinates / unit
        centered = scaled - np.mean(scaled, axis=0)
        slopes = to_dense(np.linalg.pinv(centered) @ rows).T / unit
        stds = _compute_conditional_mean_stds(rows, centered)
        magnitudes = np.empty_like(slopes)
        for index, column in enumerate(centered.T):
            magnitudes[:, index] = stds[index] / (unit * column.std() or np.inf)
        magnitudes = np.maximum(magnitudes, np.abs(slopes))
        names = [self.dataset.get_feature_name(index) for index in range(rows.shape[1])]
        columns = [f"dim_{index + 1}" for index in range(centered.shape[1])]
        return pd.DataFrame(slopes, names, columns), pd.DataFrame(magnitudes, names, columns)

    @property
    def drivers(self) -> pd.DataFrame:
        """The least-squares slope of each feature (row) on each coordinate (column)."""
        drivers, _ = self.slopes
        return drivers

    @property
    def dependence(self) -> pd.DataFrame:
        """The magnitude of each feature's dependence on each coordinate, linear or not."""
        _, dependence = self.slopes
        return dependence

    @cached_property
    def has_spectrum(self) -> bool:
        """Whether the features form a spectrum, so that adjacent ones vary together."""
        if issparse(self.dataset.matrix) or self.data.preprocessor.report["categories"]:
            return False
        return is_spectrum(self.sample_reference_rows())

    def sample_reference_rows(self) -> FloatArray:
        """Return at most `N_REFERENCE_POINTS` evenly spaced fitted rows, as a dense array."""
        indices = select_evenly_spaced(len(self.mapper.coordinates), N_REFERENCE_POINTS)
        return to_dense(self.mapper.get_fitted_rows()[indices])

    def summarize_explanation(self) -> ExplanationRecord:
        """Return the figures of the summary, in time that does not grow with the input's rows."""
        dataset = self.dataset
        rows = dataset.first_rows[select_evenly_spaced(len(dataset), MAX_SUMMARY_POINTS)]
        if self.data.matrix is not None:
            outliers = dataset.diagnostics.outliers[:MAX_SUMMARY_OUTLIERS]
            rows = np.union1d(rows, np.array(outliers, np.intp))
        with use_thread_pool(self.n_jobs), np.errstate(over="ignore", invalid="ignore"):
            errors = self._compute_row_errors(rows)
            worst_indices = np.argsort(-errors, kind="stable")[:N_WORST_ROWS]
            return {
                "explained": self.explained,
                "pca": float(self._get_pca_explained(self.mapper.coordinates.shape[1])),
                "n_rows_checked": len(rows),
                "median_error": float(np.median(errors)),
                "worst_rows": [
                    {"row": int(rows[index]), "error": float(errors[index])}
                    for index in worst_indices
                ],
                "drivers": [] if dataset.matrix is None else self._list_top_features(),
            }

    def _list_top_features(self) -> list[list[DriverRecord]]:
        """Return, for each leading coordinate, the features or bands that depend on it most."""
        return [self._list_drivers(name) for name in self.drivers.columns[:MAX_LISTED_COORDINATES]]

    def _list_drivers(self, coordinate_name: str) -> list[DriverRecord]:
        names = self.drivers.index
        slopes = self.drivers[coordinate_name].to_numpy()
        magnitudes = self.dependence[coordinate_name].to_numpy()

        def describe_feature(index: int) -> DriverRecord:
            return {"feature": names[index], "slope": slopes[index], "size": magnitudes[index]}

        if not self.has_spectrum:
            # A feature is ranked by its slope, unless most of its dependence is nonlinear.
            scores = np.where(2 * np.abs(slopes) >= magnitudes, np.abs(slopes), magnitudes)
            return list(map(describe_feature, np.argsort(-scores, kind="stable")[:N_TOP_FEATURES]))
        drivers = []
        for band in find_bands(slopes)[:N_TOP_FEATURES]:
            driver = describe_feature(band[np.abs(slopes[band]).argmax()])
            driver["band"] = [names[band[0]], names[band[-1]]]
            drivers.append(driver)
        return drivers

    def _compute_explained(self, coordinates: FloatArray, reducer_transform: object) -> float:
        """Return the held-out fraction of the variance that `coordinates` explain."""
        if isinstance(reducer_transform, PCAProjection):
            return float(self._get_pca_explained(coordinates.shape[1]))
        errors = self._compute_point_errors(coordinates, self._sampled_indices)
        return float(1 - np.mean(errors**2))

    def _compute_point_errors(self, coordinates: FloatArray, indices: IndexArray) -> FloatArray:
        """Return the leave-one-out reconstruction errors of the training points at `indices`."""
        points = self.dataset.points
        weights = compute_barycenter_weights(coordinates, coordinates[indices], indices)
        return points.compute_residual_norms(points.values[indices], weights) / self._radius

    def _compute_row_errors(self, rows: IndexArray) -> FloatArray:
        """Return the reconstruction errors of the input rows at the indices `rows`."""
        points = self.dataset.points
        coordinates = self.mapper.coordinates
        point_indices = self.dataset.point_indices[rows]
        is_fitted = point_indices >= 0
        errors = np.empty(len(rows))
        distinct_indices, inverse = np.unique(point_indices[is_fitted], return_inverse=True)
        errors[is_fitted] = self._compute_point_errors(coordinates, distinct_indices)[inverse]

        unfitted = np.flatnonzero(~is_fitted)
        row_coordinates = self.training_result.coordinates

        def compute_batch_errors(batch: slice) -> None:
            batch_rows = rows[unfitted[batch]]
            queries = self.data.encode_queries(batch_rows)
            weights = compute_barycenter_weights(coordinates, row_coordinates[batch_rows])
            errors[unfitted[batch]] = points.compute_residual_norms(queries, weights) / self._radius

        row_bytes = WEIGHT_BYTES + points.values[0].nbytes
        map_batches(compute_batch_errors, len(unfitted), row_bytes, MIN_BATCH_ROWS)
        return errors

    def _get_pca_explained(self, dimensions: ArrayLike) -> FloatArray:
        return np.asarray(self._pca_explained.take(np.asarray(dimensions) - 1, mode="clip"))

    @cached_property
    def _pca_explained(self) -> FloatArray:
        """PCA's cross-validated explained variance on the sampled points, at d = 1, 2, ..."""
        components = self.dataset.signal.components[:, :MAX_PCA_COMPONENTS]
        # The origin must be the centroid from which `_radius` is measured.
        centroid_indices = select_evenly_spaced(len(components), CENTROID_SAMPLE_SIZE)
        components = components - components[centroid_indices].mean(axis=0)
        sampled = self._sampled_indices
        fold_ids = np.arange(len(components)) % N_PCA_FOLDS
        sums_of_squares = np.zeros(components.shape[1], components.dtype)
        for fold in range(N_PCA_FOLDS):
            mean = components[fold_ids != fold].mean(axis=0)
            train = components[fold_ids != fold] - mean
            test = components[sampled[fold_ids[sampled] == fold]]
            axes = np.linalg.eigh(train.T @ train)[1][:, ::-1]
            sums_of_squares += np.square((test - mean) @ axes).sum(axis=0).cumsum()
            # The mean is also fitted without the test points, so its error counts too.
            sums_of_squares -= np.sum((test - mean) ** 2 - test**2)
        return np.asarray(np.minimum(sums_of_squares / len(sampled) / self._radius**2, 1))

    @cached_property
    def _sampled_indices(self) -> IndexArray:
        return select_evenly_spaced(len(self.dataset), N_SAMPLED_POINTS)

    @cached_property
    def _radius(self) -> float:
        """The root mean square distance of the sampled points from the centroid of all points."""
        return self.dataset.points.compute_radius(self._sampled_indices)


def _compute_conditional_mean_stds(rows: Matrix, coordinates: FloatArray) -> list[FloatArray]:
    """Return, for each coordinate, the standard deviation of every feature's binned means."""
    n_points = len(coordinates)
    n_bins = min(N_BINS, n_points // 2)
    n_used = n_points // (2 * n_bins) * 2 * n_bins
    mean = to_dense(rows.mean(axis=0))
    scale = float(abs(rows).max())

    def compute_bin_deviations(bins: IndexArray) -> FloatArray:
        bin_means = BarycenterWeights.from_uniform_weights(bins).interpolate_rows(rows)
        return (to_dense(bin_means) - mean) / scale

    stds = []
    for column in coordinates.T:
        order = np.argsort(column, kind="stable")
        bins = order[select_evenly_spaced(n_points, n_used)].reshape(n_bins, -1)
        # The two halves of a bin have independent noise, so their product is unbiased.
        products = compute_bin_deviations(bins[:, 0::2]) * compute_bin_deviations(bins[:, 1::2])
        stds.append(scale * np.sqrt(products.mean(axis=0).clip(0)))
    return stds


@dataclass(frozen=True)
class PCABaseline:
    """Quality measures of the selected embedding, and of PCA with the same dimension.

    Attributes
    ----------
    criterion : str
        The name of the criterion.
    cost, pca_cost : float
        The criterion's cost of the selected embedding, and of PCA's.
    neighbors_kept, pca_neighbors_kept : float
        The 10-nearest-neighbor recall of the selected embedding, and of PCA's.
    """

    criterion: str
    cost: float
    pca_cost: float
    neighbors_kept: float
    pca_neighbors_kept: float


def compute_pca_baseline(
    dataset: TrainingSet,
    groupwise_criterion: GroupwiseCriterion,
    candidate: Hyperparameters,
    cost: float,
    embedding: EmbeddingResult,
) -> PCABaseline:
    """Compare `embedding`, which has the given `cost` at `candidate`, with PCA."""
    d = candidate.n_components
    coordinates = get_coordinates(dataset, embedding, d)
    components = dataset.signal.components[:, :d]
    pca_coordinates = np.pad(components, [(0, 0), (0, d - components.shape[1])])
    pca_candidate = CandidateEmbedding(
        candidate.neighborhood, pca_coordinates, [d], EmbeddingResult(pca_coordinates)
    )
    [pca_row] = groupwise_criterion.evaluate_candidates([pca_candidate])
    criterion = groupwise_criterion.criterion
    return PCABaseline(
        criterion=criterion.name,
        cost=float(cost),
        pca_cost=float(pca_row[criterion.column]),
        neighbors_kept=compute_neighbor_recall(dataset, coordinates),
        pca_neighbors_kept=compute_neighbor_recall(dataset, pca_coordinates),
    )


def compute_neighbor_recall(dataset: TrainingSet, coordinates: FloatArray) -> float:
    """Return the fraction of the points' nearest neighbors that are so in `coordinates` too."""
    k = min(N_RECALL_NEIGHBORS, len(dataset) // 2)
    sampled = select_evenly_spaced(len(dataset), N_SAMPLED_POINTS)
    input_neighbors = dataset.points.find_neighbors(k).indices[sampled]
    scaled = coordinates / (np.abs(coordinates).max() or 1)
    # One more, because each point is its own nearest.
    output_neighbors = CoordinatePoints(scaled).find_nearest(scaled[sampled], k + 1).indices
    return float((input_neighbors[:, :, None] == output_neighbors[:, None, :]).any(axis=2).mean())
