"""A source is data to decide: it has features, draws a sample, and streams its blocks through a model into a sink."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from limen.core.features import Features
from limen.core.records import Array, Doubles, Mask, Results
from limen.core.sample import Quota, Sample
from limen.data.options import LabelOptions, Outputs
from limen.data.run import Run
from limen.data.scenes.bands import BandSet


class Schema(NamedTuple):
    """A model's features, and how they were read from the table or scene that it learned from."""

    features: Features
    missing: tuple[str, ...] = ()
    bands: BandSet | None = None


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


class Decider(Protocol):
    """A model as a source runs it. Each call also gives totals, which `joined` adds up over the blocks."""

    @property
    def model(self) -> Any:
        """With `radius`, the `labels` for a table and the `background` class of a map."""

    @property
    def legend(self) -> dict[int, str]: ...

    def decide(self, rows: Array, layers: Sequence[str], known: Mask | None = None) -> tuple[Results, Any]:
        """Each row by itself. Those that are `known` to be examples are totalled apart."""

    def score(self, rows: Array) -> Array:
        """The first step where neighbours within the model's radius help decide."""

    def finish(self, scores: Array, own: tuple[slice, slice], layers: Sequence[str]) -> tuple[Results, Any]:
        """The second, for the `own` part of a grid of scores in which NaN is nodata."""


class Written(NamedTuple):
    """How much of the output each decision has, and the decider's totals. Only a map has the fields after `notes`."""

    counts: Array
    totals: Any
    notes: tuple[str, ...] = ()
    hectares: Array | None = None
    nodata: int | None = None
    codes: Sequence[int] = ()
    regions: int | None = None


class Source(ABC):
    """It is opened with a job's arguments and, where a model is to be applied, with the schema to match."""

    unit: str
    data: Any  # with a `name`, `files` and `notes`

    @staticmethod
    @abstractmethod
    def check_outputs(outputs: Outputs) -> None: ...

    @abstractmethod
    def draw(self, labels: LabelOptions, quota: Quota, seed: int, run: Run) -> Draw:
        """Rows of every class or, if the quota has unlabelled rows, of the class to find and of all the data."""

    def overview(self, run: Run) -> tuple[Array, bool] | None:
        """A few random rows, and whether all had a chance; None where that takes a reading of the whole."""
        return None

    @abstractmethod
    def write(self, decider: Decider, outputs: Outputs, run: Run) -> Written: ...
