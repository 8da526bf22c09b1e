"""Where shapes fall on a grid, also when their CRS is missing."""

import numpy as np
import shapely

from limen.data.scenes.grid import Grid
from limen.data.scenes.projections import LONGITUDE_LATITUDE, parse_crs, transformer
from limen.errors import InputError
from limen.maths.records import Array

FAR = 1e9  # pixels: where points go that the scene's projection cannot reach


def to_pixels(shapes: Array, stated: str | None, given: str | None, grid: Grid, name: str) -> tuple[Array, list[str]]:
    """The shapes with the column as x and the row as y, and a note if their CRS had to be inferred.

    `stated` is the file's CRS, and `given` the user's, which wins. Shapes that all miss the grid are refused.
    """
    x, y = shapely.get_coordinates(shapes).T
    in_degrees = bool(((np.abs(x) <= 360) & (np.abs(y) <= 90)).mean() > 0.5)
    # GeoJSON always claims to be in degrees, and GeoPackage has stand-ins for a missing CRS.
    if stated and (
        (parse_crs(stated).is_geographic and not in_degrees) or "undefined" in parse_crs(stated).name.lower()
    ):
        stated = None
    readings: list[tuple[str | None, int, str]] = [(given or stated, 1, "")]
    if grid.crs is None:  # QGIS hangs a plain picture below y = 0
        readings = [(None, sign, "") for sign in ((1,) if grid.is_placed else (1, -1))]
    elif not (given or stated):
        readings = [(None, 1, "the scene's CRS")] + [(LONGITUDE_LATITUDE, 1, "longitude and latitude")] * in_degrees
    for crs, sign, assumed in readings:
        if (placed := _place(shapes, x, sign * y, crs, grid)) is not None:
            return placed, [f"{name} states no usable CRS; its coordinates were read as {assumed}."] * bool(assumed)
    if any(_place(shapes, y, x, crs, grid) is not None for crs in (readings[0][0], LONGITUDE_LATITUDE) if grid.crs):
        raise InputError(f"nothing in {name} lies in the scene, but it would with x and y exchanged; swap them")
    west, south, east, north = _extent(*grid.coordinates(*np.meshgrid([0, grid.height], [0, grid.width])))
    raise InputError(
        f"nothing in {name} lies in the scene: its first point is ({x[0]:.8g}, {y[0]:.8g}) "
        f"in {_crs_name(given or stated)}, and the scene spans ({west:.8g}, {south:.8g}) to ({east:.8g}, {north:.8g}) "
        f"in {_crs_name(grid.crs)}; if the first CRS is wrong, give --examples-crs"
    )


def _place(shapes: Array, x: Array, y: Array, crs: str | None, grid: Grid) -> Array | None:
    """The shapes in pixels, with these coordinates for theirs; None if they all miss the grid."""
    if crs is not None and grid.crs is not None:
        x, y = transformer(crs, grid.crs).transform(x, y)
    rows, columns = grid.places(_in_scene_longitudes(x, grid), y)
    pixels = np.nan_to_num(np.column_stack([columns, rows]), nan=FAR).clip(-FAR, FAR)
    # Rounding keeps an edge that runs through pixel centres on the same side of them in every piece.
    placed = shapely.set_coordinates(shapes.copy(), np.round(pixels * 2**30) / 2**30)
    west, north, east, south = shapely.bounds(placed).T
    return placed if ((east >= 0) & (south >= 0) & (west < grid.width) & (north < grid.height)).any() else None


def _in_scene_longitudes(x: Array, grid: Grid) -> Array:
    """A scene in degrees may run past 180, or from 0 to 360."""
    west, _, east, _ = _extent(*grid.coordinates(*np.meshgrid([0, grid.height], [0, grid.width])))
    if grid.crs is None or -180.001 <= west <= east <= 180.001 or not parse_crs(grid.crs).is_geographic:
        return x
    return x - 360 * np.round((x - (west + east) / 2) / 360)


def _extent(x: Array, y: Array) -> tuple[float, float, float, float]:
    return x.min(), y.min(), x.max(), y.max()


def _crs_name(crs: str | None) -> str:
    return "no stated CRS" if crs is None else str(parse_crs(crs).name)
