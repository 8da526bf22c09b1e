"""Labels on a grid, whatever kind of file they came from."""

import re
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

from limen.core.records import Array, Label
from limen.data.scenes.grid import Piece, Tiling

UNMARKED = -1
CONFLICT = -2  # claimed by two classes
MAX_CLASSES = 10_000  # of a label file; a map holds fewer


def field_key(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold())


class LabelBlock(NamedTuple):
    """Each pixel's class position, `UNMARKED` or `CONFLICT`; and its group, or None where patches are the groups."""

    classes: Array
    groups: Array | None


@dataclass(frozen=True)
class Labels(ABC):
    """Labelled places on one grid. A file without a label field has the one class None.

    `outside` is each class's area beyond the grid, in pixels. If the labels are all points, `points` holds the row,
    column and class of each, sorted by row.
    """

    name: str
    files: tuple[str, ...]
    notes: tuple[str, ...]
    classes: tuple[Label | None, ...]
    outside: Array
    points: Array | None

    @abstractmethod
    def pieces(self, tiling: Tiling, wanted: int | None) -> list[Piece]:
        """In order, the pieces that may hold the wanted class, or any class."""

    @abstractmethod
    def burn(self, piece: Piece, wanted: int | None = None) -> LabelBlock:
        """The marks of the wanted class, or of all."""

    def group_name(self, group: int, row: int, column: int) -> str:
        """How a user finds the group that has a pixel at this place."""
        return f"the patch at row {row}, column {column}"
