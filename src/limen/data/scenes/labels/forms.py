"""Points for someone to label, as a file for a GIS or a spreadsheet."""

import io
import sqlite3
import warnings
from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from limen.core.phrases import listed
from limen.core.records import Array, require
from limen.data.scenes.grid import Grid, within_a_turn
from limen.data.scenes.maps.geotiff import write_failure
from limen.data.scenes.projections import LONGITUDE_LATITUDE, transformer

_SEGMENTS = 100  # of a polygon's outline
_DRIVERS = {".gpkg": "GPKG", ".geojson": "GeoJSON", ".shp": "ESRI Shapefile", ".csv": "CSV"}
# The tables of the GeoPackage standard's extension "Schema", which a GIS shows as a list to choose from.
_SCHEMA = """
CREATE TABLE IF NOT EXISTS gpkg_extensions (
    table_name TEXT, column_name TEXT, extension_name TEXT NOT NULL, definition TEXT NOT NULL, scope TEXT NOT NULL,
    CONSTRAINT ge_tce UNIQUE (table_name, column_name, extension_name));
CREATE TABLE gpkg_data_columns (
    table_name TEXT NOT NULL, column_name TEXT NOT NULL, name TEXT, title TEXT, description TEXT, mime_type TEXT,
    constraint_name TEXT, CONSTRAINT pk_gdc PRIMARY KEY (table_name, column_name),
    CONSTRAINT gdc_tn UNIQUE (table_name, name));
CREATE TABLE gpkg_data_column_constraints (
    constraint_name TEXT NOT NULL, constraint_type TEXT NOT NULL, value TEXT, min NUMERIC, min_is_inclusive BOOLEAN,
    max NUMERIC, max_is_inclusive BOOLEAN, description TEXT,
    CONSTRAINT gdcc_ntv UNIQUE (constraint_name, constraint_type, value));
INSERT INTO gpkg_extensions
    SELECT column1, NULL, 'gpkg_schema', 'http://www.geopackage.org/spec/#extension_schema', 'read-write'
    FROM (VALUES ('gpkg_data_columns'), ('gpkg_data_column_constraints'));
"""


def check_form_name(path: Path, suffixes: Sequence[str] = (*_DRIVERS, ".xlsx")) -> None:
    endings = listed(suffixes).replace(" and ", " or ")
    require(path.suffix.lower() in suffixes, f"cannot write points as {path.name}; end the name in {endings}")


def points_at(grid: Grid, rows: Array, columns: Array) -> tuple[Array, Array]:
    """The x and y of pixels' centres. QGIS hangs a plain picture below y = 0."""
    x, y = grid.coordinates(rows + 0.5, columns + 0.5)
    return x, y if grid.is_placed else -y


def write_form(
    path: Path,
    fields: Mapping[str, Array],
    shapes: Array,
    crs: str | None,
    is_on_ground: bool,
    choices: Mapping[str, Sequence[str]],
) -> None:
    """A spreadsheet gets longitude and latitude where it can. A field with `choices` gets a list to choose from."""
    suffix, are_points = path.suffix.lower(), bool((shapely.get_type_id(shapes) == 0).all())
    if suffix == ".geojson" and crs and not are_points:  # a straight edge is not straight in degrees
        shapes = shapely.segmentize(shapes, np.maximum(shapely.length(shapes) / _SEGMENTS, 1e-300))
    if suffix not in (".csv", ".xlsx"):
        _write_layer(path, fields, shapes, "Point" if are_points else "Unknown", crs)
        return _offer(path, choices) if suffix == ".gpkg" and choices else None
    require(are_points, f"{path.name} cannot hold polygons; end the name in .gpkg")
    x, y = shapely.get_coordinates(shapes).T
    if crs is None or not is_on_ground:
        fields = {**fields, "x": x, "y": y}
    else:
        degrees = np.round(transformer(crs, LONGITUDE_LATITUDE).transform(x, y), 8)
        fields = {**fields, "longitude": np.round(within_a_turn(degrees[0], -180), 8), "latitude": degrees[1]}
    if suffix == ".xlsx":
        return _write_workbook(path, fields, choices)
    return _write_layer(path, fields, None, None, None)


def _write_layer(
    path: Path, fields: Mapping[str, Any], shapes: Array | None, kind: str | None, crs: str | None
) -> None:
    import pyogrio
    from pyogrio.errors import DataLayerError, DataSourceError

    driver = _DRIVERS[path.suffix.lower()]
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of a missing CRS, which is the map's
            pyogrio.raw.write(
                path,
                None if shapes is None else shapely.to_wkb(shapes),
                list(fields.values()),
                list(fields),
                driver=driver,
                geometry_type=kind,
                crs=crs,
                # GeoJSON has no way to name most CRSs, so it gets the degrees that its standard asks for.
                layer_options={"RFC7946": "YES", "COORDINATE_PRECISION": 12} if driver == "GeoJSON" and crs else None,
            )
    except (DataSourceError, DataLayerError) as error:
        raise write_failure(path, error) from error


def _offer(path: Path, choices: Mapping[str, Sequence[str]]) -> None:
    with closing(sqlite3.connect(path)) as database, database:
        database.executescript(_SCHEMA)
        for field, values in choices.items():
            database.execute(
                "INSERT INTO gpkg_data_columns (table_name, column_name, constraint_name) "
                "SELECT table_name, ?, ? FROM gpkg_geometry_columns",
                (field, field),
            )
            database.executemany(
                "INSERT INTO gpkg_data_column_constraints (constraint_name, constraint_type, value, description) "
                "VALUES (?, 'enum', ?, ?)",
                [(field, value, value) for value in values],
            )


def _write_workbook(path: Path, fields: Mapping[str, Any], choices: Mapping[str, Sequence[str]]) -> None:
    import xlsxwriter

    from limen.data.tables.formats.workbook_writer import offer_choices

    packed = io.BytesIO()
    with xlsxwriter.Workbook(
        packed, {"in_memory": True, "strings_to_formulas": False, "strings_to_urls": False}
    ) as book:
        sheet = book.add_worksheet()
        sheet.freeze_panes(1, 0)
        sheet.set_column(0, len(fields) - 1, 14)
        for column, (name, values) in enumerate(fields.items()):
            sheet.write_column(0, column, [name, *values.tolist()])
        offer_choices(book, list(fields), choices)
    path.write_bytes(packed.getbuffer())
