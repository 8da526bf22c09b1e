"""What a model remembers of the bands that it learned from."""

import math
from typing import Literal, TypeAlias

from limen.errors import InputError
from limen.maths.records import Doubles, Record, require

Naming: TypeAlias = Literal["descriptions", "files", "numbers"]
LEVELS = (0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99)
MOST_CORRELATED = 24


class Sketch(Record, frozen=True):
    """A row for each band with its quantiles at `LEVELS`; and the bands' rank correlations, flat, if they are few."""

    quantiles: Doubles
    correlations: Doubles

    def __post_init__(self) -> None:
        count = len(self.quantiles) if self.quantiles.ndim else 0
        require(
            self.quantiles.shape == (count, len(LEVELS))
            and self.correlations.shape == (count**2 if count <= MOST_CORRELATED else 0,),
            "the sketch of the bands has the wrong shape",
        )


class BandSet(Record, frozen=True):
    """The bands' names, how they were read, and a sketch of their values.

    `positions` counts from 0 among the `band_count` bands of the files. `nodata` is the option as text, because it may
    be infinite. `mask` is a band's position and name, and `more_masks` holds any further ones; of a mask or area
    file, only its use is kept.
    """

    names: tuple[str, ...]
    naming: Naming
    positions: tuple[int, ...]
    band_count: int
    sketch: Sketch
    nodata: str | None = None
    mask: tuple[int, str] | None = None
    mask_values: tuple[float, ...] = ()
    scale: float | None = None
    offset: float | None = None
    had_mask_file: bool = False
    more_masks: tuple[tuple[int, str], ...] = ()

    def __post_init__(self) -> None:
        require(len(self.sketch.quantiles) == len(self.names), "the sketch is of another number of bands")
        require(
            len(set(self.positions)) == len(self.positions) == len(self.names) > 0
            and all(0 <= position < self.band_count for position in self.positions),
            "the bands' positions do not fit their names and count",
        )
        require(all(0 <= position < self.band_count for position, _ in self.masks), "the mask is not among the bands")
        require(all(map(math.isfinite, self.mask_values)), "the mask values are not finite")
        self.nodata_option()

    @property
    def masks(self) -> tuple[tuple[int, str], ...]:
        return self.more_masks if self.mask is None else (self.mask, *self.more_masks)

    def nodata_option(self) -> float | Literal["none"] | None:
        try:
            return None if self.nodata is None else "none" if self.nodata == "none" else float(self.nodata)
        except ValueError as error:
            raise InputError(f"the bands' nodata is {self.nodata!r}, which is no number") from error
