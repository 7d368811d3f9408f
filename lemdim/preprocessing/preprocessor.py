"""The transformation from the user's table to the matrix that is embedded."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, TypeAlias, get_args

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.sparse import issparse

from lemdim.core.arrays import (
    BoolArray,
    FloatArray,
    Matrix,
    copy_to_dense,
    get_stored_values,
    select_evenly_spaced,
    to_dense,
)
from lemdim.core.column_matching import find_required_columns
from lemdim.core.exceptions import InputError, Parameter
from lemdim.core.limits import UNSCALED_METRICS, MetricName
from lemdim.core.parameter_checks import check_choice
from lemdim.core.records import PreparationRecord
from lemdim.core.validation import (
    SYMMETRY_TOLERANCE,
    as_matrix,
    as_table,
    compute_count_sqrt,
    is_anndata,
    is_categorical_dtype,
    normalize_rows,
)
from lemdim.preprocessing.categorical import CategoricalEncoder, Column
from lemdim.preprocessing.encoders import check_in_range
from lemdim.preprocessing.imputation import NeighborImputer, densify_for_imputation
from lemdim.preprocessing.imputation_report import ImputationReport
from lemdim.preprocessing.scaling import N_SAMPLE_ROWS, TrimmedStandardScaler, has_mixed_units
from lemdim.preprocessing.sentinel_detection import MissingValues, match_sentinel, resolve_sentinels

# The metrics that compare only the directions of rows.
ANGULAR_METRICS = ("cosine", "hellinger")
# Row totals of counts are unequal if the upper quantile is this many times the lower one.
UNEQUAL_TOTALS_RATIO = 3
TOTAL_QUANTILES = (0.1, 0.9)
# Pixels, flags and ratings attain their maximum more times than this; counts have no upper bound.
MAX_TIES_AT_MAXIMUM = 3

# A DataFrame, a NumPy array or a SciPy CSR array, as `as_table` returns.
Table: TypeAlias = Matrix


@dataclass(frozen=True)
class Preprocessor:
    """The fitted column transformations, which apply equally to training rows and new rows.

    In order, they match columns by name, mask sentinels, standardize, one-hot encode, impute and
    normalize rows. The output has the numeric columns first, and then one column per level.

    Attributes
    ----------
    metric : str
        The name of the metric.
    n_columns : int
        The number of feature columns, numeric and categorical.
    names : list of str or None
        The names of those columns.
    sentinels : ndarray of shape (n_sentinels, n_numeric_columns)
        Each missing-value sentinel in the columns where it applies, and NaN elsewhere.
    categories : tuple of CategoricalEncoder
        An encoder for each categorical column, in column order.
    empty_columns : tuple of int
        The indices, among the numeric columns, of those with no training value. They become 0.
    scaler : TrimmedStandardScaler or None
        Standardizes the numeric columns.
    imputer : NeighborImputer or None
        Present only if the training rows had missing values.
    stored_report : PreparationRecord or None
        See `report`. None during the fit, and from a model file that has no report.
    excluded_columns : dict of int to str
        The index in the training table and the name of each column that was not a feature.
    """

    metric: str
    n_columns: int
    names: list[str] | None
    sentinels: FloatArray
    categories: tuple[CategoricalEncoder, ...] = ()
    empty_columns: tuple[int, ...] = ()
    scaler: TrimmedStandardScaler | None = None
    imputer: NeighborImputer | None = None
    stored_report: PreparationRecord | None = None
    excluded_columns: dict[int, str] = field(default_factory=dict)

    @classmethod
    def fit_transform(
        cls,
        X: object,
        metric: str = "euclidean",
        standardise: bool | Literal["auto"] = False,
        missing: MissingValues = "auto",
        categories: ArrayLike | None = None,
        excluded_columns: Sequence[str] = (),
    ) -> tuple["Preprocessor", Matrix]:
        """Return a preprocessor fitted to `X`, and the transformed `X`.

        `excluded_columns` names those that are not features. The other parameters are those of
        `select_dimension`. A numeric matrix that needs no transformation is not copied.
        """
        check_choice("metric", metric, get_args(MetricName))
        table, names = as_table(X)
        excluded_indices = find_required_columns(excluded_columns, names or (), "the columns")
        if excluded_indices:
            table = _drop_columns(table, excluded_indices)
            names = np.delete(np.array(names, object), excluded_indices).tolist()
        categorical_indices = _find_categorical_columns(table, names, categories)
        standardise = _resolve_standardise(standardise, metric, bool(categorical_indices))
        numeric = _get_numeric_columns(table, categorical_indices, metric)
        declared = [] if isinstance(missing, str | None) else np.ravel(missing).tolist()
        declared = [value for value in declared if pd.notna(value)]
        if declared and metric == "precomputed":
            raise InputError(
                Parameter("metric", metric), " needs every distance, so none can be missing."
            )
        sentinels = resolve_sentinels(numeric, None if metric == "precomputed" else missing)
        encoders = tuple(
            CategoricalEncoder.from_column(index, _get_column(table, index), declared)
            for index in categorical_indices
        )
        excluded = dict(sorted(zip(excluded_indices, excluded_columns, strict=True)))
        preprocessor = cls(
            metric, table.shape[1], names, sentinels, encoders, excluded_columns=excluded
        )

        masked = preprocessor._mask_sentinels(numeric)
        if standardise == "auto":
            standardise = not issparse(masked) and has_mixed_units(masked)
        n_samples, n_numeric = numeric.shape
        # Without missing values, the mask has no rows, which saves memory.
        missing_mask = np.isnan(masked) if _has_nan(masked) else np.zeros((0, n_numeric), bool)
        preprocessor = replace(
            preprocessor,
            empty_columns=tuple(np.flatnonzero(missing_mask.sum(axis=0) == n_samples).tolist()),
            scaler=TrimmedStandardScaler.from_matrix(masked) if standardise and n_numeric else None,
        )

        matrix = preprocessor._scale_and_encode(masked, table)
        if _has_nan(matrix):
            imputer = NeighborImputer.from_matrix(matrix, preprocessor.is_angular)
            preprocessor = replace(preprocessor, imputer=imputer)
        report = preprocessor._build_report(
            numeric,
            masked,
            missing_mask,
            declared_sentinels=declared,
            needs_conversion=_needs_conversion(X, table),
        )
        matrix = preprocessor._impute_and_normalize(matrix, preprocessor.imputer)
        return replace(preprocessor, stored_report=report), matrix

    def transform(self, X: object) -> Matrix:
        """Transform new rows. Columns are matched by name if both `X` and the fit have names."""
        matrix, _ = self.transform_with_report(X)
        return matrix

    def transform_with_report(
        self, X: object, get_fallback_imputer: Callable[[], NeighborImputer] | None = None
    ) -> tuple[Matrix, ImputationReport]:
        """Return the output of `transform`, and a report of the cells that it imputed.

        `get_fallback_imputer` is called if `X` has missing values and the training rows had none.
        """
        table = self._select_fitted_columns(X)
        numeric = _get_numeric_columns(table, self._categorical_indices, self.metric)
        matrix = self._scale_and_encode(self._mask_sentinels(numeric), table)
        if self.metric == "precomputed":
            tolerance = SYMMETRY_TOLERANCE * abs(float(matrix.max()))
            if matrix.min() < -tolerance:
                raise InputError(f"Distances cannot be negative, and one is {matrix.min():g}.")
        imputer = self.imputer
        if imputer is None and get_fallback_imputer is not None and _has_nan(matrix):
            imputer = get_fallback_imputer()
        report = self._build_imputation_report(matrix, table)
        return self._impute_and_normalize(matrix, imputer), report

    def inverse_transform(self, rows: FloatArray) -> Table:
        """Return `rows` in the input's columns and units, as a DataFrame if any is categorical.

        Row norms are not stored, so the cosine metric gives directions, and the Hellinger metric
        proportions.
        """
        if self.metric == "hellinger":
            return normalize_rows(rows.clip(0), self.metric) ** 2
        if self.metric == "cosine":
            # The typical norm of a standardized row is sqrt(n_columns).
            norm = 1.0 if self.scaler is None else self.n_columns**0.5
            rows = normalize_rows(rows, self.metric) * norm
        widths = [self.sentinels.shape[1], *(len(encoder.levels) for encoder in self.categories)]
        numeric, *blocks, _ = np.hsplit(copy_to_dense(rows), np.cumsum(widths))
        if self.scaler is not None:
            numeric = numeric * self.scaler.scale + self.scaler.mean
        numeric[:, self.empty_columns] = np.nan
        if not self.categories:
            return numeric
        frame = pd.DataFrame(numeric)
        for encoder, block in zip(self.categories, blocks, strict=True):
            index = encoder.column_index
            frame.insert(index, f"category {index}", encoder.inverse_transform(block))
        return frame.set_axis(self.columns or range(self.n_columns), axis=1)

    @property
    def report(self) -> PreparationRecord:
        """What `fit_transform` did, as it appears under "preparation" in a JSON result."""
        if self.stored_report is None:
            raise InputError("The model file has no preprocessing report.")
        return self.stored_report

    @property
    def columns(self) -> list[str] | None:
        """The column names that new tables must have. None for a DataFrame's default 0, 1, 2."""
        return None if _are_default_names(self.names) else self.names

    @property
    def input_names(self) -> list[str] | None:
        """The names of the training table's columns, including `excluded_columns`."""
        names = list(self.names or ())
        for index, name in self.excluded_columns.items():
            names.insert(index, name)
        return None if _are_default_names(names) else names

    @property
    def feature_names(self) -> list[str] | None:
        """The output's column names: the numeric columns, then each level, as in "soil=clay"."""
        if not self.categories:
            return self.names
        names = self.names or [f"x{index}" for index in range(self.n_columns)]
        numeric_names = np.delete(np.array(names, object), self._categorical_indices)
        level_names = [
            f"{names[encoder.column_index]}={level}"
            for encoder in self.categories
            for level in encoder.levels
        ]
        return [*numeric_names, *level_names]

    @property
    def is_angular(self) -> bool:
        """Whether the metric compares only the directions of rows."""
        return self.metric in ANGULAR_METRICS

    @property
    def _categorical_indices(self) -> list[int]:
        return [encoder.column_index for encoder in self.categories]

    def _select_fitted_columns(self, X: object) -> Table:
        """Return the fitted columns of `X`, in the fitted order."""
        table, names = as_table(X)
        are_both_named = self.columns and not _are_default_names(names)
        # Default labels are matched only if they are a permutation of the other side's.
        if names != self.names and (
            are_both_named or sorted(names or ()) == sorted(self.names or ())
        ):
            indices = find_required_columns(self.names or (), names or (), "the fitted columns")
            table = _select_columns(table, indices)
        elif table.shape[1] - len(self.excluded_columns) == self.n_columns < table.shape[1]:
            table = _drop_columns(table, list(self.excluded_columns))
        if table.shape[1] != self.n_columns:
            raise InputError(
                f"X has {table.shape[1]} features, but lemdim is expecting {self.n_columns} "
                "features as input, as it was fitted on."
            )
        return table

    def _mask_sentinels(self, numeric: Matrix) -> Matrix:
        """Return `numeric` with NaN for the sentinels, and dense if any value is missing."""
        if issparse(numeric):
            has_sentinels = np.isin(self.sentinels, [0, *np.unique(numeric.data)]).any()
            if not (has_sentinels or self.empty_columns or _has_nan(numeric)):
                return numeric
            numeric = densify_for_imputation(numeric)
        for sentinel in self.sentinels:
            is_sentinel = match_sentinel(numeric, sentinel)
            if is_sentinel.any():
                numeric = np.where(is_sentinel, np.nan, numeric)
        return numeric

    def _scale_and_encode(self, numeric: Matrix, table: Table) -> Matrix:
        """Scale the `numeric` columns, and append the encoded categorical columns of `table`."""
        if self.empty_columns:
            numeric = copy_to_dense(numeric)
            numeric[:, self.empty_columns] = 0
        if self.scaler is not None:
            numeric = self.scaler.transform(numeric)
            check_in_range(numeric, np.finfo(float).max)
        if self.categories:
            blocks = [
                encoder.transform(_get_column(table, encoder.column_index))
                for encoder in self.categories
            ]
            return np.hstack([to_dense(numeric), *blocks])
        return compute_count_sqrt(numeric) if self.metric == "hellinger" else numeric

    def _impute_and_normalize(self, matrix: Matrix, imputer: NeighborImputer | None) -> Matrix:
        """Impute missing values, and scale rows to unit norm if the metric is angular."""
        if _has_nan(matrix):
            if imputer is None:
                as_matrix(matrix)  # Raises an InputError that locates the missing values.
            else:
                matrix = imputer.transform(to_dense(matrix))
            if self.metric == "hellinger":
                matrix = matrix.clip(0)
        return normalize_rows(matrix, self.metric) if self.is_angular else matrix

    def _build_imputation_report(self, matrix: Matrix, table: Table) -> ImputationReport:
        """Locate the NaNs of the encoded `matrix`, and the values of `table` that lack a level."""
        labels: Sequence[str | int] = self.columns or range(self.n_columns)
        masks = {}
        if _has_nan(matrix):
            numeric_indices = np.delete(range(self.n_columns), self._categorical_indices).tolist()
            masks = dict(zip(numeric_indices, np.isnan(matrix).T, strict=False))
        report = self.stored_report
        declared_sentinels = report["codes"] if report and not report.get("guessed_codes") else []
        unseen_levels = {}
        for encoder in self.categories:
            index = encoder.column_index
            column = _get_column(table, index)
            masks[index], levels = encoder.find_unencoded_values(column, declared_sentinels)
            if levels:
                unseen_levels[labels[index]] = levels
        masks = {index: masks[index] for index in sorted(masks) if masks[index].any()}
        return ImputationReport(
            n_values=sum(int(mask.sum()) for mask in masks.values()),
            row_indices=np.flatnonzero(np.any(list(masks.values()), axis=0)).tolist(),
            columns=[labels[index] for index in masks],
            unseen_levels=unseen_levels,
        )

    def _build_report(
        self,
        numeric: Matrix,
        masked: Matrix,
        missing_mask: BoolArray,
        *,
        declared_sentinels: list[float],
        needs_conversion: bool,
    ) -> PreparationRecord:
        """Describe the fit. Columns are identified by name, or by index if they have none."""
        labels = np.array(self.names or range(self.n_columns), object)
        numeric_labels = np.delete(labels, self._categorical_indices)
        trimmed_columns = [] if self.scaler is None else list(self.scaler.trimmed_columns)
        is_low_precision = numeric.dtype.kind == "f" and numeric.dtype.itemsize < 8
        differs_from_standard_scaler = self.scaler is not None and (
            trimmed_columns or is_low_precision or issparse(numeric)
        )
        differs_from_scikit_learn = (
            missing_mask.size or self.categories or differs_from_standard_scaler or needs_conversion
        )
        sentinel_values = np.fmax.reduce(self.sentinels, axis=1, initial=-np.inf).tolist()
        if declared_sentinels:  # They also apply if no column is numeric.
            sentinel_values = np.unique(declared_sentinels).astype(float).tolist()
        n_missing_by_row = missing_mask.sum(axis=1)
        n_missing_by_column = missing_mask.sum(axis=0)
        return {
            "standardised": self.scaler is not None,
            "stray_columns": numeric_labels[trimmed_columns].tolist(),
            "n_filled": int(n_missing_by_row.sum()),
            "n_filled_rows": int(np.count_nonzero(n_missing_by_row)),
            "filled_columns": numeric_labels[n_missing_by_column > 0].tolist(),
            "thin_rows": np.flatnonzero(2 * n_missing_by_row > self.n_columns).tolist(),
            "thin_columns": numeric_labels[2 * n_missing_by_column > len(missing_mask)].tolist(),
            "codes": sentinel_values,
            "categories": labels[self._categorical_indices].tolist(),
            "unequal_totals": _find_unequal_totals(masked) if self.metric == "euclidean" else None,
            "is_plain": not differs_from_scikit_learn,
            "guessed_codes": len(self.sentinels) > 0 and not declared_sentinels,
        }


