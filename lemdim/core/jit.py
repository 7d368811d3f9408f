"""Compilation of kernels with Numba, and their cache on disk.

Numba invalidates a cached kernel only if the kernel's own file changes, although the machine code
also contains constants and functions from other modules. Here the cache is keyed on a hash of all
of the package's sources instead.
"""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial
from hashlib import sha256
from pathlib import Path
from typing import TypeVar, cast

import numba
from numba.core import event

from lemdim.core.exceptions import InputError

PACKAGE_DIRECTORY = Path(__file__).parents[1]
# LLVM's fast-math flags, without "ninf": kernels use infinity.
FAST_MATH = ("reassoc", "contract", "nsz", "nnan")
KERNEL_OPTIONS = {
    "nogil": True,
    "fastmath": set(FAST_MATH),
    "error_model": "numpy",
    # The C wrapper and the rewrite passes would only slow compilation.
    "no_cfunc_wrapper": True,
    "no_rewrites": True,
}

Function = TypeVar("Function", bound=Callable[..., object])

# The names of the kernels that every process has to compile again.
_uncached_kernels: list[str] = []


def compile_kernel(function: Function) -> Function:
    """Compile `function` with Numba on first use: cached on disk, vectorized, without the GIL."""
    if numba.config.DISABLE_JIT:
        return cast(Function, _raise_jit_disabled)
    kernel = numba.njit(function, **KERNEL_OPTIONS)
    try:
        _enable_disk_cache(kernel, function)
    except (ImportError, AttributeError, TypeError, RuntimeError, OSError):
        # Numba's private API has changed, no cache directory is writable (RuntimeError), or a
        # source file is unreadable (OSError). The kernel is compiled in memory.
        _uncached_kernels.append(function.__name__)
    return cast(Function, kernel)


def _raise_jit_disabled(*_arguments: object) -> None:
    raise InputError("lemdim's kernels run only when compiled. Unset NUMBA_DISABLE_JIT.")


def _enable_disk_cache(kernel: object, function: Callable[..., object]) -> None:
    """Attach a disk cache to `kernel`, the dispatcher of `function`, or raise and leave it as is.

    Every use of Numba's private caching API is in this function.
    """
    from numba.core.caching import FunctionCache

    disk_cache = FunctionCache(function)
    # The defining file is hashed too, in case it is outside the package.
    source_stamp = _hash_package_sources() + _hash_file(Path(inspect.getfile(function)))
    _replace_attribute(disk_cache._cache_file, "_source_stamp", source_stamp)
    error_guard = partial(_flush_on_error, disk_cache.flush)
    _replace_attribute(disk_cache, "_guard_against_spurious_io_errors", error_guard)
    _replace_attribute(kernel, "_cache", disk_cache)


def _replace_attribute(instance: object, name: str, value: object) -> None:
    """Set an attribute that must already exist, since Numba would ignore a new one."""
    if not hasattr(instance, name):
        raise AttributeError(f"{type(instance).__name__} has no attribute {name}.")
    setattr(instance, name, value)


@contextmanager
def _flush_on_error(flush_cache: Callable[[], None]) -> Iterator[None]:
    """Suppress a failure to read or write the cache, such as a corrupt file or a full disk."""
    try:
        yield
    except Exception:
        # The index may now point at an outdated kernel.
        with suppress(OSError):
            flush_cache()


@cache
def _hash_package_sources() -> bytes:
    """Return a digest of the path and content of every .py file under `PACKAGE_DIRECTORY`."""
    digest = sha256()
    for path in sorted(PACKAGE_DIRECTORY.rglob("*.py")):
        if path.is_file():  # An editor's lock file can be a dangling link.
            digest.update(bytes(path.relative_to(PACKAGE_DIRECTORY)))
            digest.update(_hash_file(path))
    return digest.digest()


def _hash_file(path: Path) -> bytes:
    return sha256(path.read_bytes()).digest()


@contextmanager
def on_compile(callback: Callable[[bool], None]) -> Iterator[None]:
    """Call `callback` once if the block compiles a kernel, with whether kernels are cached."""
    notify_once = cache(callback)

    class CompilationListener(event.RecordingListener):  # type: ignore[misc]
        def on_start(self, _event: object) -> None:
            notify_once(not _uncached_kernels)

    with event.install_listener("numba:compile", CompilationListener()):
        yield
