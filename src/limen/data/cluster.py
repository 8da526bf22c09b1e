"""The workers of a Dask cluster."""

import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import Any

from distributed import Client, KilledWorker, default_client

from limen.data.workers import Workers, run_as_worker
from limen.errors import InputError

_RECOUNT_AFTER = 2.0  # seconds; workers come and go


class Cluster(Workers):
    """Every task and shared value is a computation that the scheduler repeats if the worker holding it dies."""

    grain = 8

    def __init__(self, client: Client) -> None:
        self._client = client
        self._threads, self._counted_at = 0, -_RECOUNT_AFTER

    def submit(self, work: Callable[..., Any], *arguments: Any) -> Any:
        return self._client.submit(partial(run_as_worker, work), *arguments, key=f"limen-{uuid.uuid4().hex}")

    def share(self, value: Any) -> Any:
        return self.submit(partial(_identity, value))

    def thread_count(self) -> int:
        if time.monotonic() - self._counted_at >= _RECOUNT_AFTER:
            self._threads, self._counted_at = sum(self._client.nthreads().values()), time.monotonic()
        return max(self._threads, 1)


def _identity(value: Any) -> Any:
    return value


@contextmanager
def open_cluster(address: str | None) -> Iterator[Cluster]:
    """Connect to the scheduler at that address, or borrow the active client."""
    with nullcontext(default_client()) if address is None else _connect(address) as client:
        try:
            yield Cluster(client)
        except KilledWorker as error:
            raise OSError("one block killed every Dask worker that tried it; give the workers more memory") from error


def _connect(address: str) -> Client:
    try:
        return Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"no Dask scheduler answers at {address}; give the address that `dask scheduler` prints"
        ) from error
