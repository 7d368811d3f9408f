"""The commands `select`, `transform`, `estimate` and `compare-methods`.

Each command parses its options, reads the data, calls the Python API and writes the result. Modules
that need a numerical library are imported after parsing, so that usage errors are immediate.
The docstring of a command is its help text.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import lemdim
from lemdim.cli import options
from lemdim.cli.option_parsing import (
    FitOptions,
    OutputOptions,
    parse_delimiter,
    parse_grid,
    parse_integer_tuple,
    parse_max_samples,
    parse_missing,
    validate_output_paths,
)
from lemdim.cli.terminal import (
    display_progress,
    print_json,
    print_stderr,
    print_stdout,
    raise_on_signal,
)
from lemdim.core.atomic_write import write_atomically
from lemdim.core.parameter_checks import check_n_jobs
from lemdim.io.read_options import ReadOptions

if TYPE_CHECKING:
    from lemdim.cli.data_loading import DataSource

COMPARISON_PLOT_DPI = 200

app = typer.Typer(
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def _print_version(is_requested: bool) -> None:
    if is_requested:
        from importlib.metadata import version

        print_stdout(f"lemdim {version('lemdim')}")
        raise typer.Exit


@app.callback()
def handle_global_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Select the dimension d and the number of neighbors k for Locally Linear Embedding.

    Try: lemdim select wine
    """


@app.command("select")
def run_select(
    data: options.Data,
    *,
    goal: options.Goal = "auto",
    output: options.Output = None,
    save: options.Save = None,
    report: options.Report = None,
    plot: options.PlotCosts = None,
    plot_embedding: options.PlotEmbedding = None,
    coordinates: options.Coordinates = None,
    color: options.Color = None,
    image_shape: options.ImageShape = None,
    row_errors: options.RowErrors = False,
    criterion: options.Criterion = "geodesic",
    method: options.Method = "lle",
    repeats: options.Repeats = 0,
    compare: options.Compare = False,
    scheduler: options.Scheduler = None,
    neighbors: options.Neighbors = None,
    dimensions: options.Dimensions = None,
    reg: options.Reg = None,
    label_type: options.LabelType = None,
    protocol: options.Protocol = options.DEFAULT_PROTOCOL,
    metric: options.Metric = options.DEFAULT_METRIC,
    scale: options.Scale = options.DEFAULT_SCALE,
    missing: options.Missing = None,
    categories: options.Categories = None,
    split_by: options.SplitBy = None,
    keep: options.Keep = None,
    max_samples: options.MaxSamples = options.DEFAULT_MAX_SAMPLES,
    label: options.Label = None,
    drop: options.Drop = None,
    drop_incomplete: options.DropIncomplete = False,
    transpose: options.Transpose = False,
    pixels: options.Pixels = False,
    header: options.Header = None,
    delimiter: options.Delimiter = None,
    decimal: options.Decimal = None,
    encoding: options.Encoding = options.DEFAULT_ENCODING,
    sheet: options.Sheet = None,
    array: options.Array = None,
    verbose: options.Verbose = False,
    as_json: options.Json = False,
    seed: options.Seed = options.DEFAULT_SEED,
    jobs: options.Jobs = options.DEFAULT_JOBS,
) -> None:
    """Select d, k and reg for DATA, and embed it."""
    read_options = ReadOptions(
        label=label,
        drop=drop or (),
        drop_incomplete=drop_incomplete,
        transpose=transpose,
        pixels=pixels,
        header=header,
        delimiter=parse_delimiter(delimiter),
        decimal=decimal,
        encoding=encoding,
        sheet=sheet,
        array=array,
        keep=keep or (),
        categories=categories or (),
        split_by=split_by,
        distances=metric == "precomputed",
    )
    fit_options = FitOptions(
        metric=metric,
        scale=scale,
        missing=parse_missing(missing),
        max_samples=parse_max_samples(max_samples),
        seed=seed,
        n_jobs=jobs,
    )
    output_options = OutputOptions(
        coordinates=parse_integer_tuple(coordinates, "--coordinates"),
        color=color,
        image_shape=parse_integer_tuple(image_shape, "--image-shape"),
        include_row_errors=row_errors,
    )
    output_paths = validate_output_paths(
        data,
        {
            "output": output,
            "save": save,
            "plot": plot,
            "report": report,
            "plot-embedding": plot_embedding,
        },
    )
    grid = parse_grid(neighbors, dimensions, reg)
    source = _read_source(data, read_options, fit_options, check_labels=label_type is None)

    from lemdim.cli.output_writing import build_writers
    from lemdim.cli.plot_options import check_color, check_coordinates
    from lemdim.core.task_runner import use_dask_cluster

    check_coordinates(output_options.coordinates, grid.n_components, source.table)
    check_color(output_options.color, source.table, fit_options.metric)

    cluster = nullcontext() if scheduler is None else use_dask_cluster(scheduler)
    with cluster, _report_compilation(), display_progress() as progress:
        selection = lemdim.select_dimension(
            source.data,
            source.labels,
            goal=goal,
            criterion=criterion,
            method=method,
            n_repeats=repeats,
            compare=compare,
            n_neighbors=grid.n_neighbors,
            n_components=grid.n_components,
            reg=grid.reg,
            label_type=label_type,
            protocol=protocol,
            metric=fit_options.metric,
            standardise=source.standardise,
            missing=fit_options.missing,
            categories=source.categories,
            split_by=source.table.split_by,
            max_samples=fit_options.max_samples,
            random_state=fit_options.seed,
            n_jobs=fit_options.n_jobs,
            progress=progress,
        )

    # Files are written first, because a reader such as `head` may close standard output early.
    with _report_compilation():
        writers = build_writers(selection, source, output_options, plot_embedding is not None)
        for option, path in output_paths.items():
            _write_file(path, writers[option])
        record = selection.record
    if as_json:
        print_json(source.add_input_record(record))
    else:
        print_stdout(selection.summary(input_notes=source.format_notes(record), verbose=verbose))


