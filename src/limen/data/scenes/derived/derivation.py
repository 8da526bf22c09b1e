"""From the bands that are read, on each date and in layers, to a scene's features."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from limen.core.features import UNSEEN, Feature, Features
from limen.core.records import Array, Mask
from limen.data.scenes.bands import Recipe
from limen.data.scenes.derived.indices import compute
from limen.data.scenes.derived.season import Season, step_names


@dataclass(frozen=True)
class Derivation:
    """`names` are of the bands that are read, and `codes` the levels, in order, of those that are categories.

    The features are the learned bands and then the indices. In a series, each but the layers has one for each step.
    """

    names: tuple[str, ...]
    recipe: Recipe
    codes: Mapping[int, Array] = field(default_factory=dict)
    season: Season | None = None

    @property
    def learned(self) -> int:
        return len(self.names) - self.recipe.unlearned

    @property
    def varying(self) -> int:
        """How many values each date gives."""
        return self.learned - len(self.recipe.layers) + len(self.recipe.indices)

    @property
    def starts(self) -> Array:
        """The first feature of each learned band and index, and then the count of features."""
        widths = np.full(self.learned + len(self.recipe.indices), max(len(self.recipe.steps), 1))
        widths[list(self.recipe.layers)] = 1
        return np.r_[0, widths.cumsum()]

    @property
    def features(self) -> Features:
        endings = [f"_{name}" for name in step_names(self.recipe.steps)] if self.recipe.steps else [""]
        names = (*self.names[: self.learned], *(index.name for index in self.recipe.indices))
        return tuple(
            Feature(name, "category", tuple(str(int(code)) for code in self.codes[band]))
            if band in self.codes
            else Feature(name + ending)
            for band, name in enumerate(names)
            for ending in ([""] if band in self.recipe.layers else endings)
        )

    def of_date(self, image: Array, out: Array) -> None:
        """Fill in one date's learned bands and indices, from the bands of its image."""
        count = self.learned - len(self.recipe.layers)
        out[:count] = image[:count]
        for plane, index in zip(out[count:], self.recipe.indices, strict=True):
            bands = [image[band - sum(layer < band for layer in self.recipe.layers)] for band in index.bands]
            plane[:] = compute(index, bands)

    def combine(self, dates: Array, clear: Mask, layers: Array | None, ids: Array) -> Array:
        """The features of pixels, from their values as (dates, varying, pixels), which this overwrites."""
        values = (
            dates[0] if self.season is None else self.season.combine(dates, clear, ids).reshape(-1, dates.shape[-1])
        )
        starts = self.starts
        if layers is not None:
            values = np.insert(values, starts[list(self.recipe.layers)] - np.arange(len(layers)), layers, axis=0)
        for band, codes in self.codes.items():
            plane = values[starts[band]]
            positions = np.searchsorted(codes, plane).clip(max=len(codes) - 1)
            plane[:] = np.where(codes[positions] == plane, positions, UNSEEN)
        return values
