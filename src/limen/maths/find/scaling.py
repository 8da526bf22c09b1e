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


class Scaling(Record):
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


def learn_scaling(rows: Array, features: Features) -> Scaling:
    """Give numbers median zero and unit deviation; mark the commonest levels and any missing values."""
    outputs: list[tuple[int, int, float, float]] = []
    for column, (feature, values) in enumerate(zip(features, np.ascontiguousarray(rows.T, np.float64), strict=True)):
        known = values[np.isfinite(values)]
        if feature.kind == "category":
            counts = np.bincount(known[known >= 0].astype(np.intp))
            commonest = np.argsort(-counts, kind="stable")[: min(np.count_nonzero(counts), _MOST_LEVELS)]
            outputs += [(column, level, 0.0, 1.0) for level in np.sort(commonest)]
        elif len(known) and known.min() < known.max():
            outputs.append((column, VALUE, np.partition(known, len(known) // 2)[len(known) // 2], 1 / known.std()))
        if 0 < len(known) < len(values):
            outputs.append((column, IS_MISSING, 0.0, 1.0))
    require(bool(outputs), "every column is constant or empty, so nothing tells the examples from the other rows")
    columns, readings, centres, scales = zip(*outputs, strict=True)
    return Scaling(np.array(columns, np.int32), np.array(readings, np.int32), np.array(centres), np.array(scales))


@kernel
def _scale(rows: Array, columns: Integers, readings: Integers, centres: Doubles, scales: Doubles, tiles: Floats) -> None:
    raw = np.zeros(TILE, rows.dtype)
    for tile in range(len(tiles)):
        first = tile * TILE
        for output in range(len(columns)):
            column, reading, centre, scale = np.uintp(columns[output]), readings[output], centres[output], scales[output]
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
