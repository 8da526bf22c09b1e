"""The rows that find learns from."""

from dataclasses import dataclass
from typing import NamedTuple

from limen.maths.records import Array

RADIUS = 3  # of the window in which neighbouring pixels help decide
MAX_EXAMPLES = 4_000
MAX_UNLABELLED = 30_000


class Neighbours(NamedTuple):
    """Each pixel's window, row by row, as positions in `Sample.rows`; -1 is nodata or beyond the edge."""

    examples: Array
    unlabelled: Array


@dataclass(frozen=True)
class Sample:
    """Known examples and unlabelled rows, as positions in one matrix.

    `groups` numbers the polygon, patch or other cluster of each example. A scene adds `neighbours`, and the row and
    column of each example in `example_places`.
    """

    rows: Array
    examples: Array
    unlabelled: Array
    groups: Array | None = None
    neighbours: Neighbours | None = None
    example_places: Array | None = None
