"""What every job needs while it runs: staged outputs, workers, and someone to tell of its progress."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sized
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeAlias

from limen.data.drawing import Map
from limen.data.staging import PathLike, Staging
from limen.data.workers import Workers, open_workers
from limen.errors import redacted
from limen.jobs.result import Result

Progress: TypeAlias = Callable[[str, float | None], None]
"""Called with the present step, and the fraction of it that is done where that is known."""

Writers: TypeAlias = Mapping[PathLike, Callable[[Result, Path], None]]
"""Further outputs, such as a report: for each, the function that writes a result to a given path."""

INPUTS = ("data", "result", "examples", "truth", "costs", "mask", "area")
"""The arguments that say where something is read from."""


@dataclass(frozen=True)
class Job:
    staging: Staging
    workers: Workers
    progress: Progress
    writers: Writers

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

    def finish(self, result: Result) -> Result:
        """Write the further outputs, so that they appear together with the job's own."""
        result = _without_secrets(result)
        staged = {name: self.staging.path(path) for name, path in result.get("outputs", {}).items()}
        for output, write in self.writers.items():
            self.progress(f"Writing {Path(output).name}", None)
            write(replace(result, staged=staged), self.staging.path(output))
        return result


def _without_secrets(result: Result) -> Result:
    """Only the addresses that the job was given are changed: a class or a category may look like one too."""
    given = [result.arguments.get(name) for name in (*INPUTS, "scheduler") if name != "costs"]
    places = [place for value in given for place in (value if isinstance(value, list | tuple) else [value])]
    texts = sorted((str(place) for place in places if isinstance(place, PathLike)), key=len, reverse=True)
    secret = [text for text in texts if redacted(text) != text]

    def hide(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: hide(item) for key, item in value.items()}
        if type(value) in (list, tuple):
            return type(value)(map(hide, value))
        for address in secret:
            if isinstance(value, PathLike) and address in str(value):
                value = str(value).replace(address, redacted(address))
        return value

    return replace(result, summary=hide(result.summary), text=hide(result.text), arguments=hide(result.arguments))


@contextmanager
def start_job(
    outputs: Iterable[PathLike | None],
    inputs: Iterable[PathLike | None],
    overwrite: bool,
    scheduler: str | None = None,
    progress: Progress | None = None,
    writers: Writers | None = None,
) -> Iterator[Job]:
    """Refuse unusable outputs before any work, and publish them all if the block ends without an error."""
    with Staging([*outputs, *(writers or {})], inputs, overwrite) as staging, open_workers(scheduler) as workers:
        yield Job(staging, workers, progress or (lambda step, fraction: None), writers or {})
