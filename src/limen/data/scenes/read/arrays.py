"""An xarray object as rasters."""

import json
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from rasterio import Affine
from rasterio.crs import CRS

from limen.core.records import Array, require
from limen.data.scenes.grid import Control, Grid, Piece, fit_tiling
from limen.data.scenes.read.control_points import lattice_control
from limen.data.scenes.read.dates import days_of
from limen.data.scenes.read.nodata import has_value
from limen.data.scenes.read.rasters import Band
from limen.errors import InputError

AXIS_NAMES = (("y", "x"), ("lat", "lon"), ("latitude", "longitude"))
_FINE_STEP, _FEW_STEPS = 0.01, 2


class RasterArray:
    """A `Raster` over a DataArray with two spatial dimensions and perhaps bands and time. A lazy array stays lazy."""

    def __init__(self, array: Any, outer_attributes: dict[str, Any]) -> None:
        self.name = "the array" if array.name is None else f"the array {array.name}"
        self.files: tuple[str, ...] = ()
        require(array.dtype.kind in "buif", f"{self.name} holds {array.dtype}; give real numbers")
        require(array.size > 0, f"{self.name} is empty; a slice of y must run as its coordinates do, often downwards")
        require(not _is_on_a_cluster(array), f"{self.name} was persisted on a cluster; give it lazy, or computed")
        y, x = next((names for names in AXIS_NAMES if set(names) <= set(array.dims)), (None, None))
        require(y is not None, f"{self.name} has the dimensions {array.dims}; name the spatial ones y and x")
        time = next((name for name in array.dims if _is_time(array[name])), None)
        array = array.squeeze([name for name in array.dims if name not in (y, x) and array.sizes[name] == 1])
        others = sorted((name for name in array.dims if name not in (y, x)), key=lambda name: name != time)
        require(
            len(others) <= 1 + (time in others),
            f"{self.name} has the dimensions {array.dims}; select or stack until only bands and a time with dates are "
            "not spatial",
        )
        attributes = _of_stackstac(array, outer_attributes) | outer_attributes | array.attrs | _grid_mapping(array)
        self.grid = Grid(array.sizes[y], array.sizes[x], _transform(array, y, x, attributes), _crs(attributes, y))
        if (control := _control(array, self.grid, (y, x), attributes)) or self.grid.transform.is_identity:
            self.grid = self.grid._replace(transform=Affine.identity(), crs=None, control=control)
        self._array = array.transpose(*others, y, x) if others else array.transpose(y, x).expand_dims("_band")
        chunks = self._array.chunks
        self.block = (chunks[-2][0], chunks[-1][0]) if chunks else (1, self.grid.width)
        nodata = attributes.get("_FillValue", attributes.get("nodata"))
        dtype = {"bool": "uint8", "float16": "float32"}.get(array.dtype.name, array.dtype.name)
        one = array.isel({time: 0}) if time in others else array
        bands = [
            Band(dtype, name, None if nodata is None else float(nodata), scale, offset)
            for name, scale, offset in zip(_band_names(one, (y, x)), *_scaling(one, (y, x)), strict=True)
        ]
        stamps = [each.values[()] for each in array.coords.values() if each.ndim == 0 and each.dtype.kind == "M"]
        if stamps and not np.isnat(stamps[0]):  # one step, taken from a cube
            bands = [replace(band, date=days_of(stamps[0]), variable=band.description) for band in bands]
        self.bands = tuple(bands) if time not in others else tuple(_on_dates(bands, array[time].values, one.ndim == 2))
        if array.dtype.kind == "f" and abs(bands[0].scale) <= _FINE_STEP and self._is_scaled():
            self.bands = tuple(replace(band, scale=1.0, offset=0.0) for band in self.bands)

    def _is_scaled(self) -> bool:
        """xarray keeps `scale_factor` through the arithmetic that applies it. Stored values are not small fractions."""
        tiling = fit_tiling(self.grid, self.block, 8)
        for number in tiling.spread_order():
            values = self.read([0], tiling[number])
            if (values := values[has_value(values, [self.bands[0].nodata, 0])]).size:
                return bool(np.median(abs(values)) < _FEW_STEPS and (values % 1).any())
        return False

    def read(self, bands: Sequence[int], piece: Piece, out: Array | None = None) -> Array:
        variable, window = self._array.variable, piece.within(self.grid.whole)
        out = np.empty((len(bands), *piece.shape), self.bands[0].dtype) if out is None else out
        dates, within = np.divmod(bands, variable.shape[-3])
        for date in np.unique(dates):
            part = variable[(*[date] * (variable.ndim - 3), within[dates == date], *window)]
            out[dates == date] = part.compute(scheduler="synchronous").values  # this already runs on a worker
        return out

    def read_mask(self, bands: Sequence[int], piece: Piece) -> Array:
        return np.ones(piece.shape, bool)


