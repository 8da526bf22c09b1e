"""How kernels are compiled and cached."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numba
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys


class _QuickCache(FunctionCache):
    """Numba's cache, without importing its whole compiler (0.2 s) to load code that is compiled already.

    Such code needs only the memory allocator. A real compilation still loads the rest by itself.
    """

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        return self._load_overload(signature, context)


def kernel(function: Callable[..., Any] | None = None, **options: Any) -> Any:
    """Compile with Numba on first use, keep the result on disk, and let other threads run meanwhile."""

    def declare(function: Callable[..., Any]) -> Any:
        compiled = numba.njit(nogil=True, error_model="numpy", **options)(function)
        # Numba caches beside the source, else in the user's cache folder; with neither writable it compiles each run.
        with suppress(RuntimeError):
            compiled._cache = _QuickCache(function)
        return compiled

    return declare if function is None else declare(function)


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
