"""A result to audit, whether it is a map or a table of decisions."""

from collections.abc import Mapping
from typing import Any, Protocol

from limen.assess.classes import Matching
from limen.assess.pairs import Classes, Pairs
from limen.assess.ranking import Rankings
from limen.core.records import Array, Doubles
from limen.data.opening import kind_of
from limen.data.run import Run


class Decisions(Protocol):
    """Opened with a job's arguments."""

    classes: Classes

    def write_sample(self, counts: Array, seed: int) -> tuple[str, Any]:
        """Write so many units of each class to be labelled, if there is an `output`.

        Return the name of the field for the truth, and what gives the sample through its `table()`.
        """

    def pair(self) -> Pairs: ...

    def mean_costs(self, costs: str, pairs: Pairs, matching: Matching) -> Doubles:
        """Of the rows in each cell `[true class, decision]`, where columns give the costs."""

    def rankings(self, pairs: Pairs, matching: Matching) -> Rankings:
        """Of a table that has scores beside its decisions."""


def open_decisions(arguments: Mapping[str, Any], run: Run) -> Decisions:
    kind: Any
    # The layer of a table's truth is its sheet.
    if kind_of(arguments["result"], {**arguments, "layer": None}) == "table":
        from limen.assess.tables import DecidedTable as kind
    else:
        from limen.assess.maps import DecidedMap as kind
    return kind(arguments, run)
