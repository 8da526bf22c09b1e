"""Polygons, lines and points as labels on a grid."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from rasterio import Affine
from rasterio.features import rasterize

from limen.core.records import Array, Label, require
from limen.core.text import label_key
from limen.data.memory import InMemory, Input, as_path
from limen.data.options import LabelOptions
from limen.data.scenes.grid import Grid, Piece, Tiling, piece_around
from limen.data.scenes.labels.base import CONFLICT, MAX_CLASSES, UNMARKED, LabelBlock, Labels, field_key
from limen.data.scenes.labels.locating import to_pixels
from limen.data.scenes.labels.vectors import Vectors, find_field, read_vectors
from limen.errors import InputError, listing

CLASS_FIELDS = {"class", "classes", "classname", "classid", "classvalue", "label", "landcover", "lulc", "category"}
_STATUS = "occurrenceStatus"
MANY_VERTICES = 1000  # beyond which a polygon is clipped to each piece, lest every piece pay for all of it
MOST_CENTRES = 1 << 16  # a polygon whose bounds hold more pixels than this is taken to cover one


@dataclass(frozen=True)
class Shapes(Labels):
    """`Labels` in pixel coordinates. Each part of a feature is a group; `group_classes` and `numbers` follow them.

    `spots` holds the row, column and group of pixels marked one by one, sorted by row: points, the course of lines,
    and polygons too small to cover any pixel's centre.
    """

    group_classes: Array
    numbers: Array
    unit: str
    polygons: Array
    polygon_groups: Array
    spots: Array

    @cached_property
    def _bounds(self) -> Array:
        return np.ascontiguousarray(shapely.bounds(self.polygons).T)

    def pieces(self, tiling: Tiling, wanted: int | None) -> list[Piece]:
        chosen = self._groups_of(wanted)
        bounds = self._bounds.T[chosen[self.polygon_groups]]
        spotted = np.unique(tiling.numbers_at(*self.spots[:2, chosen[self.spots[2]]]))
        return tiling.touched_by(
            [*(piece_around(box[1::2], box[::2]) for box in bounds), *map(tiling.__getitem__, spotted)]
        )

    def burn(self, piece: Piece, wanted: int | None = None) -> LabelBlock:
        """Groups are numbered in the order of their classes, so a pixel's lowest and highest show any conflict."""
        class_of = np.append(self.group_classes, UNMARKED).astype(np.int16)
        groups = self._cover(piece, wanted, np.minimum)
        classes = class_of[groups]
        if len(self.classes) > 1 and (classes != UNMARKED).any():
            lowest = groups if wanted is None else self._cover(piece, None, np.minimum)
            disputed = class_of[lowest] != class_of[self._cover(piece, None, np.maximum)]
            classes[disputed & (classes != UNMARKED)] = CONFLICT
        return LabelBlock(classes, groups)

    def _cover(self, piece: Piece, wanted: int | None, extreme: np.ufunc) -> Array:
        """The lowest or highest group on each pixel; where there is none, one past the last or -1."""
        (top, bottom), (left, right) = piece.window
        west, north, east, south = self._bounds
        chosen = self._groups_of(wanted)
        near = (west <= right) & (east >= left) & (north <= bottom) & (south >= top) & chosen[self.polygon_groups]
        polygons = self.polygons[near]
        intricate = shapely.get_num_coordinates(polygons) > MANY_VERTICES
        polygons[intricate] = shapely.clip_by_rect(polygons[intricate], left - 1, top - 1, right + 1, bottom + 1)
        paired = zip(polygons, self.polygon_groups[near].tolist(), strict=True)
        shapes = [(polygon, group) for polygon, group in paired if not polygon.is_empty]
        lowest = extreme is np.minimum
        cover = np.full(piece.shape, len(chosen) if lowest else -1, np.int32)
        if shapes:  # the last one painted stays
            rasterize(shapes[::-1] if lowest else shapes, out=cover, transform=Affine.translation(left, top))
        rows, columns, groups = self.spots[:, slice(*np.searchsorted(self.spots[0], (top, bottom)))]
        inside = piece.holds(rows, columns) & chosen[groups]
        extreme.at(cover, (rows[inside] - top, columns[inside] - left), groups[inside])
        return cover

    def _groups_of(self, wanted: int | None) -> Array:
        return self.group_classes >= 0 if wanted is None else self.group_classes == wanted

    def group_name(self, group: int, row: int, column: int) -> str:
        return f"{self.unit} {self.numbers[group]}"


