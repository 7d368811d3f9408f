"""The criterion as published. It depends on the data's units, and is provided for comparison."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd

from lemdim.core.arrays import FloatArray, IndexArray, compute_squared_norms, sample_indices
from lemdim.core.exceptions import Parameter
from lemdim.core.hyperparameters import clip_n_neighbors
from lemdim.core.parallel import map_batches
from lemdim.criteria.base import (
    SAMPLED_ROWS,
    CandidateEmbedding,
    Criterion,
    ReferenceGeometry,
    TableRow,
)
from lemdim.geometry.graph import LandmarkShortestPaths, build_connected_neighbor_graph
from lemdim.geometry.log_euclidean import compute_matrix_log
from lemdim.geometry.points import BasePoints

# To bound its time when it is only reported for comparison, the criterion samples this many
# features from wider data, and then uses this many landmarks.
SAMPLED_FEATURES = 32
SAMPLED_LANDMARKS = 80


class PerFeature(Criterion):
    """The published criterion: the sum, over features, of Log-Euclidean distances of geodesics.

    It selects the candidate with the lowest cost. It depends on the units of the features, and is
    provided for comparison with the paper in docs/paper.md.

    Notes
    -----
    ``cost = Σ_f ‖Log D_f − Log D_Y‖``, a sum of Log-Euclidean distances [1]_. Each D holds the
    geodesic distances between at most 200 landmarks on the data's k-nearest-neighbor graph. The
    edge lengths of D_f come from feature f alone, and those of D_Y from the embedding, with its
    columns scaled to unit norm. Log takes ln|λ| of each eigenvalue λ.

    References
    ----------
    .. [1] Arsigny et al. (2006), for the Log-Euclidean distance.
    """

    name = "per-feature"
    label = "Per-feature cost"
    needs_features = True
    # Each feature's matrix logarithm is computed once per `n_neighbors`.
    batches_by_n_neighbors = True

    @property
    def _terms_column(self) -> str:
        return f"{self.column}_terms"

    def fit(self, reference: ReferenceGeometry, is_primary: bool) -> Self:
        """Select the landmarks and the distinct features.

        Parameters
        ----------
        reference : ReferenceGeometry
            The data that embeddings will be compared with. It must have features.
        is_primary : bool
            If false and there are over 32 features, the cost is estimated from a random sample of
            32 features and 80 landmarks.

        Returns
        -------
        self : PerFeature
            The fitted criterion.
        """
        data = reference.data
        n_features = 0 if data.matrix is None else data.matrix.shape[1]
        self._is_sampled = not is_primary and n_features > SAMPLED_FEATURES
        n_sampled = SAMPLED_FEATURES if self._is_sampled else n_features
        columns = sample_indices(n_features, n_sampled, reference.seed)
        features = data.features(Parameter("criterion", self.name), columns)
        self._feature_names = [data.get_feature_name(column) for column in columns]
        # Extrapolates the sum over the sampled features to all features.
        self._sum_scale = n_features / len(columns)
        n_landmarks = SAMPLED_LANDMARKS if self._is_sampled else SAMPLED_ROWS
        self._landmarks = sample_indices(len(features), n_landmarks, reference.seed)

        # Features that are equal up to a constant share one logarithm. Halving prevents overflow.
        shifted = np.ascontiguousarray((features / 2 - features[0] / 2).T)
        byte_keys = shifted.view(f"V{shifted[0].nbytes}").ravel()
        _, first_indices, self._distinct_indices = np.unique(
            byte_keys, return_index=True, return_inverse=True
        )
        self._distinct_features = features.T[first_indices]
        return super().fit(reference, is_primary)

    def evaluate_candidates(
        self, candidates: Sequence[CandidateEmbedding]
    ) -> list[dict[str, FloatArray]]:
        """Compute the cost and each feature's term, at each dimension of each fit.

        Parameters
        ----------
        candidates : sequence of CandidateEmbedding
            Fits that all have the same `n_neighbors`.

        Returns
        -------
        list of dict
            For each fit, the costs, of shape (n_dimensions,), in `column`, and the terms, of shape
            (n_dimensions, n_features), in that column with the suffix ``_terms``.
        """
        n_neighbors = candidates[0].neighborhood.effective_n_neighbors
        paths = NeighborGraphShortestPaths(self.reference.data.points, n_neighbors, self._landmarks)
        embedding_logs = np.array(
            [
                paths.compute_log_geodesics(_normalize_columns(candidate.coordinates[:, :d]))
                for candidate in candidates
                for d in candidate.dimensions
            ]
        )
        embedding_squares = np.sum(embedding_logs**2, axis=1, keepdims=True)

        def compute_batch(batch: slice) -> FloatArray:
            features = self._distinct_features[batch]
            logs = np.array([paths.compute_log_geodesics(feature[:, None]) for feature in features])
            squares = embedding_squares - 2 * embedding_logs @ logs.T + np.sum(logs**2, axis=1)
            return np.asarray(np.sqrt(np.maximum(squares, 0)))

        batches = map_batches(compute_batch, len(self._distinct_features), embedding_logs[0].nbytes)
        all_terms = np.hstack(batches)[:, self._distinct_indices]
        ends = np.cumsum([len(candidate.dimensions) for candidate in candidates])
        return [
            {self.column: self._sum_scale * terms.sum(axis=1), self._terms_column: terms}
            for terms in np.vsplit(all_terms, ends[:-1])
        ]

    def get_outputs(self, row: TableRow) -> dict[str, Any]:
        """Return each feature's term of the cost.

        Parameters
        ----------
        row : dict
            The table's row for the candidate that this criterion selected.

        Returns
        -------
        dict
            ``"feature_costs"`` is a Series indexed by feature name, and ``"features_sampled"`` is
            whether it covers only a sample of the features.
        """
        costs = pd.Series(row[self._terms_column], index=self._feature_names, name="cost")
        return {"feature_costs": costs, "features_sampled": self._is_sampled}


def _normalize_columns(coordinates: FloatArray) -> FloatArray:
    """Scale each nonzero column to unit norm."""
    return coordinates / np.where(coordinates.any(axis=0), np.linalg.norm(coordinates, axis=0), 1)


class NeighborGraphShortestPaths:
    """Shortest paths between landmarks on the data's neighbor graph, for any edge lengths."""

    def __init__(self, points: BasePoints, n_neighbors: int, landmarks: IndexArray) -> None:
        graph = build_connected_neighbor_graph(points, clip_n_neighbors(n_neighbors, len(points)))
        self._edges = graph.edges
        self._paths = LandmarkShortestPaths(graph, landmarks)

    def compute_geodesics(self, values: FloatArray) -> FloatArray:
        """Return the landmarks' geodesic distances if edge (i, j) has length ‖values_i − values_j‖.

        `values` has shape (n_points, n_columns), and the result (n_landmarks, n_landmarks).
        """
        offsets = values.take(self._edges[:, 0], axis=0) - values.take(self._edges[:, 1], axis=0)
        if values.shape[1] == 1:
            return self._paths(np.abs(offsets[:, 0]))
        return self._paths(np.sqrt(compute_squared_norms(offsets)))

    def compute_log_geodesics(self, values: FloatArray) -> FloatArray:
        """Return the matrix logarithm of ``compute_geodesics(values)``, flattened.

        Landmarks at distance zero, which are common for a pixel, are merged before the
        eigendecomposition. With E their membership matrix and S their counts, D = E D' Eᵀ has the
        nonzero eigenvalues of √S D' √S, and E / √S maps the eigenvectors back.
        """
        # Scale by a power of two, so that no sum of lengths overflows.
        _, exponent = np.frexp(np.abs(values).max())
        distances = self.compute_geodesics(np.ldexp(values, -int(exponent)))
        first_duplicates = (distances == 0).argmax(axis=1)
        distinct, inverse, counts = np.unique(
            first_duplicates, return_inverse=True, return_counts=True
        )
        weights = np.sqrt(np.outer(counts, counts))
        merged_distances = distances[distinct][:, distinct] * weights
        merged_log = compute_matrix_log(merged_distances, int(exponent) * np.log(2)) / weights
        return merged_log[inverse][:, inverse].ravel()
