"""Labels on a grid, whatever kind of file they came from."""

from typing import NamedTuple, Protocol

from limen.core.records import Array, Label
from limen.data.scenes.grid import Piece, Tiling

UNMARKED = -1
CONFLICT = -2  # claimed by two classes
MAX_CLASSES = 10_000  # of a label file; a map holds fewer


class LabelBlock(NamedTuple):
    """Each pixel's class position, `UNMARKED` or `CONFLICT`; and its group, or None where patches are the groups."""

    classes: Array
    groups: Array | None


class Labels(Protocol):
    """Labelled places on one grid. `outside` counts for each class the pixels' worth that lies beyond the grid.

    A file without a label field has the one class None.
    """

    @property
    def name(self) -> str: ...
    @property
    def files(self) -> tuple[str, ...]: ...
    @property
    def notes(self) -> tuple[str, ...]: ...
    @property
    def classes(self) -> tuple[Label | None, ...]: ...
    @property
    def outside(self) -> Array: ...

    @property
    def points(self) -> Array | None:
        """If the labels are all points: the row, column and class of each, sorted by row."""

    def pieces(self, tiling: Tiling, wanted: int | None) -> list[Piece]:
        """In order, the pieces that may hold the wanted class, or any class."""

    def burn(self, piece: Piece, wanted: int | None = None) -> LabelBlock:
        """The marks of the wanted class, or of all."""

    def group_name(self, group: int, row: int, column: int) -> str:
        """How a user finds the group that has a pixel at this place."""
