"""The shapes in a table or frame: GeoParquet's geometry, Earth Engine's GeoJSON, two coordinates, or WKT."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import shapely

from limen.core.arrow import is_number
from limen.core.records import Array, require
from limen.data.scenes.labels.base import field_key
from limen.data.scenes.projections import LONGITUDE_LATITUDE
from limen.data.tables.formats.parquet_writer import common_metadata
from limen.data.tables.table import Table
from limen.errors import InputError, listing

COORDINATE_NAMES = (
    (("x", "easting", "east", "xcoord", "pointx"), ("y", "northing", "north", "ycoord", "pointy"), None),
    (("lon", "long", "lng", "longitude"), ("lat", "latitude"), LONGITUDE_LATITUDE),
    (("decimallongitude",), ("decimallatitude",), LONGITUDE_LATITUDE),  # Darwin Core's
)
GEOMETRY_NAMES = ("wkt", "geometry", "geom", "wktgeom")


class Located(NamedTuple):
    """A shape or None for each row, and the columns that it was read from."""

    shapes: Array
    crs: str | None
    columns: tuple[str, ...]


class Fields(Mapping[str, Sequence[Any]]):
    """Each column is read when it is asked for, since a download may have hundreds."""

    def __init__(self, table: Table, without: Sequence[str]) -> None:
        self._table, self._names = table, [name for name in table.names if name not in without]

    def __getitem__(self, name: str) -> Sequence[Any]:
        if name not in self._names:
            raise KeyError(name)
        if all(is_number(part.schema[part.position(name)].type) for part in self._table.parts):
            return [value for column in _arrays(self._table, name) for value in column.to_pylist()]
        return self._table.texts(name)

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


def locate_rows(table: Table, where: str, has_crs: bool) -> Located:
    """`has_crs` says that the user stated one."""
    by_key = {field_key(name): name for name in table.names}
    if located := _stored_geometry(table, where) or _earth_engine(table, where):
        return located
    pairs = [
        (by_key[x], by_key[y], crs) for xs, ys, crs in COORDINATE_NAMES for x in xs for y in ys if {x, y} <= set(by_key)
    ]
    if pairs:
        # Longitude and latitude say what they are. A stated CRS is more likely meant for the other pair.
        x, y, crs = pairs[0 if has_crs else -1]
        coordinates = np.column_stack([table.numbers(x), table.numbers(y)])
        shapes: Array = shapely.points(np.nan_to_num(coordinates))
        shapes[np.isnan(coordinates).any(axis=1)] = None
        return Located(shapes, crs, (x, y))
    require(
        not table.has(".geo") or any(key in by_key for key in GEOMETRY_NAMES),
        f"{where} has no shapes in .geo; export it from Earth Engine again, sampling with geometries: true",
    )
    for column in (by_key[key] for key in GEOMETRY_NAMES if key in by_key):
        if _is_binary(table, column):
            return Located(_from_wkb(table, column, where), None, (column,))
        return Located(_parsed(table.texts(column), "WKT", f"{where}, column {column}"), None, (column,))
    raise InputError(
        f"{where} has no coordinates among its columns {listing(table.names)}; "
        "name them x and y, longitude and latitude, or wkt"
    )


def _arrays(table: Table, name: str) -> Iterator[pa.Array]:
    return (cells.columns[name] for cells in table.cells([name]))


def _is_binary(table: Table, name: str) -> bool:
    return table.parts[0].schema[table.parts[0].position(name)].type in (pa.binary(), pa.large_binary())


def _stored_geometry(table: Table, where: str) -> Located | None:
    """In GeoParquet a CRS that is left out is longitude and latitude, and one that is null is unknown."""
    described = common_metadata(table).get(b"geo")
    try:
        geo = json.loads(described) if described else _of_parquet_types(table)
        if geo is None:
            return None
        name = geo["primary_column"]
        encoding, crs = geo["columns"][name]["encoding"], geo["columns"][name].get("crs", LONGITUDE_LATITUDE)
        if encoding == "WKB":
            shapes = _from_wkb(table, name, where)
        else:
            kind = shapely.GeometryType[encoding.upper()]
            shapes = np.concatenate([_from_geoarrow(column, kind) for column in _arrays(table, name)])
    except (json.JSONDecodeError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{where} does not describe its geometry as GeoParquet does; save it again") from error
    return Located(shapes, json.dumps(crs) if isinstance(crs, dict) else crs, tuple(geo["columns"]))


def _of_parquet_types(table: Table) -> dict[str, Any] | None:
    """The same description, of a file that has only Parquet's own types for geometry."""
    if not any(_is_binary(table, name) for name in table.names) or table.frame is not None:
        return None
    found = []
    for file in table.files:
        metadata = pq.read_metadata(file)
        types = ((column.path, json.loads(column.logical_type.to_json())) for column in metadata.schema)
        for name, kind in [pair for pair in types if pair[1]["Type"] in ("Geometry", "Geography")][:1]:
            crs = kind.get("crs") or LONGITUDE_LATITUDE
            if isinstance(crs, str) and crs.startswith("projjson:"):  # the key under which the file holds it
                crs = metadata.metadata[crs.removeprefix("projjson:").encode()].decode()
            found.append((name, re.sub("^srid:", "EPSG:", crs) if isinstance(crs, str) else crs))
    require(all(each == found[0] for each in found), f"the files of {table.name} differ in their CRS; convert them")
    if not found:
        return None
    return {"primary_column": found[0][0], "columns": {found[0][0]: {"encoding": "WKB", "crs": found[0][1]}}}


