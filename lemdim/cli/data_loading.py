"""Loading of the DATA argument, and its conversion to arguments of the Python API."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import pandas as pd
import pyarrow as pa

from lemdim.core.exceptions import InputError
from lemdim.core.limits import UNSCALED_METRICS, MetricName, check_size
from lemdim.core.text_formatting import quote_text
from lemdim.datasets.builtin import NAMES, ExampleDataset, find_builtin_name, load
from lemdim.io.exclusions import ExclusionKind
from lemdim.io.input_table import InputTable, build_input_table
from lemdim.io.raw_table import from_array, to_native_dense
from lemdim.io.read_options import STANDARD_INPUT, ReadOptions, ScaleName
from lemdim.io.reader_dispatch import read_table

if TYPE_CHECKING:
    from lemdim.report.formatting import ResultRecord

# A `NamedMatrix`, a DataFrame or a matrix. SciPy has no type annotations.
FeatureData: TypeAlias = Any


@dataclass(frozen=True)
class DataSource:
    """The table that the DATA argument `name` refers to, and whether to standardize it."""

    name: str
    table: InputTable
    standardise: bool | Literal["auto"]

    @property
    def data(self) -> FeatureData:
        """The argument `X` of the Python API."""
        return get_feature_data(self.table)

    @property
    def labels(self) -> "pd.Series | None":
        """The argument `y` of the Python API, whose name the summary and the plots display."""
        columns = self.table.columns
        if columns.label is None:
            return None
        return pd.Series(self.table.labels, name=columns.name(columns.label))

    @property
    def categories(self) -> list[str] | None:
        """The names of the categorical columns, or None if there are none."""
        return list(self.table.categories) or None

    def format_notes(self, record: "ResultRecord") -> list[str]:
        """Return sentences on how the input was read and scaled for the result `record`."""
        is_standardized = record["preparation"]["standardised"]
        if is_standardized:
            scaling_note = "The columns were standardized"
            hint = ", as their units seem to differ (--scale none keeps them)"
        else:
            scaling_note = "The columns were not rescaled"
            hint = " (if their units differ, give --scale standard)"
        if self.standardise == "auto":
            scaling_note += hint
        return [*self.table.describe(), f"{scaling_note}."]

    def add_input_record(self, record: "ResultRecord") -> dict[str, object]:
        """Return a copy of `record` with the key ``"input"`` that ``--json`` prints."""
        input_record = serialize_input(
            self.name,
            self.table,
            is_standardized=record["preparation"]["standardised"],
            notes=self.format_notes(record),
        )
        return {**record, "input": input_record}


def check_label_spelling(table: InputTable) -> None:
    """Raise `InputError` if a label occurs once, and differs from another only in its spelling."""
    similar_labels = table.find_similar_labels()
    for label, other_label in zip(similar_labels, reversed(similar_labels), strict=True):
        locations = table.row_numbers[table.labels == label]
        if len(locations) == 1:
            raise InputError(
                f"{table.unit.capitalize()} {locations[0]}: the label {quote_text(label)} occurs "
                f"once, and may be a misspelling of {quote_text(other_label)}. Correct it, or give "
                "--label-type classes to use both."
            )


def serialize_input(
    name: str, table: InputTable, *, is_standardized: bool, notes: list[str]
) -> dict[str, object]:
    """Return the value of the JSON key ``"input"``."""
    return {"source": name, **table.to_dict(), "standardised": is_standardized, "notes": notes}


def get_feature_data(table: InputTable) -> FeatureData:
    """Return the features of `table` with their names. Categorical columns come last.

    An unnamed column is called by its position in the file, so results number it as --drop does.
    """
    if not table.categories:
        from lemdim.core.validation import NamedMatrix

        return NamedMatrix(table.values, table.feature_names)
    check_size(table.values.shape)
    frame = pd.DataFrame(to_native_dense(table.values), columns=table.feature_names, copy=False)
    return frame.join(pd.DataFrame(table.categories))


def load_data_source(
    name: str, options: ReadOptions, scale: ScaleName, seed: int, metric: MetricName
) -> DataSource:
    """Load the DATA argument `name`, and resolve ``--scale``.

    ``auto`` never standardizes a synthetic dataset, or data whose `metric` scaling would distort.
    """
    dataset = _load_builtin_dataset(name, seed)
    table = _read_file(name, options) if dataset is None else _convert_dataset(dataset, options)
    is_synthetic = dataset is not None and dataset.synthetic
    if scale == "auto" and metric not in UNSCALED_METRICS and not is_synthetic:
        return DataSource(name, table, standardise="auto")
    return DataSource(name, table, standardise=scale == "standard")


def load_table(name: str, options: ReadOptions, seed: int) -> InputTable:
    """Load the file `name` or, if there is none, the built-in dataset of that name."""
    dataset = _load_builtin_dataset(name, seed)
    return _read_file(name, options) if dataset is None else _convert_dataset(dataset, options)


def _load_builtin_dataset(name: str, seed: int) -> ExampleDataset | None:
    """Return the built-in dataset `name`, or None if there is none or a file has that name."""
    if find_builtin_name(name) is None or Path(name).is_file():
        return None
    return load(name, seed)


def _read_file(name: str, options: ReadOptions) -> InputTable:
    if name == STANDARD_INPUT or Path(name).suffix or Path(name).exists():
        return read_table(name, options)
    raise InputError(f'"{name}" is neither a file nor a built-in dataset ({", ".join(NAMES)}).')


def _convert_dataset(dataset: ExampleDataset, options: ReadOptions) -> InputTable:
    """Convert a built-in dataset to a table. Its classes, if any, are the default label."""
    if options.transpose:
        raise InputError("--transpose is for files. A built-in dataset has its samples in rows.")
    raw_table = from_array(dataset.data, options)
    if dataset.feature_names is not None:
        raw_table = replace(raw_table, names=dataset.feature_names)
        raw_table = raw_table.append_column("class", pa.array(dataset.labels), ExclusionKind.TARGET)
        options = replace(options, label=options.label or "class")
    return build_input_table(raw_table, options)
