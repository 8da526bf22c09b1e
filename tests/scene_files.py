"""Small rasters and vector files for tests, on a grid of 10 m pixels."""

import numpy as np
import pyogrio
import rasterio
import shapely
from rasterio import Affine

UTM = "EPSG:32633"
WEST, NORTH = 500_000, 5_000_000
TRANSFORM = Affine(10, 0, WEST, 0, -10, NORTH)
TILES = {"tiled": True, "blockxsize": 16, "blockysize": 16}


def noise(bands=3, height=40, width=50, dtype="uint16", seed=0):
    """Band b runs from 1 + 40 b to 60 + 40 b."""
    return (
        np.random.default_rng(seed).integers(1, 60, (bands, height, width)) + 40 * np.arange(bands)[:, None, None]
    ).astype(dtype)


def shifted(rows, columns, size=10):
    return Affine(size, 0, WEST + 10 * columns, 0, -size, NORTH - 10 * rows)


def write_raster(path, values, attributes=None, **profile):
    values = values[None] if values.ndim == 2 else values
    count, height, width = values.shape
    profile = {"driver": "GTiff", "crs": UTM, "transform": TRANSFORM} | profile
    with rasterio.open(path, "w", count=count, height=height, width=width, dtype=values.dtype, **profile) as target:
        for name, value in (attributes or {}).items():
            setattr(target, name, value)
        target.write(values)
    return path


def read_raster(path):
    with rasterio.open(path) as source:
        return source.read(1)


def read_whole(scene):
    """Values and validity, put together from the scene's own pieces."""
    values = np.zeros((len(scene.names), *scene.grid[:2]), scene.dtype)
    valid = np.zeros(scene.grid[:2], bool)
    for piece in scene.pieces():
        block, place = scene.read(piece), piece.within(scene.grid.whole)
        values[:, *place], valid[place] = block.values, block.valid
    return values, valid


def at(row, column):
    """The coordinates of a place given in pixels."""
    return WEST + 10 * column, NORTH - 10 * row


def cells(row, column, height, width):
    return shapely.box(*at(row + height, column), *at(row, column + width))


def write_shapes(path, shapes, crs=UTM, layer=None, **fields):
    columns = [
        np.array(values, object if any(isinstance(v, str) for v in values) else None) for values in fields.values()
    ]
    wkb = shapely.to_wkb(np.array(shapes, object))
    pyogrio.raw.write(path, wkb, columns, list(fields), crs=crs, layer=layer, geometry_type="Unknown")
    return path
