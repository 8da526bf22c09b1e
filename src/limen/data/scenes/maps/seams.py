"""Let neighbouring pixels help decide across the edges of blocks, reading and scoring each block once.

A block is finished in a second task, from its own scores and the thin rims of the blocks around it. On a cluster only
those rims travel between workers. Scores are held from when a block is read until the row of blocks below it is.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from limen.core.records import Array
from limen.data.scenes.grid import Piece
from limen.data.workers import Workers


class Patch(NamedTuple):
    """Planes of scores for a rectangle, and the place of its first pixel in the scene."""

    top: int
    left: int
    scores: Array


def map_with_margins(
    workers: Workers,
    score: Callable[[Piece], Array],
    finish: Callable[[Piece, Array], Any],
    pieces: Sequence[Piece],
    radius: int,
) -> Iterator[Any]:
    """Yield `finish(piece, scores)` in order, the scores reaching `radius` beyond the piece on every side.

    `score(piece)` gives the scores of one piece. Those beyond the scene are 0.
    """
    return workers.in_order(_submit(workers, workers.share(score), workers.share(finish), pieces, radius))


def _submit(workers: Workers, score: Any, finish: Any, pieces: Sequence[Piece], radius: int) -> Iterator[Any]:
    neighbours = _find_neighbours(pieces, radius)
    scores: dict[int, Any] = {}
    rims: dict[int, Any] = {}
    scored = 0
    for position, piece in enumerate(pieces):
        near = neighbours[position]
        while scored <= near[-1]:
            scores[scored] = workers.submit(_score_patch, score, pieces[scored])
            rims[scored] = workers.submit(_cut_rim, scores[scored], radius)
            scored += 1
        others = [rims[other] for other in near if other != position]
        yield workers.submit(_finish_patch, finish, piece, radius, scores.pop(position), *others)
        for other in near:
            if neighbours[other][-1] == position:
                del rims[other]


def _find_neighbours(pieces: Sequence[Piece], radius: int) -> list[list[int]]:
    """For each piece, the ascending positions of those within `radius` of it, itself included."""
    top, left, height, width = np.array(pieces).T
    bottom, right = top + height, left + width
    neighbours = []
    for start in range(0, len(pieces), 256):  # narrowing to nearby rows first keeps a huge mosaic far from quadratic
        some = slice(start, start + 256)
        nearby = np.flatnonzero((top < bottom[some].max() + radius) & (bottom > top[some].min() - radius))
        touching = (top[nearby] < bottom[some, None] + radius) & (bottom[nearby] > top[some, None] - radius)
        touching &= (left[nearby] < right[some, None] + radius) & (right[nearby] > left[some, None] - radius)
        neighbours += [nearby[row].tolist() for row in touching]
    return neighbours


def _score_patch(score: Callable[[Piece], Array], piece: Piece) -> Patch:
    return Patch(piece.row, piece.column, score(piece))


def _cut_rim(patch: Patch, radius: int) -> list[Patch]:
    top, left, scores = patch
    row, column = (max(side - radius, 0) for side in scores.shape[1:])
    return [
        Patch(top, left, scores[:, :radius].copy()),
        Patch(top, left, scores[:, :, :radius].copy()),
        Patch(top + row, left, scores[:, row:].copy()),
        Patch(top, left + column, scores[:, :, column:].copy()),
    ]


def _finish_patch(
    finish: Callable[[Piece, Array], Any], piece: Piece, radius: int, own: Patch, *rims: list[Patch]
) -> Any:
    shape = len(own.scores), *piece.grown(radius).shape
    canvas = Patch(own.top - radius, own.left - radius, np.zeros(shape, own.scores.dtype))
    for patch in (own, *(patch for rim in rims for patch in rim)):
        shared = _overlap(canvas, patch)
        shared[...] = _overlap(patch, canvas)
    return finish(piece, canvas.scores)


def _overlap(patch: Patch, other: Patch) -> Array:
    """A view of the part of a patch that the other covers."""
    row, column = other.top - patch.top, other.left - patch.left
    height, width = other.scores.shape[1:]
    return patch.scores[:, max(row, 0) : max(row + height, 0), max(column, 0) : max(column + width, 0)]