def open_shapes(given: Input, grid: Grid, options: LabelOptions, need_field: bool = False) -> Shapes:
    """With `need_field`, a file that plainly holds several classes is refused unless its label field is named.

    Where the format itself says which that is, it is taken.
    """
    path = as_path(given)
    vectors = read_vectors(path, options)
    label, taken = options.label, []
    is_absent = _absences(vectors, label, path)
    if need_field and label is None:
        _refuse_mixed_classes(vectors, path)
        if label := vectors.label:
            taken.append(f"The classes are the folders of {path.name}; for a field instead, give `label`.")
    classes, record_classes = _classes(vectors, label, path)
    records, skipped = _usable_records(vectors, record_classes, is_absent, path)
    placed, assumed = to_pixels(
        vectors.shapes[records], vectors.crs, options.examples_crs, grid, str(path), _implies_crs(path)
    )
    parts, owners = _simple_parts(placed)
    group_classes = record_classes[records[owners]]
    is_area = (shapely.get_dimensions(parts) == 2) & _covers_a_centre(parts)
    beyond = np.zeros(len(parts))
    beyond[is_area] = _area_beyond(parts[is_area], grid)
    spots, beyond[~is_area] = _spots(parts[~is_area], np.flatnonzero(~is_area), grid)
    return Shapes(
        name=str(path),
        files=vectors.files,
        notes=(*taken, *assumed, *skipped),
        classes=classes,
        outside=np.bincount(group_classes, beyond, len(classes)).astype(np.int64),
        group_classes=group_classes,
        numbers=vectors.numbers[records[owners]],
        unit=vectors.unit,
        polygons=parts[is_area],
        polygon_groups=np.flatnonzero(is_area),
        spots=spots,
        points=None if shapely.get_dimensions(parts).any() else np.array([*spots[:2], group_classes[spots[2]]]),
    )


def _implies_crs(path: Path | InMemory) -> bool:
    """GeoJSON that names no CRS is in degrees by its standard, whatever its writer meant."""
    if isinstance(path, InMemory) or path.suffix.lower() not in (".geojson", ".geojsonl", ".json"):
        return False
    with path.open("rb") as file:
        return b'"crs"' not in file.read(4096)


def _usable_records(
    vectors: Vectors, classes: Array, is_absent: Array, path: Path | InMemory
) -> tuple[Array, list[str]]:
    """The records with a shape and a label, in the order of their classes; and notes on the others."""
    has_shape = ~(shapely.is_missing(vectors.shapes) | shapely.is_empty(vectors.shapes))
    coordinates, owners = shapely.get_coordinates(vectors.shapes, return_index=True)
    has_shape[owners[~np.isfinite(coordinates).all(axis=1)]] = False
    require(not is_absent.all() or not len(classes), f"{path} holds only records of absence; give some of presence")
    records = np.flatnonzero(has_shape & (classes >= 0) & ~is_absent)
    require(len(records) > 0, f"{path} holds no {'labelled ' if has_shape.any() else ''}shapes")
    notes = [
        f"Skipped for want of a {what}: {lacking.sum():,} in {path.name}, "
        f"the first being {vectors.unit} {vectors.numbers[lacking][0]}."
        for lacking, what in ((~has_shape, "readable shape"), (has_shape & (classes < 0), "label"))
        if lacking.any()
    ]
    if is_absent.any():
        notes.append(
            f"Skipped as records of absence: {is_absent.sum():,} in {path.name}. To make them counter-examples, give "
            f"`label` {_STATUS} and `class_` present."
        )
    return records[np.argsort(classes[records], kind="stable")], notes


def _absences(vectors: Vectors, label: str | None, path: Input) -> Array:
    """Darwin Core also records where a species was looked for in vain."""
    status = find_field(_STATUS, list(vectors.fields))
    if status is None or (label is not None and find_field(label, list(vectors.fields)) == status):
        return np.zeros(len(vectors.shapes), bool)
    classes, positions = _classes(vectors, status, path)
    return np.isin(positions, [position for position, name in enumerate(classes) if label_key(str(name)) == "absent"])


def _refuse_mixed_classes(vectors: Vectors, path: Input) -> None:
    is_gbif = find_field("gbifID", list(vectors.fields)) is not None  # where a class is a rank above the species
    for name in vectors.fields:
        if (
            field_key(name) in ({"species"} if is_gbif else CLASS_FIELDS)
            and len(classes := _classes(vectors, name, path)[0]) > 1
        ):
            raise InputError(f"{path} holds the classes {listing(classes)}; give `label` {name} to tell them apart")


