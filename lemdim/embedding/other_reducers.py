"""Reducers outside the LLE family: Isomap, metric MDS, PCA, and any scikit-learn transformer.

scikit-learn takes a second to import, so it is imported on first use.
"""

from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from scipy.sparse import issparse
from scipy.sparse.linalg import ArpackError

from lemdim.core.arrays import FloatArray, Matrix, to_dense
from lemdim.core.exceptions import EmbeddingError, InputError, Parameter
from lemdim.core.hyperparameters import NeighborhoodParameters
from lemdim.core.parallel import map_batches
from lemdim.embedding.base import EmbeddingResult, Reducer
from lemdim.geometry.classical_mds import compute_classical_mds
from lemdim.geometry.graph import LandmarkShortestPaths, build_connected_neighbor_graph
from lemdim.geometry.points import CoordinatePoints
from lemdim.geometry.sample_set import SampleSet

# A scikit-learn transformer. That library has no type annotations.
Transformer: TypeAlias = Any

# SMACOF's convergence tolerance on the stress, fixed since scikit-learn's default varies.
SMACOF_TOLERANCE = 1e-6
# Near the smallest normal float64. It keeps a zero from being a divisor or a sign.
TINY = 1e-300


class IsomapReducer(Reducer):
    """Isomap: classical MDS of the shortest-path distances on the neighbor graph."""

    name = "isomap"
    has_neighbors = True
    has_reg = False
    is_nested = True
    is_local = True
    supports_screening = False

    def fit(
        self, data: SampleSet, neighborhood: NeighborhoodParameters, n_components: int
    ) -> EmbeddingResult:
        """Embed the geodesic distances between all pairs of points."""
        points = data.points
        graph = build_connected_neighbor_graph(points, neighborhood.effective_n_neighbors)
        shortest_paths = LandmarkShortestPaths(graph, np.arange(len(points)))
        geodesics = shortest_paths(graph.lengths)
        return EmbeddingResult(compute_classical_mds(geodesics, n_components), unit=points.unit)


class MDSReducer(Reducer):
    """Metric MDS, by scikit-learn's stress majorization (SMACOF)."""

    name = "mds"
    has_neighbors = False
    has_reg = False
    is_nested = False
    is_local = False
    supports_transform = False

    def fit(
        self, data: SampleSet, neighborhood: NeighborhoodParameters, n_components: int
    ) -> EmbeddingResult:
        """Minimize the stress from the classical MDS solution, so that nothing is random."""
        from sklearn.manifold import smacof

        indices = np.arange(len(data.points))
        distances = data.points.compute_distances(indices, indices)
        coordinates, _ = smacof(
            distances,
            n_components=n_components,
            init=compute_classical_mds(distances, n_components),
            n_init=1,
            eps=SMACOF_TOLERANCE,
        )
        return EmbeddingResult(coordinates, unit=data.points.unit)


