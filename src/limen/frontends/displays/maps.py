"""The display of a map."""

from collections.abc import Mapping
from typing import Self

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from limen.core.records import Array, Bytes, require
from limen.data.scenes.maps.class_map import NODATA
from limen.data.scenes.maps.preview import preview
from limen.frontends.displays.base import INK, Display, legend_above, plain
from limen.jobs.result import Result

_OUTLINES = {"examples": "white", "counter-examples": "#ff6fb5"}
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
        For "examples", "counter-examples", "right" or "wrong", the rows and columns of places, of shape (n, 2).
    """

    def __init__(
        self,
        codes: Bytes,
        legend: Mapping[int, tuple[str, tuple[int, int, int]]],
        image: Bytes | None,
        marks: Mapping[str, Array],
    ) -> None:
        self.codes, self.legend, self.image, self.marks = codes, legend, image, marks

    @classmethod
    def from_result(cls, result: Result, *, ax: Axes | None = None) -> Self:
        """Of `find`, `fit` or `check` on a scene. The scene and its map are read once more."""
        return cls.of(result).plot(ax)

    @classmethod
    def of(cls, result: Result) -> Self:
        """The same, not yet plotted."""
        require(result.get("unit") == "pixel", "this display needs the result of a job on a scene")
        return cls._of_check(result) if result["command"] == "check" else cls._of_scene(result)

    @classmethod
    def _of_scene(cls, result: Result) -> Self:
        require(result.draw is not None, "this display needs the map of find or fit")
        kept = result.decided()
        with kept.opened() as path:
            small = preview(result.data, path)
        sample, is_open = result.draw.sample, result["command"] == "find" and not result.draw.sample.closed
        legend = {code: (name, kept.colours[code]) for code, name in kept.legend.items() if code or not is_open}
        against = (sample.labels >= sample.sought) & is_open
        kinds = {"examples": (sample.labels >= 0) & ~against, "counter-examples": against}
        marks = {name: sample.places[where] // small.step for name, where in kinds.items() if where.any()}
        return cls(small.codes, legend, small.image, marks)

    @classmethod
    def _of_check(cls, result: Result) -> Self:
        pairs, matching = result.draw
        (codes, step, places), colours = pairs.overview, pairs.decided.colours
        legend = {
            code: (name, colours[code]) for code, name in zip(pairs.decided.codes, pairs.decided.names, strict=True)
        }
        right = matching.truths[pairs.seen.truths] == matching.decisions[pairs.seen.decisions]
        marks = {} if places is None else {"right": places[right] // step, "wrong": places[~right] // step}
        return cls(codes, legend, None, marks)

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
        """Examples are outlined, so that what lies in them shows. Points of the truth get a symbol each."""
        rows, columns = np.unique(places, axis=0).T
        if name in _OUTLINES:
            marked = np.zeros(np.add(self.codes.shape, 2))  # with a border, which closes outlines at the edge
            marked[rows + 1, columns + 1] = 1
            down, across = (np.arange(size) - 1 for size in marked.shape)
            for width, shade in ((2.6, INK), (1.2, _OUTLINES[name])):
                ax.contour(across, down, marked, [0.5], colors=shade, linewidths=width).set_rasterized(True)
            return Patch(facecolor=_OUTLINES[name], edgecolor=INK, label=name)
        style = {"marker": "o", "color": "white"} if name == "right" else {"marker": "X", "color": "#e4002b"}
        size, crowded = 3.5 if name == "right" else 5.5, len(rows) > 3_000
        lines = ax.plot(columns, rows, " ", ms=size, mec=INK, mew=0.4, label=name, rasterized=crowded, **style)  # type: ignore[arg-type]
        return lines[0]
