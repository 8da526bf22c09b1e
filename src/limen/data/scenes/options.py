"""The choices that a user makes about reading a scene."""

import math
from dataclasses import dataclass
from typing import Any, Literal

from limen.core.records import require


@dataclass(frozen=True)
class SceneOptions:
    """Which bands and pixels count, and what their values mean. See docs/scenes.md."""

    bands: tuple[int | str, ...] = ()
    nodata: float | Literal["none"] | None = None
    mask: tuple[Any, ...] = ()
    mask_values: tuple[float, ...] = ()
    area: tuple[Any, ...] = ()
    scale: float | None = None
    offset: float | None = None

    def __post_init__(self) -> None:
        require(
            not isinstance(self.nodata, str) or self.nodata == "none",
            f"`nodata` is {self.nodata!r}; give a number, or none",
        )
        require(
            self.scale is None or 0 < abs(self.scale) < math.inf, f"`scale` is {self.scale}; give a number other than 0"
        )
        require(self.offset is None or math.isfinite(self.offset), f"`offset` is {self.offset}; give a finite number")
        require(bool(self.mask) or not self.mask_values, "`mask_values` needs `mask` to say which band or file")


AS_DECLARED = SceneOptions()
