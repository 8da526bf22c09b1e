"""Rasters that are placed by control points, RPCs or arrays of longitude and latitude."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
import rasterio
from rasterio import Affine
from rasterio.control import GroundControlPoint
from rasterio.crs import CRS
from rasterio.errors import RasterioError

from limen.core.records import Array
from limen.data.scenes.grid import Control, Grid

WARP_FIRST = (
    "the scene is placed only by control points, RPCs or arrays of coordinates; "
    "bring it to a regular grid first, for example with gdalwarp"
)
MOST_RESIDUAL = 0.25  # of a pixel: control points that a regular grid meets so closely are that grid
LATTICE = 21  # points along each side that stand for arrays of coordinates


def grid_of(dataset: Any) -> Grid:
    """GDAL gives the identity where there is no geotransform, and a CRS means nothing without one."""
    if not dataset.transform.is_identity:
        crs = dataset.crs or (CRS.from_epsg(4326) if _has_plain_degrees(dataset) else None)
        return Grid(dataset.height, dataset.width, dataset.transform, crs.to_wkt() if crs else None)
    grid, (gcps, crs) = Grid(dataset.height, dataset.width, dataset.transform, None), dataset.gcps
    if gcps:
        points = tuple((point.row, point.col, point.x, point.y, point.z or 0) for point in gcps)
        return _regular(grid, Control(points, crs.to_wkt() if crs else None))
    if rpcs := dataset.tags(ns="RPC"):
        return grid._replace(control=Control(rpcs=tuple(rpcs.items())))
    arrays = dataset.tags(ns="GEOLOCATION")
    return grid._replace(control=_geolocation(arrays)) if arrays else grid


def _has_plain_degrees(dataset: Any) -> bool:
    """By the CF conventions, axes with these units are longitude and latitude, and need no CRS."""
    if dataset.driver != "netCDF" or dataset.tags(ns="GEOLOCATION"):
        return False
    units = [value for key, value in dataset.tags().items() if key.endswith("#units")]
    return any(re.fullmatch(r"degrees?_?(east|E)", unit) for unit in units)


def lattice_control(shape: tuple[int, ...], locate: Callable[[Array, Array], Any], crs: str = "EPSG:4326") -> Control:
    """`locate` takes rows and columns of arrays of coordinates, and gives the pixels' rows, columns, x and y."""
    rows, columns = np.meshgrid(*(np.unique(np.linspace(0, size - 1, LATTICE).astype(int)) for size in shape))
    points = np.column_stack([*locate(rows.ravel(), columns.ravel()), np.zeros(rows.size)])
    return Control(
        tuple(map(tuple, points[np.isfinite(points).all(axis=1)].tolist())), CRS.from_user_input(crs).to_wkt()
    )


def placing(grid: Grid) -> dict[str, Any]:
    """The arguments with which rasterio writes a raster in the same place."""
    if grid.control is None:
        return {"crs": grid.crs, "transform": grid.transform} if grid.is_placed else {}
    points, crs, rpcs = grid.control
    gcps = [GroundControlPoint(*point) for point in points]
    return {"rpcs": dict(rpcs)} if rpcs else {"gcps": gcps, "crs": crs or CRS()}


def _regular(grid: Grid, control: Control) -> Grid:
    points = np.array(control.points)
    pixels = np.column_stack([points[:, 1], points[:, 0], np.ones(len(points))])
    if np.isfinite(points).all() and np.linalg.matrix_rank(pixels) == 3:
        transform = Affine(*np.linalg.lstsq(pixels, points[:, 2:4], rcond=None)[0].T.ravel())
        fitted = grid._replace(transform=transform, crs=control.crs)
        if transform.determinant and np.abs(fitted.places(*points.T[2:4]) - points.T[:2]).max() < MOST_RESIDUAL:
            return fitted
    return grid._replace(control=control)


def _geolocation(tags: dict[str, str]) -> Control:
    def read(axis: str) -> Array:
        with rasterio.open(tags[f"{axis}_DATASET"]) as source:
            return source.read(int(tags.get(f"{axis}_BAND", 1)), masked=True).astype(float).filled(np.nan)

    def pixel(axis: str, index: Array) -> Array:
        centre = 0.5 * (tags.get("GEOREFERENCING_CONVENTION") != "TOP_LEFT_CORNER")
        return float(tags.get(f"{axis}_OFFSET", 0)) + (index + centre) * float(tags.get(f"{axis}_STEP", 1))

    try:
        x, y = read("X"), read("Y")
    except (KeyError, RasterioError):  # the arrays were left behind when the file was copied
        return Control()
    if len(x) == len(y) == 1:
        x, y = np.broadcast_arrays(x, y.T)
    return lattice_control(
        x.shape, lambda r, c: (pixel("LINE", r), pixel("PIXEL", c), x[r, c], y[r, c]), tags.get("SRS") or "EPSG:4326"
    )
