"""The inputs of the learned statistic: scaled columns and their principal components, with tails drawn in."""

from typing import Self

import numpy as np

from limen.core.features import Features
from limen.core.kernels import kernel
from limen.core.lanes import LANES, prefetch, repeat, standardised, store
from limen.core.records import Array, Doubles, Floats, Integers, Mask, Record, require
from limen.core.tiles import TILE, four_products, tile_count, untile

VALUE, IS_MISSING = -2, -1  # any other reading is the position of a level
_FARTHEST = np.float32(1e6)  # in spreads; keeps sums of squares finite in float32
_COMMON_LEVELS = 48  # of a category that get a column, beside those that several examples have


class Scaling(Record, frozen=True):
    """Output `j` is `(reading - centres[j]) * scales[j]`, read from `columns[j]`; a missing value gives zero."""

    columns: Integers
    readings: Integers
    centres: Doubles
    scales: Doubles

    def __post_init__(self) -> None:
        shapes = {array.shape for array in (self.columns, self.readings, self.centres, self.scales)}
        require(shapes == {(self.columns.size,)} and self.columns.size > 0, "the scaling's arrays differ in shape")
        require(self.columns.min() >= 0, "the scaling reads a negative column")

    @property
    def width(self) -> int:
        return len(self.columns)

    @property
    def columns_needed(self) -> int:
        return int(self.columns.max()) + 1

    @property
    def outputs(self) -> tuple[Array, ...]:
        """The arrays as kernels take them."""
        return self.columns, self.readings, self.centres, self.scales

    def tiles(self, rows: Array) -> Floats:
        tiles = np.empty((tile_count(len(rows)), len(self.columns), TILE), np.float32)
        scale_rows(rows, self.outputs, tiles)
        return tiles

    def matrix(self, rows: Array) -> Floats:
        return untile(self.tiles(rows), len(rows))

    def only(self, columns: Mask) -> Self:
        kept = columns[self.columns]
        return type(self)(*(each[kept] for each in self.outputs)) if kept.any() else self

    def rescaled(self, centres: Array, spreads: Array) -> Self:
        """The scaling whose output is `(this output - centres) / spreads`."""
        return type(self)(self.columns, self.readings, self.centres + centres / self.scales, self.scales / spreads)


def learn_scaling(examples: Array, unlabelled: Array, features: Features) -> Scaling:
    """Give every output median zero and unit spread; mark the commonest levels and any missing values."""
    rows = np.concatenate([examples, unlabelled])
    outputs: list[tuple[int, int, float, float]] = []
    for column, feature in enumerate(features):
        values = rows[:, column].astype(np.float64)
        present = np.isfinite(values)
        known = values[present]
        readings = {VALUE: known, IS_MISSING: ~present}
        if feature.kind == "category":
            levels = _commonest_levels(examples[:, column], unlabelled[:, column], len(feature.levels))
            readings = {level: values == level for level in levels} | {IS_MISSING: ~present}
        for reading, read in readings.items():
            if len(read) and read.min() < read.max():
                outputs.append((column, reading, *_centre_and_scale(read)))
    require(bool(outputs), "every column is constant or empty, so nothing tells the examples from the other rows")
    columns, kinds, centres, scales = zip(*outputs, strict=True)
    return Scaling(np.array(columns, np.int32), np.array(kinds, np.int32), np.array(centres), np.array(scales))


def _commonest_levels(examples: Array, unlabelled: Array, count: int) -> Array:
    """Both sides weigh the same, since the level that marks a rare class is rare; one example alone shows nothing."""
    own, others = (np.bincount(side[side >= 0].astype(np.intp), minlength=count) for side in (examples, unlabelled))
    frequencies = (own - 1).clip(0) / len(examples) + others / len(unlabelled)
    return np.union1d(np.argsort(-frequencies, kind="stable")[:_COMMON_LEVELS], np.flatnonzero(own > 1))


