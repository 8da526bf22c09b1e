"""Random points in each class of a map, and the file in which someone labels them."""

import warnings
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from limen.data.pairs import STRATUM, STRATUM_SIZE, TRUTH, Classes
from limen.data.scenes.area import ground_area
from limen.data.scenes.grid import Grid, within_a_turn
from limen.data.scenes.maps import NODATA, ClassMap
from limen.data.scenes.projections import LONGITUDE_LATITUDE, transformer
from limen.data.scenes.writing import write_failure
from limen.maths.records import Array, require
from limen.maths.sample_design import StratifiedDraw

_DRIVERS = {".gpkg": "GPKG", ".geojson": "GeoJSON", ".shp": "ESRI Shapefile", ".csv": "CSV"}
_EVEN = 1e-3  # pixels whose areas differ by less are drawn alike


class Points(NamedTuple):
    """Pixels, and the position of each one's class."""

    rows: Array
    columns: Array
    strata: Array


def map_classes(class_map: ClassMap) -> Classes:
    pixels, hectares = class_map.totals()
    codes = np.flatnonzero(pixels[:NODATA]).tolist()
    require(bool(codes), f"every pixel of {class_map.raster.name} is nodata")
    names = tuple(class_map.classes.get(code, str(code)) for code in codes)
    areas = None if hectares is None else hectares[codes]
    return Classes(names, pixels[codes], areas, tuple(codes), class_map.classes or None)


def draw_points(class_map: ClassMap, classes: Classes, counts: Array, seed: int) -> Points:
    """So many different pixels of each class, every hectare of it being as likely as any other."""
    by_code = np.zeros(256, np.int64)
    by_code[np.array(classes.codes)] = counts
    draw, area = StratifiedDraw(by_code, seed), ground_area(class_map.grid)
    if area is not None and np.ptp(area.hectares) < _EVEN * area.hectares.max():
        area = None
    for piece in class_map.tiling:
        draw.add(class_map.read(piece).ravel(), None if area is None else area.of_pixels(piece).ravel())
    numbers, codes = draw.drawn()
    tops, lefts, heights, widths = np.array(list(class_map.tiling)).T
    starts = np.cumsum(heights * widths) - heights * widths
    pieces = np.searchsorted(starts, numbers, "right") - 1
    rows, columns = np.divmod(numbers - starts[pieces], widths[pieces])
    return Points(tops[pieces] + rows, lefts[pieces] + columns, np.searchsorted(np.array(classes.codes), codes))


def check_points_name(path: Path) -> None:
    require(
        path.suffix.lower() in (*_DRIVERS, ".xlsx"),
        f"cannot write points as {path.name}; end the name in .gpkg, .geojson, .shp, .csv or .xlsx",
    )


def write_points(path: Path, points: Points, classes: Classes, grid: Grid) -> None:
    """Pixel centres, with an empty field for the truth. A spreadsheet gets longitude and latitude where it can."""
    x, y = grid.coordinates(points.rows + 0.5, points.columns + 0.5)
    y = y if grid.is_placed else -y  # QGIS hangs a plain picture below y = 0
    fields = {
        "point": np.arange(1, len(x) + 1, dtype=np.int32),
        TRUTH: np.full(len(x), None, object),
        STRATUM: points.strata.astype(np.int32) + 1,
        STRATUM_SIZE: classes.sizes[points.strata],
    }
    suffix = path.suffix.lower()
    if suffix not in (".csv", ".xlsx"):
        return _write_layer(path, fields, np.column_stack([x, y]), grid.crs)
    if grid.crs is None or classes.hectares is None:
        fields |= {"x": x, "y": y}
    else:
        degrees = np.round(transformer(grid.crs, LONGITUDE_LATITUDE).transform(x, y), 8)
        fields |= {"longitude": np.round(within_a_turn(degrees[0], -180), 8), "latitude": degrees[1]}
    return _write_workbook(path, fields) if suffix == ".xlsx" else _write_layer(path, fields, None, None)


def _write_layer(path: Path, fields: dict[str, Any], coordinates: Array | None, crs: str | None) -> None:
    import pyogrio
    import shapely
    from pyogrio.errors import DataLayerError, DataSourceError

    driver = _DRIVERS[path.suffix.lower()]
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of a missing CRS, which is the map's
            pyogrio.raw.write(
                path,
                None if coordinates is None else shapely.to_wkb(shapely.points(coordinates)),
                list(fields.values()),
                list(fields),
                driver=driver,
                geometry_type=None if coordinates is None else "Point",
                crs=crs,
                # GeoJSON has no way to name most CRSs, so it gets the degrees that its standard asks for.
                layer_options={"RFC7946": "YES", "COORDINATE_PRECISION": 8} if driver == "GeoJSON" and crs else None,
            )
    except (DataSourceError, DataLayerError) as error:
        raise write_failure(path, error) from error


def _write_workbook(path: Path, fields: dict[str, Any]) -> None:
    import io

    import xlsxwriter

    packed = io.BytesIO()
    with xlsxwriter.Workbook(packed, {"in_memory": True}) as book:
        sheet = book.add_worksheet()
        sheet.freeze_panes(1, 0)
        sheet.set_column(0, len(fields) - 1, 14)
        for column, (name, values) in enumerate(fields.items()):
            sheet.write_column(0, column, [name, *values.tolist()])
    path.write_bytes(packed.getbuffer())
