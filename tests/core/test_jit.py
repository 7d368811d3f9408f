"""The disk cache of compiled kernels."""

import errno
import importlib
import subprocess
import sys
from pathlib import Path

import numba
import pytest
from numba.core import caching

import lemdim
from lemdim import InputError
from lemdim.core import jit

IMPORTS = {
    "absolute": "from example_package.constants import VALUE",
    "relative": "from ...constants import VALUE",
    "reexported": "from .. import VALUE",
}


def unload_example_package():
    for name in [name for name in sys.modules if name.startswith("example_package")]:
        del sys.modules[name]
    jit._hash_package_sources.cache_clear()


@pytest.fixture
def load_kernel(tmp_path, monkeypatch):
    """Load, as a new process would, a nested kernel that returns another module's constant."""
    package = tmp_path / "example_package"
    (package / "outer" / "inner").mkdir(parents=True)
    (package / "outer" / "__init__.py").write_text("from ..constants import VALUE")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr("sys.dont_write_bytecode", True)
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(jit, "PACKAGE_DIRECTORY", package)
    monkeypatch.setattr(jit, "_uncached_kernels", [])

    def import_kernel(value, import_style="absolute"):
        (package / "constants.py").write_text(f"VALUE = {value}")
        (package / "outer" / "inner" / "kernels.py").write_text(
            "from lemdim.core.jit import compile_kernel\n"
            f"{IMPORTS[import_style]}\n"
            "@compile_kernel\n"
            "def get_value(): return VALUE\n"
        )
        unload_example_package()
        importlib.invalidate_caches()
        return importlib.import_module("example_package.outer.inner.kernels").get_value

    yield import_kernel
    unload_example_package()


def is_cache_hit(kernel, expected):
    assert kernel() == expected
    return bool(kernel.stats.cache_hits)


def test_source_hash_covers_whole_package():
    assert Path(lemdim.__file__).parent == jit.PACKAGE_DIRECTORY


@pytest.mark.parametrize("import_style", IMPORTS)
def test_cache_is_invalidated_by_change_to_imported_module(load_kernel, import_style):
    hits = [is_cache_hit(load_kernel(value, import_style), value) for value in (1, 1, 2, 2)]
    assert hits == [False, True, False, True]


def test_cache_is_invalidated_by_change_to_nested_module(load_kernel):
    load_kernel(1)()
    (jit.PACKAGE_DIRECTORY / "outer" / "inner" / "helpers.py").write_text("OFFSET = 1")
    assert [is_cache_hit(load_kernel(1), 1) for _ in range(2)] == [False, True]


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_corrupt_cache_causes_one_recompilation(load_kernel, tmp_path, suffix):
    load_kernel(1)()
    next(tmp_path.rglob(f"*.{suffix}")).write_bytes(b"")
    assert [is_cache_hit(load_kernel(1), 1) for _ in range(2)] == [False, True]


def test_full_disk_neither_raises_nor_loads_stale_kernel(load_kernel, monkeypatch):
    def raise_disk_full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    load_kernel(1)()
    monkeypatch.setattr(caching.IndexDataCacheFile, "_save_data", raise_disk_full)
    assert [load_kernel(2)() for _ in range(2)] == [2, 2]


@pytest.mark.parametrize(
    ("owner", "name"),
    [(caching, "FunctionCache"), (caching.Cache, "_guard_against_spurious_io_errors")],
)
def test_cache_is_disabled_without_numba_private_api(load_kernel, monkeypatch, owner, name):
    monkeypatch.delattr(owner, name)
    notifications = []
    with jit.on_compile(notifications.append):
        hits = [is_cache_hit(load_kernel(value), value) for value in (1, 1, 2)]
    assert hits == [False, False, False]
    assert notifications == [False]


def test_cache_is_disabled_without_numba_source_stamp(load_kernel, monkeypatch):
    monkeypatch.setattr(caching.IndexDataCacheFile, "__init__", lambda *_, **__: None)
    assert [is_cache_hit(load_kernel(value), value) for value in (1, 1, 2)] == [False] * 3
    assert jit._uncached_kernels


def test_disabled_jit_error_names_environment_variable(load_kernel, monkeypatch):
    monkeypatch.setattr(numba.config, "DISABLE_JIT", 1)
    with pytest.raises(InputError, match="NUMBA_DISABLE_JIT"):
        load_kernel(1)()


def test_kernel_compiles_in_memory_without_writable_directory(tmp_path):
    (tmp_path / "__pycache__").touch()  # Unlike permissions, a file also blocks the superuser.
    (tmp_path / "kernel.py").write_text(
        "from lemdim.core.jit import compile_kernel, on_compile\n"
        "@compile_kernel\n"
        "def double(x): return 2 * x\n"
        "with on_compile(print): print(double(4))\n"
    )
    script = (
        "import os; os.environ.pop('NUMBA_CACHE_DIR', 0); "
        "os.environ['HOME'] = os.environ['XDG_CACHE_HOME'] = os.devnull; import kernel"
    )
    output = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert output.split() == ["False", "8"]
