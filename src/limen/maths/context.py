"""What a pixel's surroundings add: local means and texture to learn from, and smoothing that stops at edges.

A scene is decided in two steps, so that no pixel is read twice. Each pixel first gets a few planes of whole numbers:
its scores and its leading principal components. The second step needs only those, for the pixels within `RADIUS`.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from limen.core.kernels import kernel
from limen.core.lanes import LANES, store
from limen.core.records import Array, Doubles, Floats, Mask, Record, Scorer, require
from limen.core.sample import Canvas
from limen.core.tiles import four_products

_COMPONENTS, _GUIDES = 8, 3  # whose local means are taken; the first few also give texture and edges
_CELL = 4  # pixels to a side. Context is scored once a cell, which costs no accuracy and a sixteenth of the time.
_BESIDE = np.float32(0.135)  # the weight of the next cell: that of a Gaussian with a deviation of half a cell
_STRIDES = (1, 2, 4)  # of three-point means, which together span 15 pixels
_EDGE = 8.0  # times the median squared step between neighbours: a step that large weighs a quarter
_UNIT = np.float32(8192)  # of a score in a plane; the first component's deviation is half of it
_RUN = 256  # pixels that are projected at a time

SMOOTHING_RADIUS = sum(_STRIDES)
RADIUS = SMOOTHING_RADIUS + 5 * _CELL // 2


class Neighbourhood(Record, frozen=True):
    """A scene's components, `axes @ (x - means)`, and the squared step in the first few that makes an `edge`."""

    means: Doubles
    axes: Floats
    edge: float

    def __post_init__(self) -> None:
        fits = self.means.ndim == 1 and self.axes.ndim == 2 and self.axes.shape[1] == len(self.means)
        require(fits and 0 < len(self.axes) <= _COMPONENTS and self.edge > 0, "the neighbourhood has the wrong shape")

    def check(self, bands: int, contexts: Sequence[Any] = ()) -> None:
        """That it suits a model of so many bands, with these scorers of context."""
        width = len(self.axes) + min(len(self.axes), _GUIDES)
        fits = all(context is not None and context.columns_needed <= width for context in contexts)
        require(fits and len(self.means) == bands, "the neighbourhood does not suit the model")

    def planes(self, rows: Array, scores: Array, with_context: bool = True) -> Array:
        """The scores, shaped (planes, rows) and within plus or minus 4, above the rows' components and a spare."""
        axes = self.axes if with_context else self.axes[:_GUIDES]
        planes = np.empty((len(scores) + len(axes) + 1, len(rows)), np.int16)
        np.multiply(scores.clip(-3.99, 3.99), _UNIT, out=planes[: len(scores)], casting="unsafe")
        _project(np.ascontiguousarray(rows.T), self.means, axes, planes[len(scores) :])
        return planes

    def finish(self, planes: Array, valid: Mask, origin: tuple[int, int], contexts: Sequence[Scorer] = ()) -> Floats:
        """The final scores of a grid of planes that starts at this place in a scene."""
        planes = planes[:-1]
        count = len(planes) - (len(self.axes) if contexts else min(len(self.axes), _GUIDES))
        scores = planes[:count] * (1 / _UNIT)
        if contexts:
            add_context(scores, *context_features(planes[count:], valid, origin), origin, contexts)
        return self.smooth(scores, planes[count:], valid)

    def smooth(self, scores: Floats, components: Array, valid: Mask) -> Floats:
        """In place. A neighbour weighs `1 / (1 + step^2 / edge)^2`, so a clear river or pond keeps to itself."""
        offsets = np.outer(_STRIDES, [valid.shape[1], 1]).ravel()
        flat, guides = scores.reshape(len(scores), -1), components[:_GUIDES].reshape(-1, valid.size)
        _smooth(flat, guides, valid.reshape(-1).view(np.uint8), offsets, np.float32(1 / self.edge))
        return flat.reshape(scores.shape)


def context_features(components: Array, valid: Mask, origin: tuple[int, int]) -> tuple[Floats, Mask]:
    """For each cell, the local means of the components and the local deviations of the first; and which have data."""
    sums = _sum_cells(components, valid.view(np.uint8), origin[0] % _CELL, origin[1] % _CELL)
    filled = sums[-1, 1:-1, 1:-1] > 0
    sums = sums[:, 1:-1] + _BESIDE * (sums[:, :-2] + sums[:, 2:])
    sums = sums[:, :, 1:-1] + _BESIDE * (sums[:, :, :-2] + sums[:, :, 2:])
    features = sums[:-1] / sums[-1].clip(1e-9)
    texture = features[len(components) :]
    texture[:] = np.sqrt((texture - features[: len(texture)] ** 2).clip(0))
    return features, filled


def add_context(
    scores: Floats, features: Floats, cells: Mask, origin: tuple[int, int], contexts: Sequence[Scorer]
) -> None:
    """Make each score the mean of the pixel's own and that of its context, interpolated between these cells."""
    rows = features.reshape(len(features), -1).compress(cells.ravel(), axis=1).T
    coarse = np.zeros((len(scores) + 1, cells.shape[0] + 2, cells.shape[1] + 2), np.float32)
    coarse[:, 1:-1, 1:-1][:, cells] = np.vstack([*(context.score(rows) for context in contexts), np.ones(len(rows))])
    _average_in(scores, coarse, origin[0] % _CELL, origin[1] % _CELL)


