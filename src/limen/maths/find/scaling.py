"""From features to comparable numbers: centred, scaled, with categories and missing values as indicators."""

from typing import Self

import numpy as np

from limen.maths.compiled import kernel
from limen.maths.features import Features
from limen.maths.records import Array, Doubles, Floats, Integers, Record, require
from limen.maths.tiles import TILE, tile_count, untile

VALUE, IS_MISSING = -2, -1  # any other reading is the position of a level
_FARTHEST = np.float32(1e6)  # in spreads; keeps sums of squares finite in float32
_MOST_LEVELS = 48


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

    def tiles(self, rows: Array) -> Floats:
        tiles = np.empty((tile_count(len(rows)), len(self.columns), TILE), np.float32)
        _scale(rows, self.columns, self.readings, self.centres, self.scales, tiles)
        return tiles

    def matrix(self, rows: Array) -> Floats:
        return untile(self.tiles(rows), len(rows))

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
    return np.sort(np.argsort(-frequencies, kind="stable")[:_MOST_LEVELS])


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
def _scale(
    rows: Array, columns: Integers, readings: Integers, centres: Doubles, scales: Doubles, tiles: Floats
) -> None:
    raw = np.zeros(TILE, rows.dtype)
    for tile in range(len(tiles)):
        first = tile * TILE
        for output in range(len(columns)):
            column, reading, centre, scale = (
                np.uintp(columns[output]),
                readings[output],
                centres[output],
                scales[output],
            )
            for row in range(min(TILE, len(rows) - first)):
                raw[row] = rows[np.uintp(first + row), column]
            if reading == VALUE:
                for row in range(len(raw)):
                    # Centring in double precision keeps the digits of a column with a large offset.
                    value = np.float32((raw[row] - centre) * scale)
                    tiles[tile, output, row] = min(max(value, -_FARTHEST), _FARTHEST) if np.isfinite(raw[row]) else 0
            else:
                for row in range(len(raw)):
                    holds = raw[row] == reading if reading != IS_MISSING else not np.isfinite(raw[row])
                    tiles[tile, output, row] = (holds - centre) * scale
