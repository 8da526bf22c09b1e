"""Pixels drawn from a scene, alone or in square chips. A pixel's id is its position in the grid, counted row by row."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from limen.core.records import Array, Mask, require
from limen.core.sample import Map, random_keys
from limen.data.scenes.grid import Grid, Piece, Tiling, ids_in, piece_around
from limen.data.scenes.scene import Scene, SceneBlock


class Chips(NamedTuple):
    """Squares around the pixels `centres`: `values` is (chips, bands, side, side), and `valid` has no bands."""

    centres: Array
    values: Array
    valid: Mask

    @classmethod
    def joined(cls, parts: Sequence["Chips"]) -> "Chips":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    @property
    def rows(self) -> Array:
        """The centres' values."""
        return self.values[:, :, self.valid.shape[1] // 2, self.valid.shape[1] // 2]

    def take(self, positions: Array) -> "Chips":
        return Chips(*(each[positions] for each in self))


def uniform_keys(ids: Array, seed: int, stream: int) -> Array:
    """Each pixel's random key as a number in [0, 1)."""
    return (random_keys(ids, seed, stream) >> np.uint64(11)).view(np.int64) * 2.0**-53


def cut_chips(block: SceneBlock, centres: Array, grid: Grid, side: int) -> Chips:
    """What lies beyond the block is not valid."""
    piece, steps = block.piece, np.arange(side) - side // 2
    rows, columns = np.divmod(centres, grid.width)
    rows, columns = (rows[:, None] + steps)[:, :, None], (columns[:, None] + steps)[:, None, :]
    inside = piece.holds(rows, columns)
    flat = np.where(inside, (rows - piece.row) * piece.width + columns - piece.column, 0)
    values = block.values.reshape(len(block.values), -1).take(flat, axis=1)
    return Chips(centres, values.swapaxes(0, 1), block.valid.take(flat) & inside)


def read_chips(scene: Scene, centres: Array, side: int, map: Map) -> Chips:
    """In the order of the centres, and with one reading for each piece that holds any."""
    numbers = scene.tiling.numbers_at(*np.divmod(centres, scene.grid.width))
    order = np.argsort(numbers, kind="stable")
    batches = np.split(centres[order], np.flatnonzero(np.diff(numbers[order])) + 1)
    return Chips.joined(list(map(partial(_read_batch, scene, side), batches))).take(np.argsort(order))


def _read_batch(scene: Scene, side: int, centres: Array) -> Chips:
    around = piece_around(*np.divmod(centres, scene.grid.width)).grown(side // 2).clipped(scene.grid)
    return cut_chips(scene.read(around), centres, scene.grid, side)


PLOT_PIXELS = 128 * 128  # where the file's blocks are no larger: many small plots see more kinds of ground
THIN_BLOCK = 16  # rows; reading a few more of such blocks costs little
SPARE = 1.2  # draw this many times the pixels needed, so that one round is usually enough
STREAM = 0


class Coverage(NamedTuple):
    """How much of a scene is read: a share of it, but at least so many plots, and all of a scene that is small.

    Chips that reach past a tile would cost its eight neighbours. With `cuts_chips`, they end at its edge.
    """

    share: float
    least_plots: int
    small_bytes: int
    cuts_chips: bool = False


class Plot(NamedTuple):
    """What one plot gave: the chips drawn, out of so many valid pixels."""

    chips: Chips
    valid: int


def draw_uniform(scene: Scene, count: int, side: int, coverage: Coverage, seed: int, map: Map) -> Plot:
    """Chips around up to `count` valid pixels, in the order of their ids, out of so many in the plots.

    A plot gives the pixels whose key is under a rate. Plots are added until they hold enough valid pixels; if those
    were too few for the rate, it is raised and the plots are read again.
    """
    whole = scene.grid.height * scene.grid.width * scene.pixel_bytes <= coverage.small_bytes
    tiling = scene.tiling if whole else _plots(scene, side)
    margins = 1 + (side - 1) / tiling.piece_height * (scene.block[0] <= THIN_BLOCK)
    affordable = max(coverage.least_plots, round(coverage.share * len(tiling) / margins))
    planned = len(tiling) if whole else min(len(tiling), affordable)
    order = np.arange(len(tiling)) if whole else tiling.spread_order()
    area = sum(tiling[number].height * tiling[number].width for number in order[:planned])
    read = partial(_read_plot, scene, side, planned == len(tiling), seed)
    if coverage.cuts_chips and scene.block[0] > THIN_BLOCK:
        read = partial(_read_within, scene, side, seed)
    rate = min(1.0, SPARE * count / area)
    plots: dict[Piece, Plot] = {}
    done = 0
    while done < len(tiling) and sum(plot.valid for plot in plots.values()) < area / 2:
        stop = done + (planned if done == 0 else max(1, planned // 3))
        pieces = [tiling[number] for number in np.sort(order[done:stop])]
        plots |= {p: plot for p, plot in zip(pieces, map(partial(read, rate), pieces), strict=True) if plot.valid}
        done = stop
    valid = sum(plot.valid for plot in plots.values())
    require_data(scene, valid > 0)
    enough = count if whole else count // 2
    while rate < 1 and sum(len(plot.chips.centres) for plot in plots.values()) < enough:
        rate = min(1.0, SPARE * max(rate, count / valid))
        plots = dict(zip(plots, map(partial(read, rate), list(plots)), strict=True))
    chips = Chips.joined([plot.chips for plot in plots.values()])
    return Plot(chips.take(lowest_keys(chips.centres, count, seed)), valid)


def lowest_keys(ids: Array, count: int, seed: int) -> Array:
    """The positions of a uniform draw of the pixels, in the order of their ids."""
    kept = np.argpartition(uniform_keys(ids, seed, STREAM), min(count, len(ids) - 1))[:count]
    return kept[np.argsort(ids[kept])]


def require_data(scene: Scene, has_any: bool) -> None:
    require(has_any, f"{scene.name} has {scene.emptiness}")


def _plots(scene: Scene, side: int) -> Tiling:
    """Strips are joined until their margins are no more than the plot itself."""
    height, width = scene.block
    return scene.cut((height * -(-side // height), width), PLOT_PIXELS)


def _read_plot(scene: Scene, side: int, every_pixel: bool, seed: int, rate: float, piece: Piece) -> Plot:
    """Chips that reach past a tile would cost its eight neighbours, so a plot of tiles keeps its centres inside."""
    inner = piece.grown(-(side // 2))
    if not every_pixel and scene.block[0] > THIN_BLOCK and min(inner.shape) >= side:
        block = scene.read(piece)
        if block.valid[inner.within(piece)].any() or not block.valid.any():
            return _draw(block, inner, scene.grid, side, seed, rate)
    return _draw(scene.read(piece.grown(side // 2).clipped(scene.grid)), piece, scene.grid, side, seed, rate)


def _read_within(scene: Scene, side: int, seed: int, rate: float, piece: Piece) -> Plot:
    return _draw(scene.read(piece), piece, scene.grid, side, seed, rate)


def _draw(block: SceneBlock, piece: Piece, grid: Grid, side: int, seed: int, rate: float) -> Plot:
    ids = ids_in(piece, grid)[block.valid[piece.within(block.piece)]]
    return Plot(cut_chips(block, ids[uniform_keys(ids, seed, STREAM) < rate], grid, side), len(ids))