class Surroundings:
    """A sample's canvas, seen as the whole scene will be. Only the `bands` in a mask count, if there is one."""

    def __init__(self, canvas: Canvas, bands: Mask | None = None) -> None:
        self.valid, self._pixels = canvas.valid, canvas.values.reshape(len(canvas.values), -1)
        bands = np.ones(len(self._pixels), bool) if bands is None else bands
        if canvas.measured is not None and (bands & canvas.measured).any():  # a mean of codes means nothing
            bands = bands & canvas.measured
        some = self._pixels[:, np.flatnonzero(self.valid)[:: max(1, int(self.valid.sum()) // 6_000)]].astype(float)
        means, spreads = some.mean(axis=1), some.std(axis=1)
        scales = bands / np.where(spreads > 0, spreads, np.inf)
        standard = (some.T - means) * scales
        variances, turns = np.linalg.eigh(standard.T @ standard / len(standard))
        axes = turns.T[::-1][: min(_COMPONENTS, bands.sum())] * scales * _UNIT / 2 / np.sqrt(max(variances[-1], 1e-9))
        plain = Neighbourhood(means, np.ascontiguousarray(axes, np.float32), 1.0)
        components = plain.planes(self._pixels.T, np.empty((0, self.valid.size)))[:-1]
        self._components = components.reshape(-1, *self.valid.shape) * self.valid
        stride = 1 + self.valid.size // 100_000 * 2
        guides, paired = self._components[:_GUIDES, ::stride].astype(np.float32), self.valid[::stride]
        steps = np.square(np.diff(guides)).sum(axis=0)[paired[:, 1:] & paired[:, :-1]]
        typical = np.median(steps[steps > 0]) if steps.any() else 1  # resampled scenes repeat most pixels exactly
        self.neighbourhood = Neighbourhood(means, plain.axes, _EDGE * float(typical))

    @cached_property
    def _context(self) -> tuple[Floats, Mask]:
        return context_features(self._components, self.valid, (0, 0))

    def context_rows(self, positions: Array) -> Floats:
        rows, columns = np.divmod(positions, self.valid.shape[1])
        return np.ascontiguousarray(self._context[0][:, rows // _CELL, columns // _CELL].T)

    def scores(self, pixel: Scorer, context: Scorer) -> Floats:
        """Of all pixels before smoothing, shaped (classes, height, width)."""
        own = np.atleast_2d(pixel.score(self._pixels.T))
        scores = np.where(self.valid, own.reshape(-1, *self.valid.shape), np.float32(0))
        add_context(scores, *self._context, (0, 0), [context])
        return scores

    def smooth(self, scores: Floats) -> Floats:
        """In place, and with the canvas's pixels in one row."""
        return self.neighbourhood.smooth(scores, self._components, self.valid).reshape(len(scores), -1)

    def scores_at(self, positions: Array, pixel: Scorer, context: Scorer | None = None) -> Floats:
        """The smoothed scores of a few pixels, from only the cells around them; shaped (classes, pixels)."""
        width, reach = self.valid.shape[1], np.arange(-2, 3)
        rows, columns = np.divmod(positions, width)
        near = np.zeros((-(-len(self.valid) // _CELL), -(-width // _CELL)), bool)
        down, across = (
            (each[:, None] // _CELL + reach).clip(0, side - 1)
            for each, side in zip((rows, columns), near.shape, strict=True)
        )
        near[down[:, :, None], across[:, None, :]] = True
        lines = near.any(axis=1)
        kept = np.flatnonzero(lines.repeat(_CELL)[: len(self.valid)])
        valid = self.valid[kept] & near[lines].repeat(_CELL, 0).repeat(_CELL, 1)[: len(kept), :width]
        row, column = np.nonzero(valid)
        own = np.atleast_2d(pixel.score(self._pixels.take(kept[row] * width + column, axis=1).T))
        scores = np.zeros((len(own), *valid.shape), np.float32)
        scores[:, row, column] = own
        if context is not None:
            add_context(scores, self._context[0][:, lines], (self._context[1] & near)[lines], (0, 0), [context])
        components = self._components[:_GUIDES].take(kept, axis=1)
        return self.neighbourhood.smooth(scores, components, valid)[:, np.searchsorted(kept, rows), columns]


@kernel
def _project(bands: Array, means: Doubles, axes: Floats, planes: Array) -> None:
    sums, centred = np.empty((len(axes) + 3, _RUN), np.float32), np.zeros((len(means), _RUN), np.float32)
    for start in range(0, bands.shape[1], _RUN):
        count = min(_RUN, bands.shape[1] - start)
        for band in range(len(means)):
            values, target, mean = bands[band, start:], centred[band], means[band]
            for at in range(count):
                target[at] = np.float64(values[at]) - mean
        for lane in range(0, _RUN, LANES):
            for axis in range(0, len(axes), 4):
                products = four_products(axes, axis, centred, lane, _RUN, len(means))
                for step in range(4):
                    store(sums, (axis + step) * _RUN + lane, products[step])
        for axis in range(len(axes)):
            total, plane = sums[axis], planes[axis, start:]
            for at in range(count):
                plane[at] = np.int32(min(max(total[at], np.float32(-32767)), np.float32(32767)))


@kernel
def _sum_cells(components: Array, valid: Array, top: int, left: int) -> Floats:
    """The components, the squares of the first, and the count of pixels, with a border of empty cells."""
    count, height, width = components.shape
    guides, down, across = min(count, _GUIDES), -(-(top + height) // _CELL), -(-(left + width) // _CELL)
    sums = np.zeros((count + guides + 1, down + 2, across + 2), np.float32)
    line = np.empty(across * _CELL, np.float32)
    for plane in range(len(sums)):
        for cell_row in range(down):
            line[:] = 0
            inside, target = line[left:], sums[plane, cell_row + 1, 1:]
            for row in range(max(cell_row * _CELL - top, 0), min((cell_row + 1) * _CELL - top, height)):
                values, known = components[plane % count, row], valid[row]
                if plane < count:
                    for column in range(width):
                        inside[column] += np.float32(values[column])
                elif plane < count + guides:
                    for column in range(width):
                        inside[column] += np.float32(values[column]) * np.float32(values[column])
                else:
                    for column in range(width):
                        inside[column] += np.float32(known[column])
            for cell in range(across):
                target[cell] = (line[4 * cell] + line[4 * cell + 1]) + (line[4 * cell + 2] + line[4 * cell + 3])
    return sums


@kernel
def _average_in(scores: Floats, coarse: Floats, top: int, left: int) -> None:
    """Bilinear interpolation. The last plane of `coarse` is 1 for each cell that has a score, and weighs the others."""
    count, height, width = scores.shape
    wide = np.empty((2, count + 1, width + 2 * _CELL), np.float32)  # the rows of cells above and below, across
    fractions = (np.arange(_CELL, dtype=np.float32) + np.float32(0.5)) / np.float32(_CELL)
    for row in range(height):
        cell_row, within = divmod(row + top + _CELL // 2, _CELL)
        if row == 0 or within == 0:
            for side in range(2):
                for plane in range(count + 1):
                    cells, target = coarse[plane, cell_row + side], wide[side, plane]
                    for cell in range((width + left + _CELL // 2 + _CELL - 1) // _CELL):
                        for step in range(_CELL):
                            if cell * _CELL + step < len(target):
                                target[cell * _CELL + step] = cells[cell] + fractions[step] * (
                                    cells[cell + 1] - cells[cell]
                                )
        first, part = left + _CELL // 2, fractions[within]
        over, under = wide[0, count, first:], wide[1, count, first:]
        for plane in range(count):
            own, above, below = scores[plane, row], wide[0, plane, first:], wide[1, plane, first:]
            for column in range(width):
                weight = over[column] + part * (under[column] - over[column])
                context = (above[column] + part * (below[column] - above[column])) / max(weight, np.float32(1e-9))
                own[column] = (own[column] + context) * np.float32(0.5)


@kernel
def _smooth(scores: Floats, guides: Array, valid: Array, offsets: Array, sharpness: float) -> None:
    """The grid is one long row. What wraps around its sides or misses its ends stays within the margin.

    Passes go to and fro between the scores and a spare, and their number is even.
    """
    size, one = len(valid), np.float32(1)
    weights, source, target = np.empty(size, np.float32), scores, np.empty_like(scores)
    first, second, third = guides[0], guides[min(1, len(guides) - 1)], guides[len(guides) - 1]
    counts = np.float32(len(guides) > 1), np.float32(len(guides) > 2)  # an absent guide adds nothing
    for offset in offsets:
        ahead, known = (first[offset:], second[offset:], third[offset:]), valid[offset:]
        for at in range(size - offset):
            steps = (
                np.float32(first[at]) - np.float32(ahead[0][at]),
                (np.float32(second[at]) - np.float32(ahead[1][at])) * counts[0],
                (np.float32(third[at]) - np.float32(ahead[2][at])) * counts[1],
            )
            root = one + (steps[0] * steps[0] + steps[1] * steps[1] + steps[2] * steps[2]) * sharpness
            weights[at] = np.float32(valid[at] & known[at]) / (root * root)
        onward = weights[offset:]
        for plane in range(len(source)):
            before, own, after, mixed = (
                source[plane],
                source[plane, offset:],
                source[plane, 2 * offset :],
                target[plane, offset:],
            )
            for at in range(size - 2 * offset):
                mixed[at] = (own[at] + weights[at] * before[at] + onward[at] * after[at]) / (
                    one + weights[at] + onward[at]
                )
            for at in range(min(offset, size)):
                target[plane, at], target[plane, size - 1 - at] = before[at], before[size - 1 - at]
        source, target = target, source
