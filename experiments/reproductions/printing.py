"""Figure style and output, at the size at which a journal prints them."""

from pathlib import Path

from matplotlib import rcParams
from matplotlib.figure import Figure

# In inches: one column of 89 mm, and a page of two columns.
COLUMN_WIDTH = 3.5
PAGE_WIDTH = 7.2
# Each differs from the others in lightness, marker and dashes, so none relies on its hue.
LINE_STYLES = (
    {"color": "#000000", "marker": "o", "linestyle": "-"},
    {"color": "#e69f00", "marker": "s", "linestyle": "--"},
    {"color": "#0060a0", "marker": "^", "linestyle": ":"},
    {"color": "#c060a0", "marker": "D", "linestyle": "-."},
)

rcParams.update(
    {
        "font.size": 8,
        "axes.titlesize": 8,
        "axes.titlelocation": "left",
        "figure.labelsize": 8,
        "axes.linewidth": 0.6,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "lines.linewidth": 1,
        "lines.markersize": 3,
        "legend.frameon": False,
        "legend.columnspacing": 1.2,
        "legend.handlelength": 2.6,
        # TrueType, since many publishers reject the default Type 3.
        "pdf.fonttype": 42,
    }
)


def create_figure(height: float, width: float = COLUMN_WIDTH) -> Figure:
    """Return an empty figure of the given size in inches."""
    return Figure((width, height), layout="constrained")


def save_figure(figure: Figure, path: Path) -> None:
    """Save a PNG and a PDF at `path`. The PDF has no date, so that it is reproducible."""
    figure.savefig(path.with_suffix(".png"), dpi=170)
    figure.savefig(path.with_suffix(".pdf"), metadata={"CreationDate": None})
