"""Pixels drawn from a scene. A pixel's id is its position in the grid, counted row by row."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from limen.data.drawing import Map, random_keys
from limen.data.scenes.grid import Grid, Piece, piece_around
from limen.data.scenes.scene import Scene, SceneBlock
from limen.maths.records import Array


class Pixels(NamedTuple):
    """Valid pixels: their ids in rising order, and a row of values for each."""

    ids: Array
    rows: Array

    def positions(self, ids: Array) -> Array:
        """Where each id stands, or -1."""
        positions = np.searchsorted(self.ids, ids).clip(max=len(self.ids) - 1)
        return np.where(self.ids[positions] == ids, positions, -1)


def lots(ids: Array, seed: int, stream: int) -> Array:
    """Each pixel's random key as a number in [0, 1)."""
    return (random_keys(ids, seed, stream) >> np.uint64(11)).view(np.int64) * 2.0**-53


def ids_in(piece: Piece, grid: Grid) -> Array:
    rows, columns = (np.arange(*span) for span in piece.window)
    return rows[:, None] * grid.width + columns


def window_ids(centres: Array, grid: Grid, radius: int) -> Array:
    """The ids in each centre's square window, row by row; -1 beyond the edge."""
    steps = np.arange(-radius, radius + 1)
    rows, columns = np.divmod(centres, grid.width)
    rows, columns = (rows[:, None] + steps)[:, :, None], (columns[:, None] + steps)[:, None, :]
    ids = np.where(grid.whole.holds(rows, columns), rows * grid.width + columns, -1)
    return ids.reshape(len(centres), len(steps) ** 2)


def cut_windows(block: SceneBlock, centres: Array, grid: Grid, radius: int) -> Pixels:
    """The valid pixels within the radius of the centres, as far as the block reaches."""
    piece = block.piece
    rows, columns = np.divmod(centres, grid.width)
    near = np.zeros((piece.height + 2 * radius, piece.width + 2 * radius), bool)
    for down, across in np.ndindex(2 * radius + 1, 2 * radius + 1):
        near[rows - piece.row + down, columns - piece.column + across] = True
    taken = np.flatnonzero(near[radius : radius + piece.height, radius : radius + piece.width] & block.valid)
    rows, columns = np.divmod(taken, piece.width)
    values = block.values.reshape(len(block.values), -1).take(taken, axis=1)
    return Pixels((rows + piece.row) * grid.width + columns + piece.column, np.ascontiguousarray(values.T))


def read_windows(scene: Scene, centres: Array, radius: int, map: Map) -> list[Pixels]:
    """The valid pixels within the radius of the centres, read with one call for each piece that holds any."""
    numbers = scene.tiling.numbers_at(*np.divmod(centres, scene.grid.width))
    order = np.argsort(numbers, kind="stable")
    batches = np.split(centres[order], np.flatnonzero(np.diff(numbers[order])) + 1)
    return list(map(partial(_read_batch, scene, radius), batches))


def _read_batch(scene: Scene, radius: int, centres: Array) -> Pixels:
    around = piece_around(*np.divmod(centres, scene.grid.width)).grown(radius).clipped(scene.grid)
    return cut_windows(scene.read(around), centres, scene.grid, radius)


def merge(parts: Sequence[Pixels], wanted: Array) -> Pixels:
    """One copy of each wanted pixel that the parts hold."""
    ids = np.sort(np.concatenate([part.ids for part in parts]))
    ids = ids[np.append(True, ids[1:] != ids[:-1])]
    ids = ids[Pixels(np.sort(wanted, axis=None), ids).positions(ids) >= 0]
    merged = Pixels(ids, np.empty((len(ids), parts[0].rows.shape[1]), parts[0].rows.dtype))
    for part in parts:
        positions = merged.positions(part.ids)
        merged.rows[positions[positions >= 0]] = part.rows[positions >= 0]
    return merged
