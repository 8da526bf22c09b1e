"""A scene at any scale. Each piece is read when it is first looked at, and a thinned copy of it is kept."""

import threading
from dataclasses import replace
from functools import cached_property, lru_cache

import numpy as np

from limen.core.records import Array, Bytes, Mask
from limen.data.scenes.grid import Piece
from limen.data.scenes.maps.preview import shown_bands, stretched, usual_range, visible_bands
from limen.data.scenes.scene import Scene, SceneBlock

_THINNED_BYTES, _RECENT_BYTES = 200_000_000, 200_000_000
_SAMPLED = 8  # pieces that set the contrast


class Imagery:
    """Of the scene's features or, with a `date`, of its bands as they were then."""

    def __init__(self, scene: Scene, date: float | None = None) -> None:
        self.tiling, self.grid, self.dtype = scene.tiling, scene.grid, scene.dtype
        if date is None:
            self.names, self.usual = scene.names, shown_bands(scene)
        else:
            scene = replace(scene, tiles=tuple(scene.dates[date]), derivation=None)
            self.names, self.usual = scene.tiles[0].names, visible_bands(scene.tiles[0].names)
        size = len(self.names) * scene.dtype.itemsize
        whole, piece = self.grid.height * self.grid.width * size, self.tiling.piece_height * self.tiling.piece_width
        self._step = 2 ** max(int(np.ceil(np.log2(whole / _THINNED_BYTES) / 2)), 0)
        self._read = lru_cache(max(_RECENT_BYTES // (piece * size), 4))(scene.read)
        self._thinned: dict[Piece, SceneBlock] = {}
        self._locks = {piece: threading.Lock() for piece in self.tiling}

    def window(self, area: Piece, step: int) -> tuple[Array, Mask]:
        """Every `step`-th pixel of an area whose edges are multiples of that power of two."""
        shape = area.height // step, area.width // step
        values, valid = np.zeros((len(self.names), *shape), self.dtype), np.zeros(shape, bool)
        # Threads that look at neighbouring areas would otherwise wait for the same pieces in the same order.
        pieces = self.tiling.touched_by([area])
        for piece in sorted(pieces, key=lambda piece: hash((piece, area))):
            held = self._step if step >= self._step else 1
            block, spans = self._block(piece, held), zip(piece.overlap(area).window, piece[:2], area[:2], strict=True)  # type: ignore[union-attr]
            inside, place = zip(*(_spans(*each, held, step) for each in spans), strict=True)
            values[:, *place], valid[place] = block.values[:, *inside], block.valid[inside]
        return values, valid

    def _block(self, piece: Piece, step: int) -> SceneBlock:
        with self._locks[piece]:
            if step < self._step:
                return self._read(piece)
            if piece not in self._thinned:
                block, kept = self._read(piece), tuple(slice(-start % step, None, step) for start in piece[:2])
                self._thinned[piece] = SceneBlock(piece, block.values[:, *kept].copy(), block.valid[kept].copy())
            return self._thinned[piece]

    @cached_property
    def _ranges(self) -> Array:
        found: list[Array] = []
        for number in self.tiling.spread_order():
            rows = self._block(self.tiling[number], self._step).rows
            found += [rows[:: 1 + len(rows) // 5_000]] * bool(len(rows))
            if len(found) == _SAMPLED:
                break
        return usual_range(np.concatenate(found or [rows]).T)

    def picture(self, area: Piece, step: int, bands: list[int]) -> Bytes:
        """As red, green, blue and opacity."""
        values, valid = self.window(area, step)
        shown = (stretched(values[band], *self._ranges[:, band]) for band in bands)
        return np.stack([*shown, valid * np.uint8(255)], axis=-1)


def _spans(span: tuple[int, int], start: int, origin: int, held: int, step: int) -> tuple[slice, slice]:
    """Along one axis: where a span's multiples of `step` lie in a piece that holds those of `held`, and in an area."""
    first, stop = (-(-end // step) for end in span)
    inside = first * step // held - -(-start // held)
    ratio, offset = step // held, origin // step
    return slice(inside, inside + (stop - first) * ratio, ratio), slice(first - offset, stop - offset)
