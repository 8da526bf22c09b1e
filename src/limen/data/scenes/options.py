"""The choices that a user makes about reading a scene."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal

from limen.core.records import require
from limen.errors import InputError, listing

TIMES = ("series", "median", "stack")


@dataclass(frozen=True)
class SceneOptions:
    """Which bands and pixels count, and what their values mean. See docs/scenes.md and docs/products.md."""

    bands: tuple[int | str, ...] = ()
    nodata: float | Literal["none"] | None = None
    mask: tuple[Any, ...] = ()
    mask_values: tuple[float, ...] = ()
    area: tuple[Any, ...] = ()
    scale: float | None = None
    offset: float | None = None
    categories: tuple[str, ...] = ()
    index: tuple[str, ...] = ()
    time: Literal["series", "median", "stack"] | None = None
    dates: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for name in ("index", "dates", "mask_values"):
            object.__setattr__(self, name, _parts(getattr(self, name)))
        try:
            object.__setattr__(self, "mask_values", tuple(map(float, self.mask_values)))
        except ValueError as error:
            raise InputError(f"`mask_values` is {listing(self.mask_values)}; give numbers") from error
        for name in (name for name in ("scale", "offset") if not isinstance(getattr(self, name), Real | None)):
            raise InputError(f"`{name}` is {getattr(self, name)!r}; give a number")
        require(self.time in (None, *TIMES), f"`time` is {self.time!r}; choose series, median or stack")
        require(not self.dates or self.time != "stack", "`dates` has no effect with `time` stack; leave one out")
        require(
            not isinstance(self.nodata, str) or self.nodata == "none",
            f"`nodata` is {self.nodata!r}; give a number, or none",
        )
        require(
            self.scale is None or 0 < abs(self.scale) < math.inf, f"`scale` is {self.scale}; give a number other than 0"
        )
        require(self.offset is None or math.isfinite(self.offset), f"`offset` is {self.offset}; give a finite number")
        require(bool(self.mask) or not self.mask_values, "`mask_values` needs `mask` to say which band or file")

    @property
    def days(self) -> list[float]:
        """The `dates`, in days since 1970."""
        from limen.data.scenes.read.dates import date_in

        days = [date_in(text) for text in self.dates]
        for text, day in zip(self.dates, days, strict=True):
            require(day is not None, f"`dates`: {text!r} is no date; write it as 2020-03-15")
        return [day for day in days if day is not None]


def _parts(choices: Iterable[Any]) -> tuple[Any, ...]:
    """Texts are split at commas, as on the command line. For bands that waits until their names are known."""
    split = (each.split(",") if isinstance(each, str) else [each] for each in choices)
    return tuple(part.strip() if isinstance(part, str) else part for parts in split for part in parts)


AS_DECLARED = SceneOptions()
