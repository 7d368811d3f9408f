"""The type, spelling and help text of every argument and option, as `Annotated` aliases.

Typer takes defaults from the command signatures, so those that commands share are constants here.
"""

from pathlib import Path
from typing import Annotated, Final, Literal

from typer import Argument, Option

from lemdim.core import limits
from lemdim.io.read_options import FORMATS, ScaleName

DEFAULT_PROTOCOL: Final = "held-out"
DEFAULT_METRIC: Final = "euclidean"
DEFAULT_SCALE: Final = "auto"
DEFAULT_MAX_SAMPLES: Final = str(limits.DEFAULT_MAX_SAMPLES)
DEFAULT_ENCODING: Final = "utf-8"
DEFAULT_SEED: Final = 0
DEFAULT_JOBS: Final = -1

MAX_SEED = 2**32 - 1  # The largest seed that NumPy's RandomState accepts.
# Upper limits that are well above real use.
MAX_REPEATS = 1000
MAX_JOBS = 1024

# Positional arguments.
Data = Annotated[
    str,
    Argument(
        metavar="DATA",
        help=f'A file with one row for each sample: {FORMATS}. Or "-" for standard input, '
        "or a built-in dataset: wine, digits, swiss-roll, or a test manifold such as S2 or M1.",
    ),
]
ModelFile = Annotated[
    Path, Argument(metavar="MODEL", help="A .npz file from `lemdim select --save`.")
]

# Output.
Output = Annotated[
    Path | None,
    Option(
        "-o", "--output", metavar="FILE", help="Write the embedding: .csv, .tsv, .parquet or .npy."
    ),
]
Save = Annotated[
    Path | None,
    Option(
        "--save",
        metavar="FILE",
        help="Write a .npz model for `lemdim transform`. It contains the training rows.",
    ),
]
Report = Annotated[
    Path | None, Option("--report", metavar="FILE", help="Write a self-contained .html report.")
]
PlotCosts = Annotated[
    Path | None, Option("--plot", metavar="FILE", help="Plot the cost curves: .png, .svg or .pdf.")
]
PlotMethods = Annotated[
    Path | None, Option("--plot", metavar="FILE", help="Plot the embeddings: .png, .svg or .pdf.")
]
PlotEmbedding = Annotated[
    Path | None,
    Option("--plot-embedding", metavar="FILE", help="Plot the embedding: .png, .svg or .pdf."),
]
Coordinates = Annotated[
    str | None,
    Option(
        "--coordinates", metavar="LIST", help="The two or three coordinates to plot, such as 1,3."
    ),
]
Color = Annotated[
    str | None,
    Option(
        "--color",
        metavar="NAME",
        help="Color the embedding by a column, by error or by dimension.",
    ),
]
ImageShape = Annotated[
    str | None,
    Option("--image-shape", metavar="HxW", help="The rows are images of this size, for --report."),
]
RowErrors = Annotated[
    bool, Option("--row-errors", help="Add each row's reconstruction error to --output.")
]
Json = Annotated[bool, Option("--json", help="Print JSON instead of the summary.")]
Verbose = Annotated[
    bool, Option("--verbose", "-v", help="Add every diagnostic and note to the summary.")
]

# Options of a single command.
Inverse = Annotated[
    bool, Option("--inverse", help="Reconstruct rows from the coordinates in DATA.")
]
Published = Annotated[
    bool, Option("--published", help="Use the estimators as published, without corrections.")
]
Goal = Annotated[
    limits.GoalName,
    Option(
        "--goal",
        help="shape: the fewest coordinates that unfold the manifold. detail or auto: the smallest "
        "d beyond which a held-out error stops improving.",
    ),
]
Criterion = Annotated[
    limits.CriterionName,
    Option("--criterion", help="The selection criterion. accuracy needs --label."),
]
Method = Annotated[
    limits.MethodName, Option("--method", help="The dimensionality reduction method.")
]
Repeats = Annotated[
    int,
    Option(
        "--repeats",
        metavar="N",
        min=0,
        max=MAX_REPEATS,
        help="Repeat the selection on N subsamples, and count each selected d.",
    ),
]
Compare = Annotated[
    bool,
    Option("--compare", help="Also evaluate the published criterion, per-feature, which is slow."),
]
Scheduler = Annotated[
    str | None,
    Option("--scheduler", metavar="ADDRESS", help="Run on the Dask cluster at this address."),
]

