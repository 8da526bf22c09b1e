"""The map and the points that a result hands back, as a DataArray and a GeoDataFrame."""

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from rasterio.io import MemoryFile

from limen.core.records import Array, Bytes
from limen.data.memory import Published, notebook_library
from limen.data.scenes.grid import Grid
from limen.data.scenes.maps.class_map import NODATA
from limen.data.scenes.maps.colours import Colour, as_hex
from limen.data.scenes.maps.legends import CLASS_TAG, COLOUR_TAG
from limen.data.scenes.read.arrays import AXIS_NAMES

MOST_LOADED = 25_000_000  # pixels; a larger map is lazy
_CHUNK = 2048


@dataclass(frozen=True)
class KeptMap:
    """A GeoTIFF: the output or, without one, its compressed bytes. `scene` is the data, if that is an xarray object."""

    file: Published | bytes
    grid: Grid
    legend: Mapping[int, str]
    colours: Mapping[int, Colour]
    scene: Any = None

    @property
    def is_intact(self) -> bool:
        return isinstance(self.file, bytes) or self.file.is_intact

    @contextmanager
    def opened(self) -> Iterator[str]:
        """A name under which GDAL reads it meanwhile."""
        with _opened(self.file) as name:
            yield name

    def map(self) -> Any:
        xarray, pixels = notebook_library("xarray"), _Pixels(self.file, self.grid[:2])
        if self.grid.height * self.grid.width <= MOST_LOADED:
            codes = pixels[:, :]
        else:
            lazy = notebook_library("dask.array")
            codes = lazy.from_array(pixels, _CHUNK, name=False, fancy=False, meta=np.empty((0, 0), np.uint8))
        tags = {CLASS_TAG.format(code): name for code, name in self.legend.items()}
        tags |= {COLOUR_TAG.format(code): as_hex(colour) for code, colour in self.colours.items()}
        array = xarray.DataArray(codes, _coordinates(self.grid), ("y", "x"), "class", {"_FillValue": NODATA, **tags})
        array.encoding["grid_mapping"] = "spatial_ref"
        return array if self.scene is None else _on_axes_of(self.scene, array)

    def thumbnail(self, longest: int) -> bytes:
        """A PNG, made from the overviews of a large map."""
        height, width = (max(size * longest // max(*self.grid[:2], longest), 1) for size in self.grid[:2])
        with self.opened() as name, rasterio.open(name) as dataset:
            codes = dataset.read(1, out_shape=(height, width))
        is_south_up = self.grid.transform.e > 0 and self.grid.is_placed
        place = rasterio.Affine.scale(2)  # any will do, but rasterio warns without one
        with MemoryFile() as file:
            with file.open("PNG", width, height, 1, dtype="uint8", nodata=NODATA, transform=place) as picture:
                picture.write(codes[::-1] if is_south_up else codes, 1)
                picture.write_colormap(1, {**self.colours, NODATA: (0, 0, 0, 0)})
            return bytes(file.read())


@dataclass(frozen=True)
class _Pixels:
    """What Dask asks of an array."""

    file: Published | bytes
    shape: tuple[int, ...]
    dtype, ndim = np.dtype(np.uint8), 2

    def __getitem__(self, key: tuple[slice | int, ...]) -> Bytes:
        rows, columns = (np.arange(size)[part] for size, part in zip(self.shape, key, strict=True))
        if not rows.size * columns.size:
            return np.empty(rows.shape + columns.shape, np.uint8)
        window = tuple((int(places.min()), int(places.max()) + 1) for places in (rows, columns))
        steps = tuple(slice(None, None, part.step) if isinstance(part, slice) else 0 for part in key)
        with _opened(self.file) as name, rasterio.open(name) as dataset:
            return dataset.read(1, window=window)[steps]


@contextmanager
def _opened(file: Published | bytes) -> Iterator[str]:
    if isinstance(file, Published):
        yield str(file.locate())
    else:
        with MemoryFile(file) as memory:
            yield memory.name


@contextmanager
def scratch_map() -> Iterator[Path]:
    """Where to write a map that has no name."""
    with tempfile.TemporaryDirectory(prefix="limen-") as folder:
        yield Path(folder, "map.tif")


def _coordinates(grid: Grid) -> dict[str, Any]:
    """The centres of pixels, and the CRS as the CF conventions and rioxarray keep it."""
    from limen.data.scenes.projections import parse_crs

    transform, mapping = grid.transform, {} if grid.crs is None else parse_crs(grid.crs).to_cf()
    mapping["GeoTransform"] = " ".join(map(repr, map(float, transform.to_gdal())))
    coordinates: dict[str, Any] = {"spatial_ref": ((), 0, mapping)}
    if grid.is_placed and transform.b == transform.d == 0:
        coordinates["y"] = transform.f + transform.e * (np.arange(grid.height) + 0.5)
        coordinates["x"] = transform.c + transform.a * (np.arange(grid.width) + 0.5)
    return coordinates


def _on_axes_of(scene: Any, array: Any) -> Any:
    """With the scene's own names and coordinates, since xarray aligns only those that agree to the last digit."""
    axes = next((names for names in AXIS_NAMES if set(names) <= set(scene.dims)), ())
    if tuple(scene.sizes[name] for name in axes) != array.shape:
        return array
    array = array.rename(dict(zip(("y", "x"), axes, strict=True)))
    for name in (name for name in axes if name in array.coords and name in scene.coords):
        if (np.diff(array[name][:2]) * np.diff(scene[name][:2].astype(float)) < 0).any():
            array = array.isel({name: slice(None, None, -1)})
    own = {name: values.variable for name, values in scene.coords.items() if set() < set(values.dims) <= set(axes)}
    if "epsg" in scene.coords:  # by which stackstac's coordinates are known for corners
        own["epsg"] = scene["epsg"].variable
    return array.assign_coords(own)


@dataclass(frozen=True)
class KeptPoints:
    fields: Mapping[str, Array]
    x: Array
    y: Array
    crs: str | None

    def table(self) -> Any:
        geopandas = notebook_library("geopandas")
        return geopandas.GeoDataFrame(
            dict(self.fields), geometry=geopandas.points_from_xy(self.x, self.y), crs=self.crs
        )
