"""The scene and its present map as a web map's tiles.

Leaflet knows only the Mercator plane, so the scene is laid on that, pixel for pixel, from its middle at one zoom.
"""

import io
import math
from functools import lru_cache

import numpy as np
from PIL import Image

from limen.core.records import Array, Bytes
from limen.core.sample import Canvas
from limen.data.scenes.canvas import fits_whole
from limen.data.scenes.grid import Piece
from limen.data.scenes.sampling import unlabelled_pixels
from limen.data.scenes.scene import Scene
from limen.frontends.app.imagery import Imagery
from limen.frontends.app.session import State
from limen.maths.find.answers.process import Prior
from limen.maths.find.answers.refinement import Inputs

NATIVE, SIDE = 18, 256  # the zoom at which a pixel is a pixel, and the side of a tile
_WORLD = SIDE * 2**NATIVE
_MARGIN = 20  # at least the radius of a model, and a multiple of its cells
_UNSURE = (255, 40, 200)


class Tiles:
    def __init__(self, scene: Scene) -> None:
        self.scene, grid = scene, scene.grid
        self._down = -1 if grid.is_placed and grid.transform.e > 0 else 1  # so that north is up
        self.least_zoom = max(NATIVE - max(math.ceil(math.log2(max(grid[:2]) / SIDE)), 0), 2)
        self._features, self._dates = Imagery(scene), lru_cache(2)(lambda date: Imagery(scene, date))
        self._described = lru_cache(48)(self._describe)

    def imagery(self, date: float | None) -> Imagery:
        return self._features if date is None else self._dates(date)

    def on_plane(self, row: float, column: float) -> tuple[float, float]:
        """The latitude and longitude that Leaflet takes for a place in pixels."""
        return math.degrees(math.atan(math.sinh(-2 * math.pi * self._down * row / _WORLD))), 360 * column / _WORLD

    def in_pixels(self, latitude: float, longitude: float) -> tuple[float, float]:
        return -self._down * _WORLD * math.asinh(
            math.tan(math.radians(latitude))
        ) / 2 / math.pi, _WORLD * longitude / 360

    def _area(self, zoom: int, x: int, y: int) -> tuple[Piece, int]:
        step, middle = 2 ** (NATIVE - zoom), 2 ** (zoom - 1)
        down = y - middle if self._down > 0 else middle - y - 1
        return Piece(down * SIDE * step, (x - middle) * SIDE * step, SIDE * step, SIDE * step), step

    def image(self, zoom: int, x: int, y: int, date: float | None, bands: list[int]) -> bytes:
        return self._png(self.imagery(date).picture(*self._area(zoom, x, y), bands))

    def close_up(self, row: int, column: int, reach: int, date: float | None, bands: list[int]) -> bytes:
        return self._png(self.imagery(date).picture(Piece(row, column, 1, 1).grown(reach), 1, bands))

    def overlay(self, zoom: int, x: int, y: int, state: State, shows_doubt: bool) -> bytes:
        """Zoomed out on a large scene, it is a sketch: each pixel that is shown is judged without its neighbours."""
        painted = np.zeros((SIDE * SIDE, 4), np.uint8)
        if state.view and (described := self._described(state.view.prior, *self._area(zoom, x, y))):
            inputs, shown, ids = described
            if shows_doubt:
                painted[shown] = *_UNSURE, 0
                painted[shown, 3] = 255 * state.view.doubts(inputs) ** 2
            else:
                colours = {choice.key: (*choice.colour, 255) for choice in state.choices}
                table = np.array([colours.get(key, (0, 0, 0, 0)) for key in state.decided], np.uint8)
                decisions = state.view.decisions(inputs)
                if settled := state.settled:
                    nearest = np.searchsorted(settled.ids, ids).clip(max=len(settled.ids) - 1)
                    decisions = np.where(settled.ids[nearest] == ids, settled.decisions[nearest], decisions)
                painted[shown] = table[decisions]
        return self._png(painted.reshape(SIDE, SIDE, 4))

    def _describe(self, prior: Prior, area: Piece, step: int) -> tuple[Inputs, Array, Array] | None:
        """This takes nearly all the time, and an answer does not change it."""
        is_exact, part = step == 1 or fits_whole(self.scene), area.overlap(self.scene.grid.whole)
        if part is None:
            return None
        if is_exact:
            values, valid = self._features.window(part.grown(_MARGIN), 1)
            rows, columns = np.nonzero(valid[_MARGIN:-_MARGIN:step, _MARGIN:-_MARGIN:step])
        else:
            values, valid = self._features.window(area, step)
            rows, columns = np.nonzero(valid)
        if not len(rows):
            return None
        places = np.column_stack([rows, columns]) * step + area[:2]
        ids = places[:, 0] * self.scene.grid.width + places[:, 1]
        if is_exact:
            canvas = Canvas(values, valid, (rows * step + _MARGIN) * valid.shape[1] + columns * step + _MARGIN)
            inputs = prior.inputs(unlabelled_pixels(self.scene, canvas, ids))
        else:
            inputs = prior.sketch(values.reshape(len(values), -1).take(rows * SIDE + columns, axis=1).T, places)
        return inputs, rows * SIDE + columns, ids

    def _png(self, picture: Bytes) -> bytes:
        packed = io.BytesIO()
        Image.fromarray(picture[:: self._down]).save(packed, "PNG", compress_level=0)
        return packed.getvalue()
