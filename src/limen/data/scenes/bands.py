"""What a model remembers of the bands that it learned from."""

import math
from typing import Literal, TypeAlias

from limen.errors import InputError
from limen.maths.records import Doubles, Record, require

Naming: TypeAlias = Literal["descriptions", "files", "numbers"]
LEVELS = (0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99)


class BandSet(Record, frozen=True):
    """The bands' names, how they were read, and a sketch of their values by which another order or scale shows.

    `positions` counts from 0 among the `band_count` bands of the files. `quantiles` has a row for each band and a
    column for each of `LEVELS`. `nodata` is the option as text, because it may be infinite.
    """

    names: tuple[str, ...]
    naming: Naming
    positions: tuple[int, ...]
    band_count: int
    quantiles: Doubles
    nodata: str | None = None
    mask: str | None = None
    mask_values: tuple[float, ...] = ()
    scale: float | None = None
    offset: float | None = None

    def __post_init__(self) -> None:
        require(self.quantiles.shape == (len(self.names), len(LEVELS)), "the bands' quantiles have the wrong shape")
        require(
            len(set(self.positions)) == len(self.positions) == len(self.names) > 0
            and all(0 <= position < self.band_count for position in self.positions),
            "the bands' positions do not fit their names and count",
        )
        require(all(map(math.isfinite, self.mask_values)), "the mask values are not finite")
        self.nodata_option()

    def nodata_option(self) -> float | Literal["none"] | None:
        try:
            return None if self.nodata is None else "none" if self.nodata == "none" else float(self.nodata)
        except ValueError as error:
            raise InputError(f"the bands' nodata is {self.nodata!r}, which is no number") from error