@app.command("transform")
def run_transform(
    model_file: options.ModelFile,
    data: options.Data,
    *,
    output: options.Output = None,
    inverse: options.Inverse = False,
    label: options.Label = None,
    drop: options.Drop = None,
    drop_incomplete: options.DropIncomplete = False,
    transpose: options.Transpose = False,
    pixels: options.Pixels = False,
    header: options.Header = None,
    delimiter: options.Delimiter = None,
    decimal: options.Decimal = None,
    encoding: options.Encoding = options.DEFAULT_ENCODING,
    sheet: options.Sheet = None,
    array: options.Array = None,
    as_json: options.Json = False,
    seed: options.Seed = options.DEFAULT_SEED,
    jobs: options.Jobs = options.DEFAULT_JOBS,
) -> None:
    """Embed the rows of DATA with a saved MODEL, or reconstruct rows from coordinates."""
    check_n_jobs(jobs)
    read_options = ReadOptions(
        label=label,
        drop=drop or (),
        drop_incomplete=drop_incomplete,
        transpose=transpose,
        pixels=pixels,
        header=header,
        delimiter=parse_delimiter(delimiter),
        decimal=decimal,
        encoding=encoding,
        sheet=sheet,
        array=array,
    )
    validate_output_paths(data, {"output": output}, model_file)

    from lemdim.cli.transform_command import inverse_transform_file, transform_file
    from lemdim.core.parallel import use_thread_pool
    from lemdim.model.serialization import read_model

    apply_model = inverse_transform_file if inverse else transform_file
    with use_thread_pool(jobs):
        model = read_model(model_file)
        with _report_compilation():
            result = apply_model(model, data, read_options, seed)

    if output is None:
        print_stderr("Nothing was written. Give --output to keep the result.")
    else:
        _write_file(output, result.write_output)
    if as_json:
        print_json(result.record)
    else:
        print_stdout(result.summary)


@app.command("estimate")
def run_estimate(
    data: options.Data,
    *,
    published: options.Published = False,
    metric: options.Metric = options.DEFAULT_METRIC,
    scale: options.Scale = options.DEFAULT_SCALE,
    missing: options.Missing = None,
    categories: options.Categories = None,
    split_by: options.SplitBy = None,
    keep: options.Keep = None,
    max_samples: options.MaxSamples = options.DEFAULT_MAX_SAMPLES,
    label: options.Label = None,
    drop: options.Drop = None,
    drop_incomplete: options.DropIncomplete = False,
    transpose: options.Transpose = False,
    pixels: options.Pixels = False,
    header: options.Header = None,
    delimiter: options.Delimiter = None,
    decimal: options.Decimal = None,
    encoding: options.Encoding = options.DEFAULT_ENCODING,
    sheet: options.Sheet = None,
    array: options.Array = None,
    verbose: options.Verbose = False,
    as_json: options.Json = False,
    seed: options.Seed = options.DEFAULT_SEED,
    jobs: options.Jobs = options.DEFAULT_JOBS,
) -> None:
    """Estimate the intrinsic dimension of DATA with six estimators."""
    read_options = ReadOptions(
        label=label,
        drop=drop or (),
        drop_incomplete=drop_incomplete,
        transpose=transpose,
        pixels=pixels,
        header=header,
        delimiter=parse_delimiter(delimiter),
        decimal=decimal,
        encoding=encoding,
        sheet=sheet,
        array=array,
        keep=keep or (),
        categories=categories or (),
        split_by=split_by,
        distances=metric == "precomputed",
    )
    fit_options = FitOptions(
        metric=metric,
        scale=scale,
        missing=parse_missing(missing),
        max_samples=parse_max_samples(max_samples),
        seed=seed,
        n_jobs=jobs,
    )
    source = _read_source(data, read_options, fit_options)

    with _report_compilation():
        estimate = lemdim.estimate_dimension(
            source.data,
            published=published,
            metric=fit_options.metric,
            standardise=source.standardise,
            missing=fit_options.missing,
            categories=source.categories,
            split_by=source.table.split_by,
            max_samples=fit_options.max_samples,
            random_state=fit_options.seed,
            n_jobs=fit_options.n_jobs,
        )

    record = estimate.to_dict()
    if as_json:
        print_json(source.add_input_record(record))
    else:
        print_stdout(estimate.summary(source.format_notes(record), verbose=verbose))


