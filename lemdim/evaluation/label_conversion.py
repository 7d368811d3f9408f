"""Conversion of `y` to a Series with a numeric dtype for numbers, and without sentinels."""

from decimal import Decimal
from numbers import Real

import numpy as np
import pandas as pd

from lemdim.core.arrays import Matrix
from lemdim.core.limits import LabelType
from lemdim.core.validation import is_categorical_dtype, validate_row_values
from lemdim.evaluation.label_type import RawTarget
from lemdim.preprocessing.categorical import Column
from lemdim.preprocessing.level_matching import match_levels
from lemdim.preprocessing.pipeline import PreprocessedData
from lemdim.preprocessing.sentinel_detection import MissingValues, match_sentinel, resolve_sentinels


def convert_labels(
    y: object, data: PreprocessedData, missing: MissingValues, label_type: LabelType | None
) -> tuple[RawTarget, int]:
    """Return `y` with missing values in place of sentinels, and the number of those."""
    values = validate_row_values("y", y, data.dataset.diagnostics.n_samples)
    values = _convert_number_objects(values)
    sentinels = data.preprocessor.report["codes"]
    detected = []
    if isinstance(missing, str) and missing == "auto":
        sentinels = _select_out_of_range(values, sentinels)
        detected = _detect_sentinels(values)
    masked = _mask_sentinels(values, [*sentinels, *detected])
    labels = RawTarget.from_values(masked, label_type, data.dataset)
    if detected and labels.label_type == "classes":
        # Class numbers are arbitrary, so a large one such as 99 is no evidence by itself.
        masked = _mask_sentinels(values, [*sentinels, *(value for value in detected if value < 0)])
        labels = RawTarget(masked, "classes")
    return labels, int(values.count() - masked.count())


def _convert_number_objects(labels: Column) -> Column:
    """Give a numeric dtype to `labels` if they are Python numbers, such as `Decimal`."""
    if isinstance(labels.dtype, pd.SparseDtype):
        labels = pd.Series(np.asarray(labels), name=labels.name)
    if labels.dtype.kind != "O" or is_categorical_dtype(labels.dtype):
        return labels
    values = labels.dropna().astype(object)
    value_types = set(map(type, values))
    if bool in value_types or not all(issubclass(cls, Real | Decimal) for cls in value_types):
        return labels
    numbers = values.astype(float)
    # Identifiers may have more digits than a float.
    return numbers.reindex(labels.index) if numbers.nunique() == values.nunique() else labels


def _get_finite_numbers(labels: Column) -> Matrix:
    """Return the finite `labels` in their own precision, or none if their dtype is not numeric."""
    if labels.dtype.kind not in "iuf":
        return np.empty(0)
    return labels[np.isfinite(labels.to_numpy(float, na_value=np.nan))].to_numpy()


def _detect_sentinels(labels: Column) -> list[float]:
    """Return the sentinels that would be detected in `labels` as the only feature."""
    numbers = _get_finite_numbers(labels)
    return list(resolve_sentinels(numbers[:, None], "auto").ravel()) if len(numbers) else []


def _select_out_of_range(labels: Column, sentinels: list[float]) -> list[float]:
    """Return the `sentinels` that lie outside the range of the other numeric `labels`."""
    others = _get_finite_numbers(_mask_sentinels(labels, sentinels)).astype(float)
    low = others.min(initial=np.inf)
    high = others.max(initial=-np.inf)
    return [value for value in sentinels if not low <= value <= high]


def _mask_sentinels(labels: Column, sentinels: list[float]) -> Column:
    """Return `labels` with missing values in place of `sentinels`."""
    if not sentinels:
        return labels
    if labels.dtype.kind not in "iuf":
        return labels.mask(match_levels(labels.tolist(), sentinels) >= 0)
    numbers = labels.fillna(0).to_numpy()
    matches = match_sentinel(numbers[:, None], np.array(sentinels))
    return labels.mask(np.asarray(matches.any(axis=1)))