def _from_wkb(table: Table, name: str, where: str) -> Array:
    values = np.concatenate([column.to_numpy(zero_copy_only=False) for column in _arrays(table, name)])
    return _parsed(values, "WKB", f"{where}, column {name}")


def _from_geoarrow(column: pa.Array, kind: shapely.GeometryType) -> Array:
    """Nested lists that end in records of x and y."""
    offsets, values = [], column
    while not pa.types.is_struct(values.type):
        offsets.append(np.r_[0, np.cumsum(values.value_lengths().fill_null(0))].astype(np.int64))
        values = values.flatten()
    coordinates = np.column_stack([values.field(axis).to_numpy(zero_copy_only=False) for axis in "xy"])
    shapes = shapely.from_ragged_array(kind, coordinates, tuple(offsets[::-1]) or None)
    shapes[column.is_null().to_numpy(zero_copy_only=False)] = None
    return shapes


def _earth_engine(table: Table, where: str) -> Located | None:
    """GeoJSON, in degrees unless it names a CRS. A feature without a shape has an empty MultiPoint."""
    if not table.has(".geo"):
        return None
    texts = [text.replace('"LinearRing"', '"LineString"') for text in table.texts(".geo")]
    shapes = _parsed(texts, "GeoJSON", f"{where}, column .geo")
    placed = np.flatnonzero(shapely.get_num_coordinates(shapes))
    named = (re.search(r'"crs"\s*:.*?"name"\s*:\s*"([^"]+)"', texts[row]) for row in placed)
    systems = {match[1] if match else LONGITUDE_LATITUDE for match in named}
    require(len(systems) < 2, f"{where} has shapes in {listing(sorted(systems))}; export them in one CRS")
    return Located(shapes, systems.pop(), (".geo",)) if systems else None


def _parsed(values: Any, language: str, where: str) -> Array:
    values = np.array([value or None for value in values], object)
    read = {"WKT": shapely.from_wkt, "WKB": shapely.from_wkb, "GeoJSON": shapely.from_geojson}[language]
    shapes = read(values, on_invalid="ignore")
    for row in np.flatnonzero(shapely.is_missing(shapes) & values.astype(bool))[:1]:
        raise InputError(f"{where}, record {row + 1}: {values[row][:40]!r} is not a shape in {language}")
    return shapely.force_2d(shapes)
