"""Spread independent work over the cores, once: work that is already on a worker stays there."""

import operator
import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from functools import lru_cache
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

_thread = threading.local()


def core_count() -> int:
    """The cores that this thread may use: one on a worker, else `LIMEN_THREADS` or all that the process has."""
    if getattr(_thread, "is_worker", False):
        return 1
    available = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return int(os.environ.get("LIMEN_THREADS", 0)) or available


@contextmanager
def as_worker() -> Iterator[None]:
    """Keep whatever runs inside on the calling thread, because its siblings already fill the other cores."""
    before = getattr(_thread, "is_worker", False)
    _thread.is_worker = True
    try:
        yield
    finally:
        _thread.is_worker = before


def one_blas_thread() -> AbstractContextManager[object]:
    return _thread_pools(len(sys.modules)).limit(limits=1, user_api="blas")


@lru_cache(1)
def _thread_pools(modules: int) -> ThreadpoolController:
    """Looking for them takes longer than a small fit, and only an import can bring another."""
    return ThreadpoolController()


def map_threads(work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Return `work(item)` for each item, in order."""
    items = list(items)
    threads = min(core_count(), len(items)) if len(items) > 1 else 1
    if threads == 1:
        return [work(item) for item in items]
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(as_worker()(work), items))


def side_by_side(*tasks: Callable[[], Any]) -> list[Any]:
    return map_threads(operator.call, tasks)


def over_rows(work: Callable[[int, int], object], rows: int, least: int = 32_768) -> None:
    """Call `work(start, stop)` on ranges that cover all rows, in parallel where each range gets `least` rows."""
    parts = min(rows // least, 4 * core_count()) if rows >= 2 * least else 1
    if parts == 1:
        work(0, rows)
    else:
        map_threads(lambda part: work(rows * part // parts, rows * (part + 1) // parts), range(parts))
