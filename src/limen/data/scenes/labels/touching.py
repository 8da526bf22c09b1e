"""The whole of each labelled shape or patch that some pixels lie on."""

import numpy as np

from limen.core.records import Array, require
from limen.data.scenes.grid import piece_around
from limen.data.scenes.labels.base import UNMARKED, Labels
from limen.data.scenes.maps.patches import find_patches
from limen.data.scenes.pixels import ids_in
from limen.data.scenes.scene import Scene

_FIRST_MARGIN, _MOST_SPANNED = 32, 64_000_000  # pixels


def touched(scene: Scene, labels: Labels, ids: Array) -> tuple[Array, Array]:
    """The ids of their pixels that have data, and the position of each one's class."""
    rows, columns = np.divmod(ids, scene.grid.width)
    piece = piece_around(rows, columns).grown(_FIRST_MARGIN).clipped(scene.grid)
    while True:  # until they end within the piece
        require(
            piece.height * piece.width <= _MOST_SPANNED,
            f"the shape at row {rows[0]}, column {columns[0]} is too large to erase; remove it from {labels.name}",
        )
        classes, groups = labels.burn(piece)
        groups = find_patches(classes, UNMARKED).numbers if groups is None else groups
        places = rows - piece.row, columns - piece.column
        is_on = np.isin(groups, groups[places][classes[places] >= 0]) & (classes >= 0)
        down, across = np.nonzero(is_on)
        reach = len(down) and piece_around(down, across).moved(*piece[:2]).grown(1).clipped(scene.grid)
        if not reach or reach.overlap(piece) == reach:
            break
        piece = piece.grown(max(piece.shape) // 2).clipped(scene.grid)
    for cell in scene.tiling.touched_by([reach] if reach else []):
        part = cell.overlap(piece) or piece
        is_on[part.within(piece)] &= scene.read(part).valid
    return ids_in(piece, scene.grid)[is_on], classes[is_on]
