"""Atomic file writes: a failure leaves the destination unchanged."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

from lemdim.core.exceptions import InputError


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path, whose file replaces `path` only if the block succeeds.

    An existing file keeps its permissions, and a symbolic link is followed.
    """
    with make_staging_path(path) as temporary_path:
        yield temporary_path
        if path.exists():
            shutil.copymode(path, temporary_path)
        temporary_path.replace(path.resolve())


@contextmanager
def make_staging_path(path: Path) -> Iterator[Path]:
    """Yield a path with the name of `path`, in a new directory that is removed on exit.

    An `OSError`, including one from the block, is raised as `InputError`.
    """
    # A sibling of the destination, because a rename is atomic only within one file system.
    directory = Path(os.path.realpath(path)).parent / f".lemdim-{uuid4().hex[:12]}"
    try:
        # On Windows, a file from a private directory would stay private after the rename.
        directory.mkdir(0o777 if os.name == "nt" else 0o700)
        yield directory / path.name
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        shutil.rmtree(directory, ignore_errors=True)
