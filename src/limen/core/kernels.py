"""How kernels are compiled and cached."""

import sys
import threading
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import numba
from numba.core import event

_compiling = threading.RLock()  # or one thread would find another's files before they are sealed


def kernel(function: Callable[..., Any] | None = None, **options: Any) -> Any:
    """Compile with Numba on first use, keep the result on disk, and let other threads run meanwhile."""

    def declare(function: Callable[..., Any]) -> Any:
        compiled: Any = numba.njit(nogil=True, error_model="numpy", **options)(function)
        compiled.compile = partial(_load_or_compile, compiled)  # for each new signature, also from another kernel
        return compiled

    return declare if function is None else declare(function)


def _load_or_compile(compiled: Any, signature: Any) -> Any:
    """Numba runs whatever its cache holds, so it gets only files that are still as they were written."""
    with _compiling:
        if signature not in compiled.signatures:
            # With no usable folder, or with damage that cannot be removed, the kernel is compiled at each run.
            with suppress(OSError, RuntimeError):
                _discard_damaged(_cache_files(compiled.py_func))
                compiled.enable_caching()
            with suppress(OSError):  # a full disk, by when the code is in memory
                type(compiled).compile(compiled, signature)
            if compiled.stats.cache_path and compiled.stats.cache_misses[signature]:
                with suppress(OSError, RuntimeError):
                    for file in _cache_files(compiled.py_func):
                        _seal(file).touch()
        return type(compiled).compile(compiled, signature)


def _cache_files(function: Callable[..., Any]) -> list[Path]:
    folder = Path(str(numba.njit(cache=True)(function).stats.cache_path))
    start = f"{Path(function.__code__.co_filename).stem}.{function.__qualname__}-"
    return [file for file in folder.iterdir() if file.name.startswith(start) and file.suffix in (".nbi", ".nbc")]


def _seal(file: Path) -> Path:
    """The empty file whose name vouches for these contents."""
    return file.with_name(f"{file.name}.{zlib.crc32(file.read_bytes()):08x}")


def _discard_damaged(files: list[Path]) -> None:
    """All or none, because the index refers to the others by number."""
    with suppress(OSError):
        if all(_seal(file).exists() for file in files):
            return
    for file in files:
        file.unlink(missing_ok=True)


@kernel
def _nothing() -> None:
    pass


def start_without_blas() -> None:
    """Load Numba, but not the linear algebra of SciPy, which it imports only to see if it can. No kernel uses that."""
    blas = "scipy.linalg.cython_blas"
    if blas not in sys.modules:
        sys.modules[blas] = None  # type: ignore[assignment]  # Python's way to make an import fail
        try:
            _nothing()
        finally:
            del sys.modules[blas]


@contextmanager
def on_compile(callback: Callable[[], object]) -> Iterator[None]:
    """Call back once if a kernel has to be compiled, rather than loaded from the cache, inside this block."""
    waiting = [callback]

    class Listener(event.Listener):
        def on_start(self, _: Any) -> None:
            with suppress(IndexError):
                waiting.pop()()

        def on_end(self, _: Any) -> None:
            pass

    with event.install_listener("numba:compile", Listener()):
        yield
