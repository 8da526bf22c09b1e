"""Run one function per block, on this machine's threads or on a Dask cluster, in order and in bounded memory."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar

from limen.core.threads import as_worker, core_count

Piece = TypeVar("Piece")
Result = TypeVar("Result")

_TASKS_PER_THREAD = 2  # one running and one waiting, so that no thread idles while the caller writes


class Workers(ABC):
    """Somewhere to run tasks. `grain` is how many blocks of work make the cost of scheduling a task negligible."""

    grain = 1

    @abstractmethod
    def submit(self, work: Callable[..., Any], *arguments: Any) -> Any:
        """Return a future of `work(*arguments)`. A future among the arguments stands for its result."""

    @abstractmethod
    def share(self, value: Any) -> Any:
        """Return a stand-in for a value that many tasks take as an argument, so that it travels only once."""

    @abstractmethod
    def thread_count(self) -> int: ...

    def in_order(self, futures: Iterable[Any]) -> Iterator[Any]:
        """Yield the results, drawing the futures only as far ahead as keeps every thread busy."""
        waiting: deque[Any] = deque()
        for future in futures:
            waiting.append(future)
            while len(waiting) > _TASKS_PER_THREAD * self.thread_count():
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()

    def map(self, work: Callable[[Piece], Result], pieces: Iterable[Piece]) -> Iterator[Result]:
        """Yield `work(piece)` for each piece, in order. For a cluster, `work` must pickle."""
        shared = self.share(work)
        return self.in_order(self.submit(call, shared, piece) for piece in pieces)


def call(work: Callable[..., Result], *arguments: Any) -> Result:
    """The task of applying a shared function."""
    return work(*arguments)


def run_as_worker(work: Callable[..., Result], *arguments: Any) -> Result:
    with as_worker():
        return work(*arguments)


class Threads(Workers):
    """The cores of this machine."""

    def __init__(self) -> None:
        self._count = core_count()
        self._pool = ThreadPoolExecutor(self._count, thread_name_prefix="limen")

    def submit(self, work: Callable[..., Any], *arguments: Any) -> Future[Any]:
        outcome: Future[Any] = Future()
        self._start_when_ready(outcome, work, list(arguments))
        return outcome

    def share(self, value: Any) -> Any:
        return value

    def thread_count(self) -> int:
        return self._count

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)

    def _start_when_ready(self, outcome: Future[Any], work: Callable[..., Any], arguments: list[Any]) -> None:
        # A task that waited for its arguments inside the pool would keep a core idle.
        awaited = next((value for value in arguments if isinstance(value, Future) and not value.done()), None)
        if awaited is not None:
            awaited.add_done_callback(lambda _: self._start_when_ready(outcome, work, arguments))
            return
        with suppress(RuntimeError):  # the pool was closed after an error, and nobody waits for this task
            self._pool.submit(_settle, outcome, work, arguments)


def _settle(outcome: Future[Any], work: Callable[..., Any], arguments: list[Any]) -> None:
    try:
        values = [value.result() if isinstance(value, Future) else value for value in arguments]
        arguments.clear()  # a future keeps its callbacks, and through them would keep every block alive
        outcome.set_result(run_as_worker(work, *values))
    except BaseException as error:
        outcome.set_exception(error)
