"""`lemdim transform`: read a file with the columns of a fitted model, and apply the model."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from lemdim.cli.data_loading import FeatureData, get_feature_data, load_table, serialize_input
from lemdim.core.arrays import IndexArray
from lemdim.core.exceptions import InputError
from lemdim.core.text_formatting import format_count, format_hyperparameters, format_ranges
from lemdim.io.input_table import InputTable
from lemdim.io.read_options import ReadOptions
from lemdim.io.writers import write_embedding, write_rows
from lemdim.model.fitted_model import FittedModel
from lemdim.model.out_of_sample import TransformResult
from lemdim.preprocessing.encoders import OutOfRangeError
from lemdim.preprocessing.imputation_report import ImputationReport
from lemdim.report.formatting import get_method_name

# If a larger fraction of the rows is out of distribution, the units have probably changed.
UNIT_MISMATCH_FRACTION = 0.5


@dataclass(frozen=True, kw_only=True)
class TransformOutput:
    """The writer of ``--output``, the record that ``--json`` prints, and the text summary."""

    write_output: Callable[[Path], None]
    record: dict[str, object]
    summary: str


def transform_file(
    model: FittedModel, name: str, options: ReadOptions, seed: int
) -> TransformOutput:
    """Embed the rows of the DATA argument `name`, and flag those that are out of distribution."""
    table = load_table(name, _adapt_read_options(model, options), seed)
    try:
        result = model.transform(_reorder_columns(model, table))
    except OutOfRangeError as error:
        location = f"{table.unit} {table.row_numbers[error.row_index]}"
        raise InputError(error.format_for_row(location)) from None

    far_indices = np.flatnonzero(result.is_far).tolist()
    record = _build_record(model, name, table)
    record["n_far"] = len(far_indices)
    record["far_rows"] = far_indices
    imputation = _name_columns(result.imputation, model, table)
    record["n_filled"] = imputation.n_values
    record["filled_rows"] = imputation.row_indices
    record["filled_columns"] = imputation.columns
    record["unseen_levels"] = imputation.unseen_levels
    extra_columns = {"far": result.is_far} if far_indices else None
    return TransformOutput(
        write_output=lambda path: write_embedding(path, result.coordinates, table, extra_columns),
        record=record,
        summary=_format_transform_summary(model, replace(result, imputation=imputation), table),
    )


def inverse_transform_file(
    model: FittedModel, name: str, options: ReadOptions, seed: int
) -> TransformOutput:
    """Reconstruct rows from the columns ``dim_1``, ``dim_2``, ... of the DATA argument `name`.

    In a file without a header, all numeric columns are coordinates.
    """
    n_components = model.embedding.shape[1]
    coordinate_names = [f"dim_{index + 1}" for index in range(n_components)]
    table = load_table(name, replace(options, features=coordinate_names), seed)
    rows = pd.DataFrame(model.inverse_transform(table.values))
    column_names = model.preprocessor.columns or _make_column_names(model.preprocessor.n_columns)
    summary = (
        f"Reconstructed {format_count(len(rows), 'row')} "
        f"of {format_count(len(column_names), 'column')} "
        f"from {format_count(n_components, 'coordinate')}."
    )
    return TransformOutput(
        write_output=lambda path: write_rows(path, rows.to_numpy(), column_names, table, None),
        record=_build_record(model, name, table),
        summary=summary,
    )


def _make_column_names(n_columns: int) -> list[str]:
    """Return the names that the readers assign to the columns of a file without a header."""
    return [f"column {index + 1}" for index in range(n_columns)]


def _get_categorical_indices(model: FittedModel) -> list[int]:
    return [encoder.column_index for encoder in model.preprocessor.categories]


def _adapt_read_options(model: FittedModel, options: ReadOptions) -> ReadOptions:
    """Return options that read the model's numeric columns in order, then its categorical ones."""
    preprocessor = model.preprocessor
    categorical_indices = _get_categorical_indices(model)
    name_by_index = dict(enumerate(preprocessor.columns or ()))
    numeric_names = [
        name for index, name in name_by_index.items() if index not in categorical_indices
    ]
    n_numeric_features = preprocessor.sentinels.shape[1]
    features = (
        numeric_names or model.layout.get("features") or _make_column_names(n_numeric_features)
    )
    levels = [level for encoder in preprocessor.categories for level in encoder.levels]
    return replace(
        options,
        features=features,
        categories=[name_by_index.get(index, str(index + 1)) for index in categorical_indices],
        known_levels=[str(level) for level in levels if level != ""],
        by_name=preprocessor.columns is not None,
        n_numeric=model.layout.get("n_numeric", preprocessor.n_columns),
        first_index=model.layout.get("first_index"),
        distances=preprocessor.metric == "precomputed",
    )


