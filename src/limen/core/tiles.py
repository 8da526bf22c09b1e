"""Rows in the layout that kernels want: tiles of `TILE` rows, one feature after another, in float32."""

from collections.abc import Callable

import numpy as np

from limen.core.kernels import kernel
from limen.core.lanes import BYTE_LANES, load, repeat
from limen.core.records import Array, Floats
from limen.core.threads import over_rows

TILE = BYTE_LANES
_CHUNK_VALUES = 1 << 17  # a chunk of tiles stays in the core's own cache between kernels


def tile_count(rows: int) -> int:
    return -(-rows // TILE)


def tiled(rows: Floats) -> Floats:
    padded = np.pad(rows, ((0, -len(rows) % TILE), (0, 0)))
    return np.ascontiguousarray(padded.reshape(-1, TILE, rows.shape[1]).transpose(0, 2, 1))


def untile(tiles: Floats, rows: int) -> Floats:
    """Return tiles as an ordinary matrix of that many rows."""
    return tiles.transpose(0, 2, 1).reshape(-1, tiles.shape[1])[:rows]


def score_in_chunks(score_chunk: Callable[[Array], Floats], rows: Array, width: int, shape: tuple = ()) -> Floats:
    """Score all rows on all cores; `score_chunk` may return extra scores that fill its last tile.

    Rows are along the last axis of the result, and `shape` holds any others.
    """
    step = max(_CHUNK_VALUES // (width * TILE), 2) * TILE
    if len(rows) <= step:
        return score_chunk(rows)[..., : len(rows)]
    scores = np.empty((*shape, len(rows)), np.float32)

    def work(start: int, stop: int) -> None:
        for first in range(start, stop, step):
            last = min(first + step, stop)
            scores[..., first:last] = score_chunk(rows[first:last])[..., : last - first]

    over_rows(work, len(rows), least=2 * step)
    return scores


@kernel(inline="always")
def four_products(matrix: Floats, row: int, lanes: Floats, offset: int, stride: int, columns: int) -> tuple:
    """Multiply rows `row` to `row + 3` of a matrix, over its first columns, with lanes `stride` apart from an offset.

    Rows beyond the matrix repeat its last one. Four at once is what keeps the multipliers busy.
    """
    last = matrix.shape[0] - 1
    row_1, row_2, row_3 = min(row + 1, last), min(row + 2, last), min(row + 3, last)
    sum_0 = sum_1 = sum_2 = sum_3 = repeat(0.0)
    for column in range(columns):
        values = load(lanes, offset + column * stride)
        sum_0 = sum_0 + repeat(matrix[np.uintp(row), np.uintp(column)]) * values
        sum_1 = sum_1 + repeat(matrix[np.uintp(row_1), np.uintp(column)]) * values
        sum_2 = sum_2 + repeat(matrix[np.uintp(row_2), np.uintp(column)]) * values
        sum_3 = sum_3 + repeat(matrix[np.uintp(row_3), np.uintp(column)]) * values
    return sum_0, sum_1, sum_2, sum_3