def _needs_conversion(X: object, table: Table) -> bool:
    """Return whether scikit-learn would reject `X`, or read other features than `table` from it."""
    label_types = {isinstance(label, str) for label in getattr(table, "columns", ())}
    has_mixed_labels = label_types == {False, True}
    return is_anndata(X) or has_mixed_labels or getattr(X, "shape", table.shape) != table.shape


def _find_categorical_columns(
    table: Table, names: list[str] | None, categories: ArrayLike | None
) -> list[int]:
    """Return the sorted indices of the columns in `categories` or with a categorical dtype."""
    requested = [] if categories is None else list(np.ravel(np.array(categories, object)))
    indices = find_required_columns(requested, names or range(table.shape[1]), "the categories")
    for index, dtype in enumerate(getattr(table, "dtypes", ())):
        if is_categorical_dtype(dtype):
            indices.append(index)
    return sorted(set(indices))


def _resolve_standardise(
    standardise: bool | Literal["auto"], metric: str, has_categories: bool
) -> bool | Literal["auto"]:
    """Resolve "auto" where the arguments determine it, and reject scaling that `metric` forbids."""
    if standardise == "auto" and (has_categories or metric in UNSCALED_METRICS):
        standardise = has_categories
    if (standardise or has_categories) and metric in UNSCALED_METRICS:
        cause = Parameter("categories") if has_categories else Parameter("standardise", True)
        raise InputError(
            cause, " would distort the distances of ", Parameter("metric", metric), "."
        )
    return standardise