class TransformerAdapter(Reducer):
    """Any transformer with `n_components`. Its `n_neighbors` and `reg`, if any, are searched too.

    The transformer is cloned, and `seed` replaces its ``random_state=None``.
    """

    is_nested = False
    is_local = False

    def __init__(self, transformer: Transformer, seed: int) -> None:
        from sklearn.base import clone

        self.template = clone(transformer)
        # A subclass may define its own name.
        self.name = getattr(self, "name", type(transformer).__name__)
        parameters = transformer.get_params()
        if "random_state" in parameters and parameters["random_state"] is None:
            self.template.set_params(random_state=seed)
        self.has_neighbors = "n_neighbors" in parameters
        self.has_reg = "reg" in parameters
        self.supports_transform = hasattr(transformer, "transform")

    def fit(
        self, data: SampleSet, neighborhood: NeighborhoodParameters, n_components: int
    ) -> EmbeddingResult:
        """Fit a copy of the transformer, and convert its failures to `EmbeddingError`."""
        parameters: dict[str, float] = {"n_components": n_components}
        if neighborhood.n_neighbors is not None:
            parameters["n_neighbors"] = neighborhood.n_neighbors
        if neighborhood.reg is not None:
            parameters["reg"] = neighborhood.reg
        transformer = deepcopy(self.template).set_params(**parameters)
        try:
            fit = self._fit_transformer(transformer, data)
        except InputError:
            raise
        except (ValueError, RuntimeError, ArpackError) as error:
            single_line_message = " ".join(str(error).split())
            raise EmbeddingError(single_line_message) from error
        if fit.coordinates.shape[1] < n_components or not np.isfinite(fit.coordinates).all():
            raise EmbeddingError(f"{self.name} returned too few finite coordinates")
        return fit

    def _fit_transformer(self, transformer: Transformer, data: SampleSet) -> EmbeddingResult:
        if data.matrix is None and "metric" in transformer.get_params():
            # Its `transform` would need distances to exactly these points, so new samples are
            # interpolated instead.
            distances = data.points.values * data.points.unit
            transformer.set_params(metric="precomputed")
            return EmbeddingResult(to_dense(transformer.fit_transform(distances)))
        features = data.features(Parameter("method", self.name))
        coordinates = to_dense(transformer.fit_transform(features))
        transform = partial(_transform_rows, transformer) if self.supports_transform else None
        return EmbeddingResult(coordinates, transform)


def _transform_rows(transformer: Transformer, rows: Matrix) -> FloatArray:
    return to_dense(transformer.transform(to_dense(rows)))


@dataclass(frozen=True)
class PCAProjection:
    """A fitted PCA: its `mean` (n_features,) and its `axes` (n_components, n_features)."""

    mean: FloatArray
    axes: FloatArray

    def __call__(self, rows: Matrix) -> FloatArray:
        """Project dense or sparse `rows`, to shape (n_rows, n_components)."""
        if issparse(rows):
            return np.asarray(rows @ self.axes.T - self.mean @ self.axes.T)
        return np.asarray((rows - self.mean) @ self.axes.T)


class PCAReducer(TransformerAdapter):
    """PCA, computed from the points, which are near unit scale. Wide data is never densified."""

    name = "pca"
    is_nested = True

    def __init__(self) -> None:
        from sklearn.decomposition import PCA

        super().__init__(PCA(svd_solver="full").set_output(transform="default"), seed=0)

    def _fit_transformer(self, transformer: Transformer, data: SampleSet) -> EmbeddingResult:
        # Requesting zero columns only raises `InputError` for precomputed distances.
        data.features(Parameter("method", self.name), np.arange(0))
        points = data.points
        [mean] = _combine_rows(np.full((1, len(points)), 1 / len(points)), data)
        if isinstance(points, CoordinatePoints):
            scores = transformer.fit_transform(points.values)
            axes = transformer.components_
        else:
            scores = compute_classical_mds(points.values, transformer.n_components)
            weights = (scores / np.maximum(np.sum(scores**2, axis=0), TINY)).T
            uncentered_axes = _combine_rows(weights, data)
            axes = (uncentered_axes - np.outer(weights.sum(axis=1), mean)) / points.unit
            # As in scikit-learn, the entry of each axis with the largest magnitude is positive.
            signs = np.sign(axes.max(axis=1) + axes.min(axis=1) + TINY)
            scores = scores * signs
            axes = axes * signs[:, None]
        return EmbeddingResult(scores, PCAProjection(mean, axes), unit=points.unit)


def _combine_rows(weights: FloatArray, data: SampleSet) -> FloatArray:
    """Return `weights` (n_sums, n_points) times the points' features, in batches of columns."""
    matrix: Matrix = data.matrix
    n_columns = matrix.shape[1]
    bytes_per_column = 8 * matrix.size // n_columns

    def combine_batch(columns: slice) -> FloatArray:
        return np.asarray(weights @ matrix[:, columns][data.rows])

    return np.hstack(map_batches(combine_batch, n_columns, bytes_per_column))
