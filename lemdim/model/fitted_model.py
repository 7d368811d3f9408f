"""A fitted embedding, with everything that is needed to apply it to new rows."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from lemdim.core.arrays import FloatArray, to_dense
from lemdim.core.exceptions import InputError
from lemdim.core.records import SelectionRecord
from lemdim.core.validation import as_matrix
from lemdim.embedding.other_reducers import PCAProjection
from lemdim.geometry.barycenter import compute_barycenter_weights
from lemdim.model.out_of_sample import OutOfSampleMapper, TransformResult
from lemdim.preprocessing.imputation import NeighborImputer
from lemdim.preprocessing.preprocessor import Preprocessor, Table


@dataclass(frozen=True)
class FittedModel:
    """The contents of a model file.

    Attributes
    ----------
    result : SelectionRecord
        The output of `Selection.to_dict`.
    embedding : ndarray of shape (n_samples, n_components)
        The coordinates of every training row.
    mapper : OutOfSampleMapper
        Maps preprocessed rows into the embedding.
    preprocessor : Preprocessor
        Converts the user's rows to those that `mapper` takes.
    layout : dict
        Where the command line found the feature columns, for later files without a header.
    """

    result: SelectionRecord
    embedding: FloatArray
    mapper: OutOfSampleMapper
    preprocessor: Preprocessor
    layout: dict[str, Any] = field(default_factory=dict)

    def transform(self, X: object) -> TransformResult:
        """Embed `X`, which has the columns and units of the training table."""
        matrix, report = self.preprocessor.transform_with_report(X, lambda: self._fallback_imputer)
        return replace(self.mapper.transform_new_samples(matrix), imputation=report)

    def inverse_transform(self, Y: object) -> Table:
        """Reconstruct rows, in the training table's columns and units, from coordinates `Y`."""
        coordinates = to_dense(as_matrix(Y))
        fitted_rows = self.mapper.get_fitted_rows()
        n_components = self.embedding.shape[1]
        if coordinates.shape[1] != n_components:
            raise InputError(
                f"The embedding has {n_components} coordinates, and X has {coordinates.shape[1]}."
            )
        projection = self.mapper.reducer_transform
        rows: FloatArray
        if isinstance(projection, PCAProjection):
            rows = coordinates @ projection.axes[:n_components] + projection.mean
        else:
            weights = compute_barycenter_weights(self.mapper.coordinates, coordinates)
            rows = to_dense(weights.interpolate_rows(fitted_rows))
        return self.preprocessor.inverse_transform(rows)

    @cached_property
    def _fallback_imputer(self) -> NeighborImputer:
        """An imputer for new rows, for use if the training rows had no missing values."""
        fitted_rows = self.mapper.get_fitted_rows()
        return NeighborImputer.from_matrix(fitted_rows, self.preprocessor.is_angular)
