"""How kernels are compiled and cached."""

from collections.abc import Callable
from typing import Any

import numba


def kernel(function: Callable[..., Any] | None = None, **options: Any) -> Any:
    """Compile with Numba on first use, keep the result on disk, and let other threads run meanwhile."""
    compile_ = numba.njit(cache=True, nogil=True, error_model="numpy", **options)
    return compile_ if function is None else compile_(function)
