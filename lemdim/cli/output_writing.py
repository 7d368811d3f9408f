"""The files that `lemdim select` writes."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias, cast

from lemdim import report
from lemdim.api.results import Selection
from lemdim.cli.data_loading import DataSource
from lemdim.cli.option_parsing import OutputOptions
from lemdim.cli.plot_options import resolve_color
from lemdim.io.input_table import InputTable
from lemdim.io.writers import write_embedding
from lemdim.model.serialization import write_model

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FileWriter: TypeAlias = Callable[[Path], None]

PLOT_DPI = 300


def build_writers(
    selection: Selection, source: DataSource, options: OutputOptions, needs_embedding_plot: bool
) -> dict[str, FileWriter]:
    """Return a function that writes the file of each output option, keyed as ``"--output"``.

    Plot options that do not fit `selection` raise `InputError` here, before any file is written.
    """
    writers: dict[str, FileWriter] = {
        "--output": partial(_write_coordinates, selection, source.table, options),
        "--save": partial(_write_model, selection, source.table),
        "--plot": partial(_write_cost_plot, selection),
        "--report": partial(_write_report, selection, source, options),
    }
    if needs_embedding_plot or options.coordinates or options.color:
        color = resolve_color(options.color, source.table)
        axes = report.plot_embedding(selection, coordinates=options.coordinates, color=color)
        writers["--plot-embedding"] = partial(cast("Figure", axes.figure).savefig, dpi=PLOT_DPI)
    if options.image_shape:
        from lemdim.report.embedding_plots import check_image_shape

        check_image_shape(options.image_shape, selection.findings.n_features or 0)
    return writers


def _write_coordinates(
    selection: Selection, table: InputTable, options: OutputOptions, path: Path
) -> None:
    extra_columns = {"row_error": selection.row_errors} if options.include_row_errors else None
    write_embedding(path, selection.embedding, table, extra_columns)


def _write_model(selection: Selection, table: InputTable, path: Path) -> None:
    model = replace(selection.model, layout=_serialize_layout(table))
    if not (table.has_names or table.categories):
        # Names such as "column 3" are only positions, which later tables need not repeat.
        model = replace(model, preprocessor=replace(model.preprocessor, names=None))
    write_model(model, path)


def _write_cost_plot(selection: Selection, path: Path) -> None:
    selection.plot().savefig(path, dpi=PLOT_DPI)


def _write_report(
    selection: Selection, source: DataSource, options: OutputOptions, path: Path
) -> None:
    html = selection.to_html(
        input_notes=source.format_notes(selection.record),
        image_shape=options.image_shape,
        coordinates=options.coordinates,
        color=resolve_color(options.color, source.table),
    )
    path.write_text(html, encoding="utf-8")


def _serialize_layout(table: InputTable) -> dict[str, object]:
    """Return the column positions of a file without a header, for `transform` to reuse."""
    if table.has_names:
        return {}
    layout: dict[str, object] = {
        "n_numeric": table.columns.n_numeric,
        "first_index": table.columns.first_index,
    }
    are_leading_columns = table.columns.features.max(initial=-1) < table.values.shape[1]
    if not are_leading_columns:
        layout["features"] = table.feature_names
    return layout