@app.command("compare-methods")
def run_compare_methods(
    data: options.Data,
    *,
    plot: options.PlotMethods = None,
    neighbors: options.Neighbors = None,
    dimensions: options.Dimensions = None,
    reg: options.Reg = None,
    label_type: options.LabelType = None,
    protocol: options.Protocol = options.DEFAULT_PROTOCOL,
    metric: options.Metric = options.DEFAULT_METRIC,
    scale: options.Scale = options.DEFAULT_SCALE,
    missing: options.Missing = None,
    categories: options.Categories = None,
    split_by: options.SplitBy = None,
    keep: options.Keep = None,
    max_samples: options.MaxSamples = options.DEFAULT_MAX_SAMPLES,
    label: options.Label = None,
    drop: options.Drop = None,
    drop_incomplete: options.DropIncomplete = False,
    transpose: options.Transpose = False,
    pixels: options.Pixels = False,
    header: options.Header = None,
    delimiter: options.Delimiter = None,
    decimal: options.Decimal = None,
    encoding: options.Encoding = options.DEFAULT_ENCODING,
    sheet: options.Sheet = None,
    array: options.Array = None,
    verbose: options.Verbose = False,
    as_json: options.Json = False,
    seed: options.Seed = options.DEFAULT_SEED,
    jobs: options.Jobs = options.DEFAULT_JOBS,
) -> None:
    """Compare LLE with its variants, Isomap and PCA on DATA, each after tuning."""
    read_options = ReadOptions(
        label=label,
        drop=drop or (),
        drop_incomplete=drop_incomplete,
        transpose=transpose,
        pixels=pixels,
        header=header,
        delimiter=parse_delimiter(delimiter),
        decimal=decimal,
        encoding=encoding,
        sheet=sheet,
        array=array,
        keep=keep or (),
        categories=categories or (),
        split_by=split_by,
        distances=metric == "precomputed",
    )
    fit_options = FitOptions(
        metric=metric,
        scale=scale,
        missing=parse_missing(missing),
        max_samples=parse_max_samples(max_samples),
        seed=seed,
        n_jobs=jobs,
    )
    validate_output_paths(data, {"plot": plot})
    grid = parse_grid(neighbors, dimensions, reg)
    source = _read_source(data, read_options, fit_options, check_labels=label_type is None)

    with _report_compilation(), display_progress() as progress:
        comparison = lemdim.compare_methods(
            source.data,
            source.labels,
            n_neighbors=grid.n_neighbors,
            n_components=grid.n_components,
            reg=grid.reg,
            label_type=label_type,
            protocol=protocol,
            metric=fit_options.metric,
            standardise=source.standardise,
            missing=fit_options.missing,
            categories=source.categories,
            split_by=source.table.split_by,
            max_samples=fit_options.max_samples,
            random_state=fit_options.seed,
            n_jobs=fit_options.n_jobs,
            progress=progress,
        )

    if plot is not None:
        _write_file(plot, lambda path: comparison.plot().savefig(path, dpi=COMPARISON_PLOT_DPI))
    if as_json:
        print_json(source.add_input_record(comparison.record))
    else:
        print_stdout(comparison.summary(source.format_notes(comparison.record), verbose=verbose))


def _read_source(
    name: str, read_options: ReadOptions, fit_options: FitOptions, *, check_labels: bool = False
) -> "DataSource":
    """Import the readers, and read the file or built-in dataset `name`."""
    from lemdim.cli.data_loading import check_label_spelling, load_data_source

    source = load_data_source(
        name,
        read_options,
        scale=fit_options.scale,
        seed=fit_options.seed,
        metric=fit_options.metric,
    )
    if fit_options.missing == "auto" and fit_options.metric != "precomputed":
        # This imports Numba, which an invalid file should not wait for.
        from lemdim.preprocessing.sentinel_detection import check_sentinels_unambiguous

        check_sentinels_unambiguous(source.table.values, source.table.feature_names)
    if check_labels:
        check_label_spelling(source.table)
    return source


@contextmanager
def _report_compilation() -> Iterator[None]:
    """Print a notice if a kernel has to be compiled within the context."""
    from lemdim.core.jit import on_compile

    def print_notice(is_cached: bool) -> None:
        if is_cached:
            print_stderr("Compiling; the result is cached for later runs...")
        else:
            print_stderr(
                "Compiling; to do this only once, set NUMBA_CACHE_DIR to a writable directory..."
            )

    with on_compile(print_notice):
        yield


def _write_file(path: Path, write_contents: Callable[[Path], object]) -> None:
    """Call `write_contents` with a temporary path, which then replaces `path` atomically."""
    with raise_on_signal(), write_atomically(path) as temporary_path:
        write_contents(temporary_path)
    print_stderr(f"Wrote {path}")
