"""What a model remembers of the bands that it learned from."""

import math
from typing import Literal, TypeAlias

from limen.core.records import Doubles, Record, require
from limen.errors import InputError

Naming: TypeAlias = Literal["descriptions", "files", "numbers"]
LEVELS = (0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99)
MOST_CORRELATED = 24


class BandStatistics(Record, frozen=True):
    """A row for each band with its quantiles at `LEVELS`; and the bands' rank correlations, flat, if they are few."""

    quantiles: Doubles
    correlations: Doubles

    def __post_init__(self) -> None:
        count = len(self.quantiles) if self.quantiles.ndim else 0
        require(
            self.quantiles.shape == (count, len(LEVELS))
            and self.correlations.shape == (count**2 if count <= MOST_CORRELATED else 0,),
            "the statistics of the bands have the wrong shape",
        )


class Index(Record, frozen=True):
    """A spectral index: arithmetic on numbers and on `symbols`, which stand for these of the bands that are read."""

    name: str
    formula: str
    symbols: tuple[str, ...]
    bands: tuple[int, ...]

    def __post_init__(self) -> None:
        require(len(self.symbols) == len(self.bands) > 0, f"the index {self.name} has not a band for each symbol")


class Recipe(Record, frozen=True):
    """How the bands that are read become features.

    The last `unlearned` bands serve only the `indices`. Several dates become their median, or a series with a value
    for each of the `steps`, in days since 1970. `layers` are the positions of the bands from beside the image.
    """

    indices: tuple[Index, ...] = ()
    unlearned: int = 0
    time: Literal["series", "median"] | None = None
    steps: tuple[float, ...] = ()
    layers: tuple[int, ...] = ()

    def __post_init__(self) -> None:
        require(bool(self.steps) == (self.time == "series"), "only a series has steps, and it needs some")
        require(all(abs(step) < 1e6 for step in self.steps), "the steps of the series are no dates")


class BandSet(Record, frozen=True):
    """The bands' names, how they were read, and statistics of their values.

    `positions` counts from 0 among the `band_count` bands of the files. `nodata` is the option as text, because it may
    be infinite. `masks` holds the position and name of each mask band, and `mask_flags` the words given after it; of a
    mask or area file, only its use is kept. The statistics are of the bands that are learned, at a series' middle step.
    """

    names: tuple[str, ...]
    naming: Naming
    positions: tuple[int, ...]
    band_count: int
    statistics: BandStatistics
    nodata: str | None = None
    masks: tuple[tuple[int, str], ...] = ()
    mask_values: tuple[float, ...] = ()
    scale: float | None = None
    offset: float | None = None
    had_mask_file: bool = False
    mask_flags: tuple[str, ...] = ()
    keeps_clouds: bool = False
    from_products: bool = False
    recipe: Recipe | None = None
    level: str = ""

    def __post_init__(self) -> None:
        recipe = self.recipe or Recipe()
        learned = len(self.names) - recipe.unlearned
        require(len(self.statistics.quantiles) == learned, "the statistics are of another number of bands")
        require(
            recipe.unlearned >= 0
            and all(0 <= band < len(self.names) for index in recipe.indices for band in index.bands)
            and all(0 <= band < learned for band in recipe.layers)
            and len(self.mask_flags) in (0, len(self.masks)),
            "the indices, layers or masks do not fit the bands",
        )
        require(
            len(set(self.positions)) == len(self.positions) == len(self.names) > 0
            and all(0 <= position < self.band_count for position in self.positions),
            "the bands' positions do not fit their names and count",
        )
        require(all(0 <= position < self.band_count for position, _ in self.masks), "the mask is not among the bands")
        require(all(map(math.isfinite, self.mask_values)), "the mask values are not finite")
        self.nodata_option()

    @property
    def feature_count(self) -> int:
        recipe = self.recipe or Recipe()
        varying = len(self.names) - recipe.unlearned - len(recipe.layers) + len(recipe.indices)
        return varying * max(len(recipe.steps), 1) + len(recipe.layers)

    def nodata_option(self) -> float | Literal["none"] | None:
        try:
            return None if self.nodata is None else "none" if self.nodata == "none" else float(self.nodata)
        except ValueError as error:
            raise InputError(f"the bands' nodata is {self.nodata!r}, which is no number") from error