def _reorder_columns(model: FittedModel, table: InputTable) -> FeatureData:
    """Return the features in a form that `model` accepts: named, or in the fitted order.

    The reader has matched the numeric columns, but returns categorical ones in the file's order.
    """
    if not table.categories:
        return table.values
    frame = get_feature_data(table)
    if model.preprocessor.columns and table.has_names:
        return frame
    return frame.to_numpy(object)[:, _compute_column_order(model)]


def _compute_column_order(model: FittedModel) -> IndexArray:
    """Return the index of each fitted column in a table whose categorical columns come last."""
    categorical_indices = _get_categorical_indices(model)
    numeric_indices = np.delete(range(model.preprocessor.n_columns), categorical_indices)
    return np.argsort([*numeric_indices, *categorical_indices])


def _name_columns(
    report: ImputationReport, model: FittedModel, table: InputTable
) -> ImputationReport:
    """Return `report` with the file's column names, if the model has none."""
    if model.preprocessor.columns or not report.n_values:
        return report
    file_names = [*table.feature_names, *table.categories]
    names = [file_names[index] for index in _compute_column_order(model)]
    return replace(
        report,
        columns=[names[int(index)] for index in report.columns],
        unseen_levels={names[int(index)]: levels for index, levels in report.unseen_levels.items()},
    )


def _build_record(model: FittedModel, name: str, table: InputTable) -> dict[str, object]:
    """Return the JSON keys that the transform and the inverse transform share."""
    return {
        "n_samples": len(table.row_numbers),
        "n_components": model.embedding.shape[1],
        "input": serialize_input(
            name,
            table,
            is_standardized=model.preprocessor.scaler is not None,
            notes=table.describe(hints=False),
        ),
    }


def _format_transform_summary(
    model: FittedModel, result: TransformResult, table: InputTable
) -> str:
    new_rows = format_count(len(result.coordinates), "row")
    training_rows = format_count(model.result["n_samples"], "row")
    headline = (
        f"Transformed {new_rows} into the {get_method_name(model.result)} embedding of "
        f"{training_rows}: {format_hyperparameters(model.result)}."
    )
    lines = [
        headline,
        *result.imputation.format_sentences(),
        *_format_far_rows(result, table),
        "",
        *table.describe(hints=False),
    ]
    if model.preprocessor.scaler is not None:
        lines.append("The columns were standardized with the stored means and scales.")
    return "\n".join(lines)


def _format_far_rows(result: TransformResult, table: InputTable) -> list[str]:
    """Return the lines of the summary that report out-of-distribution rows."""
    row_numbers = table.row_numbers[result.is_far].tolist()
    if not row_numbers:
        return ["No row is out of distribution."]
    warning = (
        f"Out of distribution: {format_count(len(row_numbers), 'row')}, "
        f"at {format_ranges(table.unit, row_numbers)}. "
        'The column "far" marks such rows, whose coordinates are unreliable.'
    )
    if not result.exceeds_chance:
        warning += " This many are expected by chance."
    if len(row_numbers) > UNIT_MISMATCH_FRACTION * len(result.coordinates):
        return [warning, "Check that the columns have the same units as the training data."]
    return [warning]
