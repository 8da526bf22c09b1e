"""A uniform draw of a scene's valid pixels: from all of a small scene, and from well-spread plots of a large one."""

from functools import partial
from typing import NamedTuple

import numpy as np

from limen.data.drawing import Map
from limen.data.scenes.grid import Grid, Piece, Tiling, fit_tiling
from limen.data.scenes.pixels import Pixels, cut_windows, ids_in, lots
from limen.data.scenes.scene import Scene, SceneBlock
from limen.maths.records import Array, require

PLOT_PIXELS = 128 * 128  # where the file's blocks are no larger: many small plots see more kinds of ground
THIN_BLOCK = 16  # rows; reading a few more of such blocks costs little
SPARE = 1.2  # draw this many times the pixels needed, so that one round is usually enough
STREAM = 0


class Effort(NamedTuple):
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
    scene: Scene, count: int, radius: int, effort: Effort, seed: int, map: Map
) -> tuple[Array, list[Pixels]]:
    """The ids of up to `count` valid pixels, and parts that hold the pixels within the radius of each.

    A plot gives the pixels whose lot is under a rate. Plots are added until they hold enough valid pixels; if those
    were too few for the rate, it is raised and the plots are read again.
    """
    whole = scene.grid.height * scene.grid.width * scene.pixel_bytes <= effort.small_bytes
    tiling = scene.tiling if whole else _plots(scene, radius)
    margins = 1 + 2 * radius / tiling.piece_height * (scene.block[0] <= THIN_BLOCK)
    affordable = max(effort.least_plots, round(effort.share * len(tiling) / margins))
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
    require(valid > 0, f"{scene.name} has no pixel with data in every band; check --bands, --nodata, --mask and --area")
    enough = count if whole else count // 2
    while rate < 1 and sum(len(plot.centres) for plot in plots.values()) < enough:
        rate = min(1.0, SPARE * max(rate, count / valid))
        plots = dict(zip(plots, map(partial(read, rate), list(plots)), strict=True))
    centres = np.concatenate([plot.centres for plot in plots.values()])
    return np.sort(centres[np.argsort(lots(centres, seed, STREAM))[:count]]), [plot.pixels for plot in plots.values()]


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
    centres = ids[lots(ids, seed, STREAM) < rate]
    return Plot(centres, cut_windows(block, centres, grid, radius), len(ids))