def array_rasters(data: Any) -> list[RasterArray]:
    """One raster for a DataArray, or one for each variable of a Dataset that has pixels."""
    if not hasattr(data, "data_vars"):
        return [RasterArray(data, {})]
    data = data.set_coords([name for name, array in data.data_vars.items() if array.ndim == 0])
    variables = [array for array in data.data_vars.values() if not _holds_bounds(array)]
    rasters = [RasterArray(array, data.attrs) for array in variables if array.ndim >= 2]
    require(bool(rasters), "the dataset has no variable with two spatial dimensions")
    return rasters


def _is_on_a_cluster(array: Any) -> bool:
    return (
        array.chunks is not None and "distributed" in sys.modules and bool(sys.modules["distributed"].futures_of(array))
    )


def _holds_bounds(array: Any) -> bool:
    """The two ends of each step along one axis, as the CF conventions keep them."""
    return array.ndim == 2 and array.shape[1] == 2 and not any(set(names) == set(array.dims) for names in AXIS_NAMES)


def _is_time(axis: Any) -> bool:
    """Climate models' calendars come as objects."""
    return axis.dtype.kind == "M" or (axis.dtype.kind == "O" and hasattr(axis.values[0], "timetuple"))


def _on_dates(bands: list[Band], times: Array, is_alone: bool) -> Iterator[Band]:
    """Neighbouring granules of one pass may share their time, and are then put a second apart."""
    taken: set[float] = set()
    for time in times:
        date = days_of(time)
        require(not np.isnan(date), "the array's time axis has a step without a date; drop that step")
        while date in taken:
            date += 1 / 86_400
        taken.add(date)
        for number, band in enumerate(bands, 1):
            text = str(time) if is_alone else f"{str(time)[:10]} {band.description or number}"
            yield replace(band, description=text, date=date, variable=band.description)


def _scaling(array: Any, spatial: tuple[Any, Any]) -> Iterator[list[float]]:
    """Where bands differ in scale, rioxarray applies none, and lists them under `scales`."""
    dimension = next((name for name in array.dims if name not in spatial), None)
    count = 1 if dimension is None else array.sizes[dimension]
    for each, common, usual in (("scales", "scale_factor", 1), ("offsets", "add_offset", 0)):
        listed = np.atleast_1d(array.attrs.get(each, array.attrs.get(common, usual))).astype(float)
        numbers = np.atleast_1d(array[dimension or "band"].values) if dimension or "band" in array.coords else None
        if len(listed) > 1 and numbers is not None and np.isin(numbers, np.arange(len(listed)) + 1).all():
            listed = listed[numbers.astype(int) - 1]  # the attribute does not follow a selection; the band numbers do
        require(
            len(listed) in (1, count),
            f"the array lists {len(listed)} {each} for {count} bands; mend or delete its attribute {each!r}",
        )
        yield np.broadcast_to(listed, count).tolist()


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


def _of_stackstac(array: Any, outer_attributes: dict[str, Any]) -> dict[str, Any]:
    """Its cubes have a coordinate `epsg`, which outlasts their attributes, and their pixels' edges a `lattice`.

    By default that is of round numbers, unless rioxarray has placed the cube since.
    """
    if "epsg" not in array.coords or array["epsg"].ndim:
        return {}
    stated, stored = (outer_attributes | array.attrs).get("transform"), _grid_mapping(array).get("GeoTransform")
    usual = Affine.from_gdal(*map(float, stored.split())) if stored else Affine.identity()
    return {"crs": f"EPSG:{array['epsg'].item()}", "lattice": stated if isinstance(stated, Affine) else usual}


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
    transform = Affine(across, 0, left, 0, down, top)
    if (stated := attributes.get("lattice")) is not None:  # coordinates on its lines are corners, not centres
        offsets = np.array([(left - stated.c) / across, (top - stated.f) / down]) + 0.5
        is_same_size = stated.is_identity or np.allclose([stated.a, abs(stated.e)], [across, abs(down)])
        if is_same_size and np.abs(offsets - offsets.round()).max() < 1e-3:
            return Affine.translation(abs(across) / 2, -abs(down) / 2) * transform
    return transform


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
