"""Terminal output and signal handling.

Results go to standard output. Progress, warnings and errors go to standard error.
"""

import errno
import json
import os
import re
import signal
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cache
from pathlib import Path
from types import FrameType
from typing import TYPE_CHECKING, TextIO

from lemdim.core.exceptions import InputError

if TYPE_CHECKING:
    from lemdim.core.task_runner import ProgressCallback

# Control characters other than the newline, and Unicode's bidirectional formatting characters.
_CONTROL_CHARACTER = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def print_stdout(text: str) -> None:
    """Print `text`, which may quote the user's data, with control characters escaped."""
    try:
        _print_escaped(text, sys.stdout)
    except OSError as error:
        # A pipe that its reader, such as `head`, has closed is not an error. A full disk is.
        if error.errno not in (errno.EPIPE, errno.EBADF):
            raise InputError(f"Cannot write to standard output: {error.strerror}.") from error


def print_json(document: Mapping[str, object]) -> None:
    """Print `document` on standard output as strict JSON, which has no NaN or infinity."""
    print_stdout(json.dumps(document, indent=2, allow_nan=False))


def print_stderr(message: str) -> None:
    """Print `message` as one line on standard error, ignoring write errors."""
    line = re.sub(r"\s*\n\s*", " ", message.strip())
    with suppress(OSError):
        _print_escaped(line, sys.stderr)


def _print_escaped(text: str, stream: TextIO | None) -> None:
    """Print `text`, escaping control characters and those that `stream` cannot encode."""
    if stream is None or stream.closed:
        return
    text = _CONTROL_CHARACTER.sub(lambda match: ascii(match[0])[1:-1], text)
    encoding = stream.encoding or "utf-8"
    text = text.encode(encoding, "backslashreplace").decode(encoding)
    try:
        print(text, file=stream, flush=True)
    except OSError:
        # Python would otherwise fail again at exit, when it flushes the stream's buffer.
        with Path(os.devnull).open("w") as null_device:
            os.dup2(null_device.fileno(), stream.fileno())
        raise


@contextmanager
def display_progress() -> Iterator["ProgressCallback"]:
    """Yield a callback that draws a bar on a terminal, and otherwise prints each stage once."""
    if sys.stderr is None or sys.stderr.closed or not sys.stderr.isatty():
        print_once = cache(print_stderr)
        yield lambda stage, completed, total: print_once(f"{stage}...")
        return

    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

    with Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=True,
    ) as progress_bar:
        # SIGINT terminates the process without cleanup, so a hidden cursor would stay hidden.
        progress_bar.console.show_cursor()
        task_id = progress_bar.add_task("Starting", total=None)

        def update_progress(stage: str, completed: int, total: int) -> None:
            progress_bar.update(task_id, description=stage, completed=completed, total=total)

        yield update_progress


def terminate_on_signal() -> AbstractContextManager[None]:
    """Return a context in which SIGINT and SIGTERM terminate the process immediately.

    Python's handler would first wait for native calls and threads to finish.
    """
    return _use_signal_handler(signal.SIG_DFL)


def raise_on_signal() -> AbstractContextManager[None]:
    """Return a context in which SIGINT and SIGTERM raise `KeyboardInterrupt`.

    The stack then unwinds, so that a partially written file is removed.
    """
    return _use_signal_handler(signal.default_int_handler)


@contextmanager
def _use_signal_handler(
    handler: Callable[[int, FrameType | None], object] | signal.Handlers,
) -> Iterator[None]:
    """Install `handler` for SIGINT and SIGTERM, and restore the previous handlers on exit."""
    previous_handlers = {
        signal_number: signal.signal(signal_number, handler)
        for signal_number in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield
    finally:
        for signal_number, previous_handler in previous_handlers.items():
            signal.signal(signal_number, previous_handler)
