"""Tables and scenes as one idea: a source that is read in pieces, and a sink that takes results piece by piece."""

from collections.abc import Iterator, Mapping
from typing import Any, Protocol

from limen.maths.features import Features
from limen.maths.records import Array


class Block(Protocol):
    """One piece, decoded."""

    @property
    def rows(self) -> Array:
        """A row per pixel or record and a column per feature, as `limen.maths.features` describes."""


class Source(Protocol):
    """Data on disk. It pickles, and `read` may run on many threads or machines at once."""

    @property
    def features(self) -> Features: ...

    def pieces(self) -> Iterator[Any]:
        """Small descriptions of the blocks, in output order. They pickle."""

    def read(self, piece: Any) -> Block: ...


class Encoder(Protocol):
    """The part of writing that runs beside the scoring. It pickles."""

    def __call__(self, block: Any, results: Mapping[str, Array]) -> Any: ...


class Sink(Protocol):
    """An open output, fed by one thread."""

    @property
    def encode(self) -> Encoder: ...

    def write(self, encoded: Any) -> None: ...
