"""The command line. Numerical libraries are imported only after the options are parsed."""

import atexit
import gc
import os
import sys
import warnings
from collections.abc import Sequence

from lemdim.cli.commands import app
from lemdim.cli.error_formatting import format_option
from lemdim.cli.terminal import print_stderr, terminate_on_signal
from lemdim.core.exceptions import DominantColumnWarning, LemdimError

# Allocations between two garbage collections. Python's default is 700 to 2,000.
GC_THRESHOLD = 500_000
EXIT_SUCCESS = 0
EXIT_FAILURE = 1
EXIT_USAGE_ERROR = 2


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and report any failure as one line on standard error.

    Parameters
    ----------
    arguments : sequence of str, optional
        The arguments after the program name. The default is ``sys.argv[1:]``.

    Returns
    -------
    int
        The exit status: 0 on success, 2 for a usage error, and 1 for any other failure.
    """
    if arguments is None:
        arguments = sys.argv[1:]
    _configure_process()
    try:
        with terminate_on_signal(), warnings.catch_warnings():
            warnings.showwarning = _print_warning
            # The commands report their scaling, and the summary names dominant columns.
            warnings.simplefilter("ignore", DominantColumnWarning)
            status = app(list(arguments) or ["--help"], prog_name="lemdim", standalone_mode=False)
            return status or EXIT_SUCCESS
    except LemdimError as error:
        print_stderr(f"Error: {error.render_message(format_option)}")
    except MemoryError:
        print_stderr("Error: Out of memory. Use fewer rows or columns, or a lower --max-samples.")
    except Exception as error:
        # Only recent versions of Typer export the class of their usage errors.
        if hasattr(error, "format_message"):
            print_stderr(f"Error: {error.format_message()}".replace("Value error, ", ""))
            return EXIT_USAGE_ERROR
        print_stderr(f"Error: Unexpected {type(error).__name__}: {error}")
    return EXIT_FAILURE


def _configure_process() -> None:
    """Set the environment variables and the garbage collector for a short, headless run."""
    # Arrow's default allocator reserves 1 GB of address space, which clusters often limit.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    # A subprocess of a notebook inherits its backend, which may not be installed.
    os.environ["MPLBACKEND"] = "agg"
    # A small run would otherwise spend much of its time scanning newly imported modules for
    # garbage, both while it runs and at exit.
    gc.set_threshold(GC_THRESHOLD)
    atexit.register(gc.freeze)


def _print_warning(message: Warning | str, *args: object, **kwargs: object) -> None:
    """Replace `warnings.showwarning`, omitting the category and the source location."""
    print_stderr(f"Warning: {message}")
