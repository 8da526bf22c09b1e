"""Questions about a scene."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from rasterio import Affine
from rasterio.features import geometry_mask

from limen.core.records import Array, require
from limen.core.sample import Map, Sample
from limen.data.memory import InMemory, Input, as_path, libraries_of
from limen.data.options import ANSWER, NO_FIELD
from limen.data.questions.population import KEY, NUMBER, Line, Population, Spot, as_text, columns_of, notes_in
from limen.data.questions.recognising import part_with_answers
from limen.data.questions.ticket import MARKS, digest
from limen.data.run import Run
from limen.data.scenes.canvas import chips_around, draw_everywhere, fits_whole, on_whole
from limen.data.scenes.grid import piece_around
from limen.data.scenes.labels.forms import check_form_name, points_at, write_form
from limen.data.scenes.labels.locating import to_pixels
from limen.data.scenes.labels.vectors import Vectors, find_field, read_vectors
from limen.data.scenes.maps.area import ground_area
from limen.data.scenes.pixels import ids_in
from limen.data.scenes.sampling import unlabelled_pixels
from limen.data.scenes.scene import Scene
from limen.data.source import Draw
from limen.errors import listing

_FORMATS = (".gpkg", ".geojson", ".csv", ".xlsx")
_MOST_SPANNED = 16_000_000  # pixels in the box around one shape


class Pixels(Population):
    """The pixels with data. Find reads only a tenth of a large scene, so here that is read once more, all of it."""

    def __init__(self, scene: Scene, draw: Draw, seed: int, map: Map) -> None:
        self._scene, grid = scene, scene.grid
        if fits_whole(scene):
            pool = draw.sample.take(draw.sample.unlabelled)
            self.count = int(pool.canvas.valid.sum()) if pool.canvas else 0
        else:
            canvas, ids, self.count = draw_everywhere(scene, seed, map)
            pool = unlabelled_pixels(self._scene, canvas, ids)
        assert pool.places is not None
        area = ground_area(grid)
        sizes = np.ones(len(pool.rows)) if area is None else area.at(*pool.places.T).clip(1e-300)
        self.pool, self.hectares = replace(pool, weights=sizes), area and float(sizes.mean() * self.count)
        self.grid = digest(grid[:2], [f"{value:.9g}" for value in grid.transform[:6]])

    def pick(self, ids: Array, run: Run) -> Sample:
        assert self.pool.canvas is not None
        if fits_whole(self._scene) or not len(ids):
            canvas = self.pool.canvas._replace(positions=on_whole(self._scene.grid, ids))
        else:
            canvas = chips_around(self._scene, ids, 0, run.mapper("Reading"))[0]
        kept = (canvas.positions >= 0) & canvas.valid.ravel()[canvas.positions]
        return unlabelled_pixels(self._scene, canvas._replace(positions=canvas.positions[kept]), ids[kept])

    def spots(self, where: Any) -> list[Spot]:
        if "geopandas" in libraries_of(where):
            vectors = read_vectors(InMemory(where, "the examples frame"), NO_FIELD)
        elif (given := np.asarray(where)).dtype == object and shapely.is_geometry(given).all():
            vectors = Vectors(given.ravel(), given.ravel(), "shape", {}, self._scene.grid.crs, ())
        else:
            require(
                given.dtype.kind in "iu" and given.shape[-1:] == (2,),
                "examples in a scene are pairs of a row and a column, shapely's shapes in its CRS, or a GeoDataFrame",
            )
            rows, columns = given.reshape(-1, 2).astype(np.int64).T
            inside = self._scene.grid.whole.holds(rows, columns)
            return [
                Spot(np.array([id][:kept], np.int64))
                for id, kept in zip(rows * self._scene.grid.width + columns, inside.tolist(), strict=True)
            ]
        return [spot or Spot(np.empty(0, np.int64)) for spot in self._spots(vectors, "the examples")]

    def _spots(self, vectors: Vectors, name: str) -> list[Spot | None]:
        present = np.flatnonzero(~shapely.is_missing(vectors.shapes) & ~shapely.is_empty(vectors.shapes))
        spots: list[Spot | None] = [None] * len(vectors.shapes)
        if len(present):
            placed = to_pixels(vectors.shapes[present], vectors.crs, None, self._scene.grid, name, implied=True)[0]
            for position, shape in zip(present, placed, strict=True):
                spots[position] = self._under(shape, name)
        return spots

    def _under(self, shape: Any, name: str) -> Spot | None:
        """For a shape in pixels."""
        grid = self._scene.grid
        if (piece := piece_around(*shapely.get_coordinates(shape).T[::-1]).overlap(grid.whole)) is None:
            return None
        if shape.geom_type == "Point":
            return Spot(ids_in(piece, grid).ravel())
        require(piece.height * piece.width <= _MOST_SPANNED, f"a shape in {name} is too large; give it as `examples`")
        # An edge drawn through pixels' centres must take the same ones after a round trip through degrees.
        origin = Affine.translation(piece.column + 0.001, piece.row + 0.0017)
        for touched in (False, True):  # a sliver may hold no pixel's centre
            inside = geometry_mask([shape], piece.shape, origin, touched, True)
            if inside.any():
                on_ground = shapely.transform(shape, lambda x, y: self._coordinates(y, x), interleaved=False)
                return Spot(ids_in(piece, grid)[inside], on_ground)
        return None

    def _coordinates(self, rows: Array, columns: Array) -> tuple[Array, Array]:
        return points_at(self._scene.grid, rows - 0.5, columns - 0.5)

    @property
    def _stored(self) -> int:
        derivation = self._scene.derivation
        return int(derivation.starts[derivation.learned]) if derivation else super()._stored

    @cached_property
    def _days(self) -> list[int]:
        """Of a series. Its gaps are filled from its bands, masks and extent, so only its dates tell it again."""
        dates = list(self._scene.dates)
        is_dated = len(dates) > 1 and dates != list(range(len(dates)))  # and not only counted
        return [digest("day", int(date or 0)) for date in dates] if is_dated else []

    def marks(self, row: Array) -> tuple[int, ...]:
        return tuple(self._days[:: -(-len(self._days) // MARKS)]) if self._days else super().marks(row)

    def all_marks(self, row: Array) -> set[int]:
        return {*super().all_marks(row), *self._days}

    def around(self, id: int) -> Array:
        grid = self._scene.grid
        return ids_in(piece_around(*np.divmod([id], grid.width)).grown(1).clipped(grid), grid).ravel()

    def outline(self, spot: Spot) -> Any:
        grid = self._scene.grid
        if spot.shape is None:
            return shapely.Point(np.add(divmod(spot.ids[0], grid.width), 0.5)[::-1])
        sign = 1 if grid.is_placed else -1
        return shapely.transform(spot.shape, lambda x, y: grid.places(x, sign * y)[::-1], interleaved=False)

    def locate(self, id: int) -> dict[str, Any]:
        row, column = divmod(id, self._scene.grid.width)
        x, y = self._scene.grid.coordinates(np.array(row + 0.5), np.array(column + 0.5))
        return {"row": row, "column": column, "x": float(x), "y": float(y)}

    def check_name(self, path: Path) -> None:
        check_form_name(path, _FORMATS)

    def write(self, path: Path, lines: Sequence[Line], choices: Sequence[str]) -> str:
        grid, spots = self._scene.grid, [line.spot for line in lines if line.spot]
        firsts = np.array([spot.ids[0] for spot in spots], np.int64)
        shapes = shapely.points(np.column_stack(points_at(grid, *np.divmod(firsts, grid.width))))
        shapes[:] = [spot.shape or point for spot, point in zip(spots, shapes, strict=True)]
        fields = {NUMBER: np.array([int(line.number) for line in lines], np.int32)}
        fields |= {name: np.array([line[at] or None for line in lines], object) for at, name in ((1, ANSWER), (2, KEY))}
        fields |= {name: np.array(cells, object) for name, cells in columns_of(lines).items()}
        write_form(path, fields, shapes, grid.crs, self.hectares is not None, {ANSWER: choices})
        return ANSWER

    def read(self, file: Input) -> list[Line]:
        vectors = read_vectors(as_path(file), replace(NO_FIELD, layer=part_with_answers(file)))
        fields = list(vectors.fields)
        # Saved as a shapefile, a field keeps ten letters of its name.
        names = [find_field(name, fields) or find_field(name[:10], fields) for name in (NUMBER, ANSWER, KEY)]
        require(
            names[1] is not None,
            f"{file} has no field {ANSWER!r}, only {listing(vectors.fields)}; give a file that `limen ask` wrote",
        )
        cells = (map(as_text, vectors.fields[name]) if name else [""] * len(vectors.shapes) for name in names)
        places = (f"{vectors.unit} {number}" for number in vectors.numbers)
        added = {name: vectors.fields[name] for name in vectors.fields if name not in names and name.lower() != "fid"}
        spots, notes = self._spots(vectors, str(file)), notes_in(added, len(vectors.shapes))
        return [Line(*each) for each in zip(*cells, spots, places, notes, strict=True)]
