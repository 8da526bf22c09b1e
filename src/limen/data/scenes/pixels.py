"""Pixels drawn from a scene. A pixel's id is its position in the grid, counted row by row."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from limen.core.records import Array, require
from limen.core.sample import Map, random_keys
from limen.data.scenes.grid import Grid, Piece, Tiling, fit_tiling, piece_around
from limen.data.scenes.scene import Scene, SceneBlock


class Pixels(NamedTuple):
    """Valid pixels: their ids in rising order, and a row of values for each."""

    ids: Array
    rows: Array

    def positions(self, ids: Array) -> Array:
        """Where each id stands, or -1."""
        positions = np.searchsorted(self.ids, ids).clip(max=len(self.ids) - 1)
        return np.where(self.ids[positions] == ids, positions, -1)


def uniform_keys(ids: Array, seed: int, stream: int) -> Array:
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


PLOT_PIXELS = 128 * 128  # where the file's blocks are no larger: many small plots see more kinds of ground
THIN_BLOCK = 16  # rows; reading a few more of such blocks costs little
SPARE = 1.2  # draw this many times the pixels needed, so that one round is usually enough
STREAM = 0


class Coverage(NamedTuple):
    """How much of a scene is read: a share of it, but at least so many plots, and all of a scene that is small."""

    share: float
    least_plots: int
    small_bytes: int


class Plot(NamedTuple):
    """What one plot gave: the pixels drawn, with their surroundings, out of so many valid ones."""

    centres: Array
    pixels: Pixels
    valid: int


def draw_uniform(
    scene: Scene, count: int, radius: int, coverage: Coverage, seed: int, map: Map
) -> tuple[Array, list[Pixels]]:
    """The ids of up to `count` valid pixels, and parts that hold the pixels within the radius of each.

    A plot gives the pixels whose key is under a rate. Plots are added until they hold enough valid pixels; if those
    were too few for the rate, it is raised and the plots are read again.
    """
    whole = scene.grid.height * scene.grid.width * scene.pixel_bytes <= coverage.small_bytes
    tiling = scene.tiling if whole else _plots(scene, radius)
    margins = 1 + 2 * radius / tiling.piece_height * (scene.block[0] <= THIN_BLOCK)
    affordable = max(coverage.least_plots, round(coverage.share * len(tiling) / margins))
    planned = len(tiling) if whole else min(len(tiling), affordable)
    order = np.arange(len(tiling)) if whole else tiling.spread_order()
    area = sum(tiling[number].height * tiling[number].width for number in order[:planned])
    read = partial(_read_plot, scene, radius, planned == len(tiling), seed)
    rate = min(1.0, SPARE * count / area)
    plots: dict[Piece, Plot] = {}
    done = 0
    while done < len(tiling) and sum(plot.valid for plot in plots.values()) < area / 2:
        stop = done + (planned if done == 0 else max(1, planned // 3))
        pieces = [tiling[number] for number in np.sort(order[done:stop])]
        plots |= {p: plot for p, plot in zip(pieces, map(partial(read, rate), pieces), strict=True) if plot.valid}
        done = stop
    valid = sum(plot.valid for plot in plots.values())
    require(valid > 0, f"{scene.name} has no pixel with data in every band; check `bands`, `nodata`, `mask` and `area`")
    enough = count if whole else count // 2
    while rate < 1 and sum(len(plot.centres) for plot in plots.values()) < enough:
        rate = min(1.0, SPARE * max(rate, count / valid))
        plots = dict(zip(plots, map(partial(read, rate), list(plots)), strict=True))
    centres = np.concatenate([plot.centres for plot in plots.values()])
    return np.sort(centres[np.argsort(uniform_keys(centres, seed, STREAM))[:count]]), [
        plot.pixels for plot in plots.values()
    ]


def _plots(scene: Scene, radius: int) -> Tiling:
    """Strips are joined until their margins are no more than the plot itself."""
    height, width = scene.block
    return fit_tiling(scene.grid, (height * max(1, -(-2 * radius // height)), width), scene.pixel_bytes, PLOT_PIXELS)


def _read_plot(scene: Scene, radius: int, every_pixel: bool, seed: int, rate: float, piece: Piece) -> Plot:
    """Windows that reach past a tile would cost its eight neighbours, so a plot of tiles keeps its centres inside."""
    inner = piece.grown(-radius)
    if not every_pixel and scene.block[0] > THIN_BLOCK and min(inner.shape) > 2 * radius:
        block = scene.read(piece)
        if block.valid[inner.within(piece)].any() or not block.valid.any():
            return _draw(block, inner, scene.grid, radius, seed, rate)
    return _draw(scene.read(piece.grown(radius).clipped(scene.grid)), piece, scene.grid, radius, seed, rate)


def _draw(block: SceneBlock, piece: Piece, grid: Grid, radius: int, seed: int, rate: float) -> Plot:
    ids = ids_in(piece, grid)[block.valid[piece.within(block.piece)]]
    centres = ids[uniform_keys(ids, seed, STREAM) < rate]
    return Plot(centres, cut_windows(block, centres, grid, radius), len(ids))
