"""What reading and writing need from a job: staged outputs, workers, and someone to tell of their progress."""

import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeAlias

from limen.core.sample import Map
from limen.data.staging import Staging
from limen.data.workers import Threads, Workers
from limen.errors import InputError

Progress: TypeAlias = Callable[[str, float | None], None]
"""Called with the present step, and the fraction of it that is done where that is known."""


@dataclass(frozen=True)
class Run:
    staging: Staging
    workers: Workers
    progress: Progress

    def mapper(self, step: str) -> Map:
        """An ordered `map` over the workers that shows as this step."""

        def map_pieces(work: Callable[[Any], Any], pieces: Iterable[Any]) -> Iterator[Any]:
            shares: deque[float] = deque()
            even_share = 1 / len(pieces) if isinstance(pieces, Sized) and len(pieces) else 0.0

            def noting_shares() -> Iterator[Any]:
                for piece in pieces:
                    shares.append(getattr(piece, "share", even_share))
                    yield piece

            done = 0.0
            self.progress(step, None)
            for result in self.workers.map(work, noting_shares()):
                done += shares.popleft()
                self.progress(step, min(done, 1.0) or None)
                yield result

        return map_pieces


@contextmanager
def open_workers(scheduler: str | None = None) -> Iterator[Workers]:
    """The cluster at that address, else that of the active Dask client, else this machine's threads."""
    if scheduler is not None or _has_active_client():
        try:
            from limen.data.cluster import open_cluster
        except ImportError as error:
            raise InputError("`scheduler` needs Dask; install limen with its extra 'dask'") from error
        with open_cluster(scheduler) as cluster:
            yield cluster
    else:
        threads = Threads()
        try:
            yield threads
        finally:
            threads.close()


def _has_active_client() -> bool:
    if "distributed" not in sys.modules:  # then there is none, and importing it would take half a second
        return False
    try:
        sys.modules["distributed"].default_client()
    except ValueError:
        return False
    return True
