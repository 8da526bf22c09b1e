"""The display of a map."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Self

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from limen.core.records import Array, Bytes, require
from limen.data.scenes.maps.class_map import NODATA
from limen.data.scenes.maps.preview import preview
from limen.frontends.displays.base import INK, Display, legend_above, plain
from limen.frontends.displays.places import KINDS, Place, places_of
from limen.jobs.result import Result

_MOST_NAMED = 12
_GREYISH = 40  # between the most and the least of red, green and blue


class MapDisplay(Display):
    """A map over the image with the examples; or, from `check`, with the points that it got right and wrong.

    Parameters
    ----------
    codes : ndarray of shape (height, width)
    legend : mapping
        The name and the red, green and blue (to 255) of each code that is painted.
    image : ndarray of shape (height, width, 4), optional
    marks : mapping
        For kinds such as "examples", "answered yes" or "wrong", the rows and columns of places, of shape (n, 2).
    step : int, default=1
        How many pixels of the scene lie between two that are shown.
    """

    def __init__(
        self,
        codes: Bytes,
        legend: Mapping[int, tuple[str, tuple[int, int, int]]],
        image: Bytes | None,
        marks: Mapping[str, Array],
        step: int = 1,
    ) -> None:
        self.codes, self.legend, self.image, self.marks, self.step = codes, legend, image, marks, step

    @classmethod
    def from_result(cls, result: Result, *, ax: Axes | None = None) -> Self:
        """Of `find`, `fit` or `check` on a scene. The scene and its map are read once more."""
        return cls.of(result).plot(ax)

    @classmethod
    def of(cls, result: Result, longest: int = 900) -> Self:
        """The same, not yet plotted, and of a scene at most so many pixels a side."""
        require(result.get("unit") == "pixel", "this display needs the result of a job on a scene")
        if result["command"] == "check":
            decided, (codes, step, _) = result.draw.pairs.decided, result.draw.pairs.overview
            names, colours, image = dict(zip(decided.codes, decided.names, strict=True)), decided.colours, None
        else:
            require(result.draw is not None, "this display needs the map of find or fit")
            kept, is_open = result.decided(), result["command"] == "find" and not result.draw.sample.closed
            with kept.opened() as path:
                image, codes, step, _ = preview(result.data, path, longest)
            names, colours = {code: name for code, name in kept.legend.items() if code or not is_open}, kept.colours
        legend = {code: (name, colours[code]) for code, name in names.items()}
        return cls(codes, legend, image, _by_kind(places_of(result), step), step)

    @property
    def extent(self) -> tuple[float, float, float, float]:
        """The top, bottom, left and right edges of what is not nodata."""
        rows, columns = (np.flatnonzero((self.codes != NODATA).any(axis=axis)) for axis in (1, 0))
        return (rows[0] - 0.5, rows[-1] + 0.5, columns[0] - 0.5, columns[-1] + 0.5) if len(rows) else (0, 1, 0, 1)

    def _draw(self, ax: Axes) -> None:
        table = np.zeros((256, 4))
        for code, (_, shade) in self.legend.items():
            table[code] = *shade, 255
        painted = table[self.codes]
        if self.image is not None:
            below = self.image.astype(float)
            # Green would not show on vegetation, so the image turns grey, unless a class is.
            if min((np.ptp(shade) for _, shade in self.legend.values()), default=0) > _GREYISH:
                below[..., :3] = 70 + 0.7 * below[..., :3].mean(axis=-1, keepdims=True)
            cover = (0.7 if len(self.legend) == 1 else 0.85) * painted[..., 3:] / 255
            painted = cover * painted + (1 - cover) * below
        ax.imshow(painted.round().astype(np.uint8), interpolation="none")
        named = list(self.legend.values())[:_MOST_NAMED]
        handles: list[Artist] = [Patch(color=f"#{bytes(shade).hex()}", label=plain(name, 18)) for name, shade in named]
        handles += [self._mark(ax, name, places) for name, places in self.marks.items()]
        top, bottom, left, right = self.extent
        ax.set(xlim=(left, right), ylim=(bottom, top), anchor="SW")
        ax.set_axis_off()
        legend_above(ax, handles)

    def _mark(self, ax: Axes, name: str, places: Array) -> Artist:
        """Examples are outlined, so that what lies in them shows. Answers and the truth get a symbol each."""
        (rows, columns), (colour, marker) = np.unique(places, axis=0).T, KINDS[name]
        if marker is None:
            marked = np.zeros(np.add(self.codes.shape, 2))  # with a border, which closes outlines at the edge
            marked[rows + 1, columns + 1] = 1
            down, across = (np.arange(size) - 1 for size in marked.shape)
            for width, shade in ((2.6, INK), (1.2, colour)):
                ax.contour(across, down, marked, [0.5], colors=shade, linewidths=width).set_rasterized(True)
            return Patch(facecolor=colour, edgecolor=INK, label=name)
        crowded = len(rows) > 3_000
        return ax.plot(columns, rows, marker, color=colour, ms=4, mec=INK, mew=0.4, label=name, rasterized=crowded)[0]


def _by_kind(places: Iterable[Place], step: int) -> dict[str, Array]:
    pixels = defaultdict(list)
    for place in places:
        pixels[place.kind].append(place.pixels)
    return {kind: np.concatenate(pixels[kind]) // step for kind in KINDS if kind in pixels}