def _classes(vectors: Vectors, field: str | None, path: Input) -> tuple[tuple[Label | None, ...], Array]:
    """The classes as first spelt, in order, and each record's position among them, or -1."""
    if field is None:
        return (None,), np.zeros(len(vectors.shapes), int)
    name = find_field(field, list(vectors.fields))
    if name is None:
        raise InputError(f"{path} has no field {field!r}; its fields are {listing(vectors.fields) or 'none'}")
    labels = _plain_labels(vectors.fields[name])
    keys = {label: label_key(label) for label in dict.fromkeys(labels) if label is not None}
    spellings = {key: label for label, key in reversed(keys.items())}
    require(len(spellings) <= MAX_CLASSES, f"{path}: {name} has over {MAX_CLASSES:,} values; name a field of classes")
    ordered = sorted(spellings, key=lambda key: key if isinstance(spellings[key], str) else spellings[key])
    positions = {key: position for position, key in enumerate(ordered)}
    found = [-1 if label is None else positions[keys[label]] for label in labels]
    return tuple(spellings[key] for key in ordered), np.array(found, int)


def _plain_labels(values: Sequence[Any]) -> list[Label | None]:
    def plain(value: Any) -> Label | None:
        if isinstance(value, float):
            return None if not np.isfinite(value) else int(value) if value.is_integer() else value
        return value if value is None or isinstance(value, int) else str(value).strip() or None

    return [plain(value) for value in (values.tolist() if isinstance(values, np.ndarray) else values)]


def _simple_parts(shapes: Array) -> tuple[Array, Array]:
    """Valid single polygons, lines and points, and the position of the shape that each came from."""
    parts, owners = shapely.make_valid(shapes, method="structure"), np.arange(len(shapes))
    while (shapely.get_type_id(parts) >= shapely.GeometryType.MULTIPOINT).any():
        parts, index = shapely.get_parts(parts, return_index=True)
        owners = owners[index]
    kept = ~shapely.is_empty(parts)
    return parts[kept], owners[kept]


def _covers_a_centre(parts: Array) -> Array:
    covers = np.zeros(len(parts), bool)
    for position in np.flatnonzero(shapely.get_dimensions(parts) == 2):
        west, north, east, south = parts[position].bounds
        if (east - west + 1) * (south - north + 1) > MOST_CENTRES:
            covers[position] = True
            continue
        inner = np.floor(shapely.get_coordinates(parts[position].point_on_surface())[0]) + 0.5
        columns, rows = np.arange(np.floor(west), east) + 0.5, np.arange(np.floor(north), south)[:, None] + 0.5
        covers[position] = (
            shapely.contains_xy(parts[position], *inner) or shapely.contains_xy(parts[position], columns, rows).any()
        )
    return covers


def _area_beyond(polygons: Array, grid: Grid) -> Array:
    """In pixels; at least one for a polygon that misses the grid altogether."""
    west, north, east, south = shapely.bounds(polygons).T
    crossing = (west < 0) | (north < 0) | (east > grid.width) | (south > grid.height)
    within = shapely.area(shapely.intersection(polygons[crossing], shapely.box(0, 0, grid.width, grid.height)))
    beyond = np.zeros(len(polygons))
    beyond[crossing] = np.maximum(np.round(shapely.area(polygons[crossing]) - within), within == 0)
    return beyond


def _spots(parts: Array, groups: Array, grid: Grid) -> tuple[Array, Array]:
    """The pixels under points, lines and tiny polygons, and for each part how many lie beyond the grid."""
    lines = shapely.get_dimensions(parts) == 1
    traced = shapely.point_on_surface(parts)
    within = shapely.intersection(parts[lines], shapely.box(0, 0, grid.width, grid.height))
    traced[lines] = shapely.segmentize(within, 0.5)
    coordinates, owners = shapely.get_coordinates(traced, return_index=True)
    columns, rows = np.floor(coordinates.T).astype(np.int64)
    inside = grid.whole.holds(rows, columns)
    beyond = np.bincount(owners[~inside], minlength=len(parts)).astype(float)
    beyond[lines] = np.ceil(shapely.length(parts[lines]) - shapely.length(within) - 1e-6)
    spots = np.array([rows, columns, groups[owners]])[:, inside]
    return spots[:, np.argsort(spots[0], kind="stable")], beyond