def _are_default_names(names: list[str] | None) -> bool:
    return names is None or all(name == str(index) for index, name in enumerate(names))


def _get_numeric_columns(table: Table, categorical_indices: list[int], metric: str) -> Matrix:
    """Return the non-categorical columns of `table` as a validated matrix."""
    if len(categorical_indices) == table.shape[1] > 0:
        return np.empty((table.shape[0], 0))
    if categorical_indices:
        table = _drop_columns(table, categorical_indices)
    if metric == "precomputed" and issparse(table):
        raise InputError(Parameter("metric", metric), " needs every distance, not a sparse matrix.")
    return as_matrix(table, allow_nan=metric != "precomputed")


def _select_columns(table: Table, indices: ArrayLike) -> Table:
    if isinstance(table, pd.DataFrame):
        return table.iloc[:, np.asarray(indices, np.intp)]
    return table[:, indices]


def _drop_columns(table: Table, indices: list[int]) -> Table:
    return _select_columns(table, np.delete(range(table.shape[1]), indices))


def _get_column(table: Table, index: int) -> Column:
    column = _select_columns(table, [index])
    return pd.DataFrame(to_dense(column) if issparse(column) else column).iloc[:, 0]


def _has_nan(matrix: Matrix) -> bool:
    # The minimum propagates NaN, and needs no mask of the matrix's size.
    return bool(np.isnan(get_stored_values(matrix).min(initial=0)))


def _find_unequal_totals(numeric: Matrix) -> list[float] | None:
    """Return the `TOTAL_QUANTILES` of the row totals, if `numeric` is counts and they differ."""
    if np.any(get_stored_values(numeric[:1]) % 1 > 0):
        return None
    sample = numeric[select_evenly_spaced(numeric.shape[0], N_SAMPLE_ROWS)]
    if not issparse(sample):
        sample = np.nan_to_num(sample)
    values = get_stored_values(sample)
    if np.any((values < 0) | (values % 1 > 0)):
        return None
    if np.sum(values == values.max(initial=0)) > MAX_TIES_AT_MAXIMUM:
        return None
    totals = sample.sum(axis=1, dtype=float)
    low, high = np.quantile(totals, TOTAL_QUANTILES, method="nearest").tolist()
    has_no_majority_column = 2 * sample.sum(axis=0, dtype=float).max(initial=0) < totals.sum()
    return [low, high] if has_no_majority_column and high > UNEQUAL_TOTALS_RATIO * low else None