def _centre_and_scale(values: Array) -> tuple[float, float]:
    """The median, and one over the mean distance from it.

    Unlike a quartile range that distance is not zero for a column of mostly zeros; the farthest hundredth is capped so
    that a few wild values cannot flatten the rest. For a Gaussian, 1.25 times the distance is the deviation.
    """
    centre = float(np.partition(values, len(values) // 2)[len(values) // 2])
    distances = np.abs(values - centre)
    cap = np.partition(distances, len(values) * 99 // 100)[len(values) * 99 // 100] or distances.max()
    return centre, 1 / (1.25 * float(np.minimum(distances, cap).mean()))


@kernel
def scale_rows(rows: Array, outputs: tuple, tiles: Floats) -> None:
    """Rows after the last whole tile are read from a copy that fills one."""
    whole = len(rows) // TILE
    _scale_tiles(rows, outputs, tiles[:whole])
    if whole < len(tiles):
        tail = np.zeros((TILE, rows.shape[1]), rows.dtype)
        for row in range(whole * TILE, len(rows)):
            for column in range(rows.shape[1]):
                tail[row - whole * TILE, column] = rows[row, column]
        _scale_tiles(tail, outputs, tiles[whole:])


@kernel
def _scale_tiles(rows: Array, outputs: tuple, tiles: Floats) -> None:
    columns, readings, centres, scales = outputs
    for tile in range(len(tiles)):
        for lane in range(0, TILE, LANES):
            first = tile * TILE + lane
            for output in range(len(columns)):
                column, reading, centre, scale = columns[output], readings[output], centres[output], scales[output]
                # Reading down columns hides from the processor what comes next.
                prefetch(rows, first + 2 * LANES + output % LANES, column)
                if reading == VALUE:
                    values = standardised(rows, first, column, centre, scale, _FARTHEST)
                    store(tiles, (tile * len(columns) + output) * TILE + lane, values)
                    continue
                for step in range(LANES):
                    value = rows[first + step, column]
                    holds = value == reading if reading != IS_MISSING else not np.isfinite(value)
                    tiles[tile, output, lane + step] = (holds - centre) * scale


LIMIT = 3.0  # inputs lie strictly between -LIMIT and LIMIT
_COMPONENTS = 16  # scoring takes time in proportion to these
_MOST_ROWS = 4_000  # are enough to find them


class Embedding(Record, frozen=True):
    """Each scaled column `z` as `z / (1 + |z| / LIMIT)`; then `axes @ those + offsets`, softened in the same way."""

    scaling: Scaling
    axes: Floats
    offsets: Floats

    def __post_init__(self) -> None:
        require(self.offsets.ndim == 1, "the embedding's offsets are not a list")
        require(self.axes.shape == (len(self.offsets), self.scaling.width), "the embedding's axes have the wrong shape")

    @property
    def width(self) -> int:
        return self.scaling.width + len(self.offsets)

    def tiles(self, rows: Array) -> Floats:
        scaled = self.scaling.tiles(rows)
        inputs = np.empty((len(scaled), self.width, TILE), np.float32)
        _embed(scaled, self.axes, self.offsets, inputs)
        return inputs


def learn_embedding(scaling: Scaling, rows: Array, rng: np.random.Generator) -> Embedding:
    """Components give trees oblique cuts, and weight to the small differences between strongly correlated bands."""
    plain = Embedding(scaling, np.empty((0, scaling.width), np.float32), np.empty(0, np.float32))
    rows = rows[rng.permutation(len(rows))[:_MOST_ROWS]]
    points = untile(plain.tiles(rows), len(rows))
    mean = points.mean(axis=0)
    points = points - mean
    # Subspace iteration: exact for few columns, and linear in their number for many.
    basis = rng.standard_normal((scaling.width, min(2 * _COMPONENTS, scaling.width)))
    for _ in range(3):
        basis = np.linalg.qr((points.T @ (points @ basis.astype(np.float32))).astype(np.float64))[0]
    along = (points @ basis.astype(np.float32)).astype(np.float64)
    variances, turns = np.linalg.eigh(along.T @ along / len(points))
    floor = 1e-3 * variances.sum() / scaling.width + 1e-12
    axes = (basis @ turns / np.sqrt(variances.clip(0) + floor)).T[::-1][:_COMPONENTS]
    return Embedding(scaling, np.ascontiguousarray(axes, np.float32), (-axes @ mean).astype(np.float32))


@kernel(inline="always")
def _soften(value: np.float32) -> np.float32:
    return value / (np.float32(1) + abs(value) * np.float32(1 / LIMIT))


@kernel
def _embed(scaled: Floats, axes: Floats, offsets: Floats, inputs: Floats) -> None:
    components, columns = axes.shape
    for tile in range(len(scaled)):
        source, target = scaled[tile].ravel(), inputs[tile].ravel()
        for place in range(len(source)):
            target[place] = _soften(source[place])
        for lane in range(0, TILE, LANES):
            for row in range(0, components, 4):
                products = four_products(axes, row, target, lane, TILE, columns)
                for step in range(min(4, components - row)):
                    store(target, (columns + row + step) * TILE + lane, products[step] + repeat(offsets[row + step]))
        rest = target[len(source) :]
        for place in range(len(rest)):
            rest[place] = _soften(rest[place])
