"""An xarray object as rasters."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
from rasterio import Affine
from rasterio.crs import CRS

from limen.core.records import Array, require
from limen.data.scenes.grid import Control, Grid, Piece
from limen.data.scenes.read.control_points import lattice_control
from limen.data.scenes.read.rasters import Band
from limen.errors import InputError

AXIS_NAMES = (("y", "x"), ("lat", "lon"), ("latitude", "longitude"))


class RasterArray:
    """A `Raster` over a DataArray with two spatial dimensions and at most one more. A lazy array stays lazy."""

    def __init__(self, array: Any, outer_attributes: dict[str, Any]) -> None:
        self.name = "the array" if array.name is None else f"the array {array.name}"
        self.files: tuple[str, ...] = ()
        require(array.dtype.kind in "buif", f"{self.name} holds {array.dtype}; give real numbers")
        y, x = next((names for names in AXIS_NAMES if set(names) <= set(array.dims)), (None, None))
        require(y is not None, f"{self.name} has the dimensions {array.dims}; name the spatial ones y and x")
        array = array.squeeze([name for name in array.dims if name not in (y, x) and array.sizes[name] == 1])
        require(
            array.ndim <= 3, f"{self.name} has the dimensions {array.dims}; select or stack until one is not spatial"
        )
        attributes = outer_attributes | array.attrs | _grid_mapping(array)
        self.grid = Grid(array.sizes[y], array.sizes[x], _transform(array, y, x, attributes), _crs(attributes, y))
        if (control := _control(array, self.grid, (y, x), attributes)) or self.grid.transform.is_identity:
            self.grid = self.grid._replace(transform=Affine.identity(), crs=None, control=control)
        names = _band_names(array, (y, x))
        self._array = array.transpose(..., y, x) if array.ndim == 3 else array.transpose(y, x).expand_dims("_band")
        chunks = self._array.chunks
        self.block = (chunks[1][0], chunks[2][0]) if chunks else (1, self.grid.width)
        nodata = attributes.get("_FillValue", attributes.get("nodata"))
        scale, offset = float(array.attrs.get("scale_factor", 1)), float(array.attrs.get("add_offset", 0))
        dtype = {"bool": "uint8", "float16": "float32"}.get(array.dtype.name, array.dtype.name)
        self.bands = tuple(
            Band(dtype, name, None if nodata is None else float(nodata), scale, offset) for name in names
        )

    def read(self, bands: Sequence[int], piece: Piece, out: Array | None = None) -> Array:
        part = self._array.variable[(list(bands), *piece.within(self.grid.whole))]
        out = np.empty(part.shape, self.bands[0].dtype) if out is None else out
        out[:] = part.compute(scheduler="synchronous").values  # this already runs on a worker
        return out

    def read_mask(self, bands: Sequence[int], piece: Piece) -> Array:
        return np.ones(piece.shape, bool)


def array_rasters(data: Any) -> list[RasterArray]:
    """One raster for a DataArray, or one for each variable of a Dataset that has pixels."""
    if not hasattr(data, "data_vars"):
        return [RasterArray(data, {})]
    data = data.set_coords([name for name, array in data.data_vars.items() if array.ndim == 0])
    rasters = [RasterArray(array, data.attrs) for array in data.data_vars.values() if array.ndim >= 2]
    require(bool(rasters), "the dataset has no variable with two spatial dimensions")
    return rasters


def _control(array: Any, grid: Grid, spatial: tuple[Any, Any], attributes: dict[str, Any]) -> Control | None:
    """The control points that rioxarray keeps as GeoJSON, or a swath's longitudes and latitudes."""
    if gcps := attributes.get("gcps"):
        points: list[Any] = [
            (*grid.places(point["properties"]["col"], point["properties"]["row"]), *point["geometry"]["coordinates"])
            for point in (json.loads(gcps) if isinstance(gcps, str) else gcps)["features"]
        ]
        return Control(tuple(points), grid.crs)
    for names in AXIS_NAMES[1:] if grid.crs is None else ():
        if all(name in array.coords and set(array[name].dims) == set(spatial) for name in names):
            y, x = (array[name].transpose(*spatial).values for name in names)
            return lattice_control(x.shape, lambda r, c: (r + 0.5, c + 0.5, x[r, c], y[r, c]))  # noqa: B023
    return None


def _grid_mapping(array: Any) -> dict[str, Any]:
    """The attributes of the coordinate in which the CF conventions keep the CRS."""
    return next((dict(c.attrs) for c in array.coords.values() if {"crs_wkt", "GeoTransform"} & set(c.attrs)), {})


def _crs(attributes: dict[str, Any], y: Any) -> str | None:
    stated = attributes.get("crs_wkt") or attributes.get("crs") or ("EPSG:4326" if y != "y" else None)
    try:
        return None if stated is None else str(CRS.from_user_input(stated).to_wkt())
    except ValueError as error:
        raise InputError(f"the array's CRS {stated!r} is unknown; give one such as EPSG:32633") from error


def _transform(array: Any, y: Any, x: Any, attributes: dict[str, Any]) -> Affine:
    """Coordinates come first: a stored transform is stale once the array has been sliced."""
    if not all(name in array.coords and array.sizes[name] > 1 for name in (y, x)):
        stored = attributes.get("GeoTransform")
        return Affine.from_gdal(*map(float, stored.split())) if stored else Affine.identity()
    (top, down), (left, across) = (_edge_and_step(array[name].values.astype(float), name) for name in (y, x))
    return Affine(across, 0, left, 0, down, top)


def _edge_and_step(centres: Array, name: str) -> tuple[float, float]:
    step = (centres[-1] - centres[0]) / (len(centres) - 1)
    drift = np.abs(centres - centres[0] - step * np.arange(len(centres))).max()
    require(
        drift < abs(step) / 4, f"the array's {name} coordinates are not evenly spaced; resample it to a regular grid"
    )
    return centres[0] - step / 2, step


def _band_names(array: Any, spatial: tuple[Any, Any]) -> list[str]:
    if array.ndim == 2:
        return ["" if array.name is None else str(array.name)]
    (dimension,) = set(array.dims) - set(spatial)
    labels, described = array[dimension].values, array.attrs.get("long_name")
    if labels.dtype.kind not in "iu":
        return [str(label) for label in labels]
    # rioxarray keeps band descriptions in an attribute, which does not follow a selection; the band numbers do.
    if isinstance(described, tuple | list) and labels.min() >= 1 and labels.max() <= len(described):
        return [str(described[label - 1] or "") for label in labels]
    return [""] * len(labels)
