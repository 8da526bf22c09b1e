"""A sample's pixels in their surroundings: all of a small scene, or chips of a large one laid end to end."""

from typing import NamedTuple

import numpy as np

from limen.core.records import Array
from limen.core.sample import Canvas, Map
from limen.data.scenes.grid import Grid
from limen.data.scenes.pixels import (
    Chips,
    Coverage,
    draw_uniform,
    lowest_keys,
    read_chips,
    require_data,
    uniform_keys,
)
from limen.data.scenes.scene import Scene

MOST_PIXELS, MOST_BYTES = 1_000_000, 100_000_000  # of the uniform part of a canvas, and again of the labelled part
COVERAGE = Coverage(share=0.1, least_plots=24, small_bytes=100_000_000)
_GAP = 4  # of nodata between chips: the longest step that smoothing takes
_SHAPES = ((16, 32), (8, 16), (4, 12))  # the side of a chip's core, whose pixels are sampled, and of the chip
_SMALL_SIDE, _MOST_SMALL_CHIPS = 16, 6_000
_STREAM = 2


class Drawn(NamedTuple):
    """The canvas has a position for each labelled pixel, -1 where there was no room, and then for the `unlabelled`."""

    canvas: Canvas
    unlabelled: Array


def fits_whole(scene: Scene) -> bool:
    return scene.grid.height * scene.grid.width <= _room(scene)


def _room(scene: Scene) -> int:
    return min(MOST_PIXELS, MOST_BYTES // scene.pixel_bytes)


def draw_canvas(scene: Scene, labelled: Array, unlabelled: int, seed: int, map: Map) -> Drawn:
    """Around these labelled pixels and so many uniform ones."""
    if fits_whole(scene):
        return _whole(scene, labelled, unlabelled, seed, map)
    canvas, core, side = chips_around(scene, labelled, seed, map)
    if not unlabelled:
        return Drawn(canvas, np.empty(0, np.int64))
    room = min(MOST_PIXELS, MOST_BYTES // scene.reading_bytes)  # less where reading takes memory of its own
    chips = draw_uniform(scene, max(room // (side + _GAP) ** 2, 16), side, COVERAGE, seed, map).chips
    ids, positions = _cores(chips, core, scene.grid.width, unlabelled, seed)
    uniform = _laid_out(scene, chips, positions)
    del chips
    return Drawn(Canvas.joined([canvas, uniform]) if len(labelled) else uniform, ids)


def chips_around(scene: Scene, ids: Array, seed: int, map: Map) -> tuple[Canvas, int, int]:
    """The canvas, and the sides of its chips' cores and of the chips."""
    height, width = scene.grid[:2]
    rows, columns = np.divmod(ids, width)
    for core, side in _SHAPES:  # the largest of which there is room for all
        middles = np.minimum(np.c_[rows, columns] // core * core + core // 2, (height - 1, width - 1))
        centres, chip_of = np.unique(middles @ (width, 1), return_inverse=True)
        if len(centres) <= (most := max(_room(scene) // (side + _GAP) ** 2, 16)):
            break
    most = max(most, MOST_BYTES // scene.pixel_bytes // (side + _GAP) ** 2) if len(centres) > most else most
    kept = np.sort(np.argsort(uniform_keys(centres, seed, _STREAM))[:most])
    number = np.full(len(centres), -1)
    number[kept] = np.arange(len(kept))
    offsets, pitch = np.c_[rows, columns] - middles + side // 2, side + _GAP
    positions = np.where(number[chip_of] < 0, -1, (number[chip_of] * pitch + offsets[:, 0]) * pitch + offsets[:, 1])
    chips = read_chips(scene, centres[kept] if len(kept) else np.zeros(1, np.int64), side, map)
    return _laid_out(scene, chips, positions), core, side


def draw_everywhere(scene: Scene, seed: int, map: Map) -> tuple[Canvas, Array, int]:
    """Single pixels that all had the same chance, each in a chip; their ids; and how many pixels have data."""
    pitch = _SMALL_SIDE + _GAP
    count = min(_MOST_SMALL_CHIPS, 2 * MOST_BYTES // scene.pixel_bytes // pitch**2)
    chips, valid = draw_uniform(
        scene, count, _SMALL_SIDE, COVERAGE._replace(small_bytes=2**62, cuts_chips=True), seed, map
    )
    middles = (np.arange(len(chips.centres)) * pitch + _SMALL_SIDE // 2) * pitch + _SMALL_SIDE // 2
    return _laid_out(scene, chips, middles), chips.centres, valid


def _laid_out(scene: Scene, chips: Chips, positions: Array) -> Canvas:
    gap, pitch = ((0, 0), (0, _GAP), (0, _GAP)), chips.valid.shape[1] + _GAP
    values = np.pad(chips.values.swapaxes(0, 1), ((0, 0), *gap)).reshape(chips.values.shape[1], -1, pitch)
    return Canvas(values, np.pad(chips.valid, gap).reshape(-1, pitch), positions, _measured(scene))


def _measured(scene: Scene) -> Array:
    return np.array([feature.kind == "number" for feature in scene.features])


def _cores(chips: Chips, core: int, width: int, count: int, seed: int) -> tuple[Array, Array]:
    """The ids of a uniform draw from the middles of the chips, and their positions among those chips."""
    side = chips.valid.shape[1]
    first = (side - core) // 2
    chip, row, column = np.nonzero(chips.valid[:, first : first + core, first : first + core])
    ids, once = np.unique(chips.centres[chip] + (row - core // 2) * width + column - core // 2, return_index=True)
    drawn = lowest_keys(ids, count, seed)
    positions = (chip * (side + _GAP) + row + first) * (side + _GAP) + column + first
    return ids[drawn], positions[once[drawn]]


def _whole(scene: Scene, labelled: Array, count: int, seed: int, map: Map) -> Drawn:
    frame = scene.grid.whole.grown(2 * _GAP)
    values, valid = None, np.zeros(frame.shape, bool)
    for block in map(scene.read, list(scene.tiling)):
        values = np.zeros((len(block.values), *frame.shape), block.values.dtype) if values is None else values
        own = block.piece.within(frame)
        values[:, own[0], own[1]], valid[own] = block.values, block.valid
    require_data(scene, bool(valid.any()))
    assert values is not None
    ids = np.flatnonzero(valid[scene.grid.whole.within(frame)])
    ids = ids[lowest_keys(ids, count, seed)]
    return Drawn(Canvas(values, valid, on_whole(scene.grid, np.r_[labelled, ids]), _measured(scene)), ids)


def on_whole(grid: Grid, ids: Array) -> Array:
    """The positions of pixels on the canvas of a whole scene."""
    frame, (rows, columns) = grid.whole.grown(2 * _GAP), np.divmod(ids, grid.width)
    return (rows - frame.row) * frame.width + columns - frame.column