# Grid search and evaluation.
Neighbors = Annotated[
    str | None,
    Option(
        "-k",
        "--neighbors",
        metavar="LIST",
        help="Numbers of neighbors to search, such as 4-7 or 4,6,8-10.",
    ),
]
Dimensions = Annotated[
    str | None,
    Option("-d", "--dimensions", metavar="LIST", help="Dimensions to search, written as for -k."),
]
Reg = Annotated[
    str | None,
    Option("--reg", metavar="LIST", help="LLE regularization values to search, such as 1e-3,3e-2."),
]
LabelType = Annotated[
    limits.LabelType | None,
    Option("--label-type", help="Whether --label holds classes or a continuous target."),
]
Protocol = Annotated[
    limits.ProtocolName,
    Option("--protocol", help="held-out embeds only the training rows; paper embeds all rows."),
]

# Preprocessing.
Metric = Annotated[
    limits.MetricName,
    Option(
        "--metric",
        help="The distance between rows. hellinger is for counts, precomputed for distances.",
    ),
]
Scale = Annotated[
    ScaleName,
    Option("--scale", help="Standardize the columns. auto does so if their units differ."),
]
Missing = Annotated[
    list[str] | None,
    Option(
        "--missing",
        metavar="VALUES",
        help="Missing-value sentinels, such as -9999,-1; or none. May be repeated. [default: auto]",
    ),
]
Categories = Annotated[
    list[str] | None,
    Option(
        "--categories", metavar="COLUMNS", help="Categorical columns to use, such as soil,site."
    ),
]
SplitBy = Annotated[
    str | None,
    Option(
        "--split-by",
        metavar="COLUMN|none",
        help="Rows that share a value in this column stay in one cross-validation fold. "
        "By default, a repeating identifier.",
    ),
]
Keep = Annotated[
    list[str] | None,
    Option(
        "--keep",
        metavar="COLUMNS",
        help="Columns to use as features although they look like an index.",
    ),
]
MaxSamples = Annotated[
    str,
    Option("--max-samples", metavar="N|all", help="Fit on a random subsample of at most N rows."),
]

# Input.
Label = Annotated[
    str | None,
    Option(
        "--label",
        metavar="COLUMN",
        help="The column of classes or of a continuous target, by name or by position (1 is the "
        "first, -1 the last). In .npz and .mat files, also an array's name; in .h5ad, a "
        "column of obs.",
    ),
]
Drop = Annotated[
    list[str] | None,
    Option(
        "--drop",
        metavar="COLUMNS",
        help="Columns to exclude, by name or position, such as id,3,7-9.",
    ),
]
DropIncomplete = Annotated[
    bool,
    Option("--drop-incomplete", help="Exclude rows with missing values instead of imputing them."),
]
Transpose = Annotated[bool, Option("--transpose", help="The samples are the file's columns.")]
Pixels = Annotated[bool, Option("--pixels", help="The samples are the pixels of one image cube.")]
Header = Annotated[
    bool | None,
    Option(
        "--header/--no-header",
        help="Whether the first row names the columns, if that is ambiguous.",
    ),
]
Delimiter = Annotated[
    str | None,
    Option(
        "--delimiter",
        metavar="CHARACTER",
        help='The field delimiter: a character, "tab" or "space".',
    ),
]
Decimal = Annotated[
    Literal[".", ","] | None,
    Option("--decimal", help="The decimal mark. Also allows thousands separators."),
]
Encoding = Annotated[str, Option("--encoding", metavar="NAME", help="The encoding of a text file.")]
Sheet = Annotated[
    str | None, Option("--sheet", metavar="NAME", help="The sheet to read in a workbook.")
]
Array = Annotated[
    str | None,
    Option(
        "--array",
        metavar="NAME",
        help="The array to read in .npz or .mat; a layer or obsm entry in .h5ad.",
    ),
]

# Execution.
Seed = Annotated[int, Option("--seed", metavar="N", min=0, max=MAX_SEED, help="The random seed.")]
Jobs = Annotated[
    int,
    Option(
        "--jobs",
        metavar="N",
        min=-1,
        max=MAX_JOBS,
        help="The number of threads; -1 is one per core.",
    ),
]
