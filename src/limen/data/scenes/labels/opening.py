"""Open a file of examples, labels or truth on a grid."""

from collections.abc import Sequence
from pathlib import Path

from limen.core.records import Label, require
from limen.data.memory import InMemory, Input
from limen.data.options import NO_FIELD, LabelOptions
from limen.data.scenes.grid import Grid
from limen.data.scenes.labels.base import Labels
from limen.data.scenes.maps.legends import Codes, open_codes
from limen.data.scenes.read.control_points import WARP_FIRST
from limen.data.scenes.read.placement import Placement
from limen.data.scenes.read.rasters import RasterFile
from limen.data.tables.options import is_table
from limen.errors import InputError

VECTOR_SUFFIXES = {".shp", ".shx", ".dbf", ".zip", ".shz", ".geojson", ".geojsonl", ".json", ".fgb", ".gdb", ".gml"}
VECTOR_SUFFIXES |= {".gpkg", ".sqlite", ".kml", ".kmz", ".gpx", ".tab", ".mif", ".dxf"}


def open_labels(path: Input, grid: Grid, options: LabelOptions = NO_FIELD, mapped: Sequence[Label] = ()) -> Labels:
    """Read polygons, lines, points, a table of coordinates or a label raster, perhaps to check `mapped` classes."""
    if is_vector(path):
        from limen.data.scenes.labels.shapes import open_shapes

        return open_shapes(path, grid, options, need_field=True)
    from limen.data.scenes.labels.raster import open_label_raster

    for name in ("label", "layer", "examples_crs"):
        require(getattr(options, name) is None, f"{path} is a raster, whose values are the classes; leave out `{name}`")
    return open_label_raster(*open_band(path, grid), (*options.named, *options.not_) or mapped)


def is_vector(path: Input) -> bool:
    """Whether the file holds shapes or coordinates. A GeoPackage may hold a raster instead."""
    if isinstance(path, InMemory):
        return path.is_frame
    path = Path(path)
    if path.suffix.lower() == ".gpkg":
        try:
            return not RasterFile(path).bands
        except InputError:
            return True
    return path.suffix.lower() in VECTOR_SUFFIXES or is_table(path)


def open_band(path: Input, grid: Grid) -> tuple[Codes, Placement]:
    """A raster of one band, and how it falls on the grid."""
    raster = open_codes(path)
    count = sum(not band.tagged_alpha for band in raster.bands)
    require(count == 1, f"{path} has {count} bands; labels and masks need one")
    if raster.grid.is_placed and grid.is_placed:
        return raster, Placement(raster.grid, grid)
    if raster.grid.control and (grid.is_placed or grid.control not in (None, raster.grid.control)):
        raise InputError(f"{path} is placed only by control points; bring it to a regular grid, as gdalwarp does")
    require(not (grid.control and raster.grid.is_placed), f"{path} cannot be laid on the scene: {WARP_FIRST}")
    require(
        raster.grid[:2] == grid[:2],
        f"{path} has {raster.grid.height} x {raster.grid.width} pixels and the scene {grid.height} x {grid.width}; "
        "without coordinates on both, they must be the same size",
    )
    return raster, Placement(grid, grid)
