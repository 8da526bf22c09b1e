"""A source is data to decide: it has features, draws a sample, and streams its blocks through a model into a sink."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from limen.core.features import Features
from limen.core.records import Array, Bytes, Doubles, Record, Results, require
from limen.core.sample import Quota, Sample
from limen.data.options import LabelOptions, Outputs
from limen.data.run import Run
from limen.data.scenes.bands import BandSet


class Schema(NamedTuple):
    """A model's features, and how they were read from the table or scene that it learned from."""

    features: Features
    missing: tuple[str, ...] = ()
    bands: BandSet | None = None
    corrections: "Corrections | None" = None


@dataclass(frozen=True)
class Draw:
    """A sample, what became of the labels, and which columns were left out and why.

    `names` tell a user where each group of the sample is or, without groups, each labelled row.
    """

    sample: Sample
    schema: Schema
    account: Mapping[str, int]
    names: Sequence[str] = ()
    costs: Doubles | None = None
    left_out: Mapping[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    marked_among: int = 0  # the rows of a table whose examples are marked in one of its columns
    marked: tuple[int, ...] = ()  # and how many of those each sought class has
    population: int = 0  # all its unlabelled rows
    holdout: Any = None  # which yields samples that a rule is only judged on


class Decider(Protocol):
    """A model as a source runs it. Each call also gives totals, which `joined` adds up over the blocks."""

    @property
    def model(self) -> Any:
        """With `radius`, the `labels` for a table and the `background` class of a map."""

    @property
    def legend(self) -> dict[int, str]: ...

    @property
    def probability_names(self) -> Sequence[str]:
        """The classes that each have a row of the layer "probabilities", if the model gives that."""

    @property
    def reasons(self) -> int: ...

    def explain(self, rows: Array) -> list[tuple[Array, Sequence[Any]]]:
        """For each of the `reasons`, the rows' positions among some texts, and those."""

    def decide(self, rows: Array, layers: Sequence[str], known: Array | None = None) -> tuple[Results, Any]:
        """Each row by itself. Those whose role is `known` are totalled apart, and counter-examples are not found."""

    def planes(self, rows: Array) -> Array:
        """The first step where neighbours within the model's radius help decide: a column for each row."""

    def finish(
        self, planes: Array, origin: tuple[int, int], own: tuple[slice, slice], layers: Sequence[str]
    ) -> tuple[Results, Any]:
        """The second, for the `own` part of a grid of planes that starts at this place. Zeros are nodata."""


class Corrections(Record, frozen=True):
    """In the scene with this digest, the ids of pixels whose class is known, and is not what the model would decide.

    `codes` are the positions of the right decisions. Without them, all are counter-examples.
    """

    scene: str
    pixels: NDArray[np.int64]
    codes: Bytes | None = None

    def __post_init__(self) -> None:
        require(self.pixels.ndim == 1 and (np.diff(self.pixels) > 0).all(), "the corrected pixels are not in order")
        require(self.codes is None or self.codes.shape == self.pixels.shape, "the corrections differ in number")


class Settled(NamedTuple):
    """The ascending ids of rows or pixels whose class someone gave, and the position of each one's decision."""

    ids: Array
    decisions: Array

    def between(self, first: int, stop: int) -> "Settled":
        return Settled(*(each[slice(*np.searchsorted(self.ids, (first, stop)))] for each in self))


class Written(NamedTuple):
    """How much of the output each decision has, and the decider's totals. Only a map has the fields after `kept`.

    That gives the output again, through its `map()` or `table()`.
    """

    counts: Array
    totals: Any
    notes: tuple[str, ...] = ()
    kept: Any = None
    hectares: Array | None = None
    nodata: int | None = None
    codes: Sequence[int] = ()
    regions: int | None = None
    corrections: Corrections | None = None


class Source(ABC):
    """It is opened with a job's arguments and, where a model is to be applied, with the schema to match."""

    unit: str
    data: Any  # with a `name`, `files` and `notes`
    settled: Settled | None = None  # which stand in the output, whatever the model decides
    revoked: Settled | None = None  # as `UNDECIDED`: pixels where counter-examples no longer stand
    is_home = False  # whether it is the very scene that the model to be applied learned from

    @staticmethod
    @abstractmethod
    def check_outputs(outputs: Outputs) -> None: ...

    @abstractmethod
    def draw(self, labels: LabelOptions, quota: Quota, seed: int, run: Run) -> Draw:
        """Rows of every class or, if the quota has unlabelled rows, examples, counter-examples and any rows."""

    def examples_on(self, ids: Array) -> tuple[Array, Array]:
        """The ids under the shapes of its examples, and of its counter-examples, that these lie on."""
        return ids[:0], ids[:0]

    def overview(self, run: Run) -> tuple[Array, bool] | None:
        """A few random rows, and whether all had a chance; None where that takes a reading of the whole."""
        return None

    @abstractmethod
    def scores(self, decider: Decider, run: Run) -> Iterator[Array]:
        """Block by block, those of the rows that could be found, without a table's marked examples."""

    @abstractmethod
    def write(self, decider: Decider, outputs: Outputs, run: Run) -> Written:
        """Without an `output`, the decisions are only kept."""

    def count(self, decider: Decider, run: Run) -> Written:
        """The same for a decider whose rows need not be kept."""
        return self.write(decider, Outputs(), run)
