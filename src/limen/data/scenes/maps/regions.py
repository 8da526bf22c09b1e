"""The patches of a finished map as polygons in a GeoPackage."""

import warnings
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pyogrio
import shapely
from pyogrio.errors import DataLayerError, DataSourceError
from rasterio import Affine
from rasterio.features import shapes

from limen.core.records import Array
from limen.data.scenes.maps.area import ground_area
from limen.data.scenes.maps.class_map import ClassMap, open_map
from limen.data.scenes.maps.geotiff import write_failure
from limen.data.scenes.maps.strips import MapPatches, Strip

STRIP_PIXELS = 1 << 20  # GDAL holds all of a strip's polygons at once


@dataclass
class Region:
    """A patch, or as much of it as has been seen, as polygons in pixel coordinates."""

    code: int
    pixels: int = 0
    hectares: float = 0.0
    parts: list[Any] = field(default_factory=list)


def write_regions(map_path: str | Path, path: str | Path, codes: Collection[int]) -> int:
    """Write a multipolygon for each patch with one of these codes, and return how many there are.

    Only patches that reach beyond the current strip wait in memory.
    """
    class_map, count = open_map(map_path), 0
    _append(Path(path), [], class_map, create=True)
    for regions in _finished_regions(class_map, codes):
        if regions:
            _append(Path(path), regions, class_map, create=False)
            count += len(regions)
    return count


def _finished_regions(class_map: ClassMap, codes: Collection[int]) -> Iterator[list[Region]]:
    area = ground_area(class_map.grid)
    waiting: dict[int, Region] = {}
    for strip in MapPatches(class_map, codes, STRIP_PIXELS):
        patches, finished = strip.patches, []
        weights = area.of_pixels(strip.piece).ravel() if area else None
        hectares = np.bincount(patches.numbers.ravel(), weights)
        wholes = dict(zip(strip.crossing.tolist(), strip.wholes.tolist(), strict=True))
        for number, parts in _outlines(strip).items():
            region = Region(int(patches.codes[number]))
            if number in wholes:
                region = waiting.setdefault(wholes[number], region)
            region.parts += parts
            region.pixels += int(patches.sizes[number])
            region.hectares += hectares[number] if area else np.nan
            if region.pixels == strip.sizes[number]:
                if number in wholes:
                    region.parts = _across_seams(waiting.pop(wholes[number]).parts)
                finished.append(region)
        yield finished


def _outlines(strip: Strip) -> dict[int, list[Any]]:
    """Pixels that meet only at a corner go in separate polygons, which keeps each one valid."""
    numbers = strip.patches.numbers
    rings, ring_sizes, ring_counts, owners = [], [0], [0], []
    for shape, number in shapes(numbers, numbers > 0, connectivity=4, transform=Affine.translation(0, strip.piece.row)):
        for ring in shape["coordinates"]:
            rings += ring
            ring_sizes.append(len(ring))
        ring_counts.append(len(shape["coordinates"]))
        owners.append(int(number))
    outlines = defaultdict(list)
    if owners:
        offsets = np.cumsum(ring_sizes), np.cumsum(ring_counts)
        for owner, polygon in zip(
            owners, shapely.from_ragged_array(shapely.GeometryType.POLYGON, np.array(rings), offsets), strict=True
        ):
            outlines[owner].append(polygon)
    return outlines


def _across_seams(parts: list[Any]) -> list[Any]:
    return list(shapely.get_parts(shapely.union_all(parts)))


def _append(path: Path, regions: list[Region], class_map: ClassMap, create: bool) -> None:
    def coordinates(pixels: Array) -> Array:
        return np.column_stack(class_map.grid.coordinates(pixels[:, 1], pixels[:, 0]))

    owners = np.repeat(np.arange(len(regions)), [len(region.parts) for region in regions])
    parts = [part for region in regions for part in region.parts]
    outlines = shapely.multipolygons(parts, indices=owners) if regions else np.empty(0, object)
    fields = {
        "class": np.array([class_map.classes.get(region.code, str(region.code)) for region in regions], object),
        "pixels": np.array([region.pixels for region in regions], np.int64),
        "area_ha": np.array([region.hectares for region in regions], float),
    }
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of a missing CRS, which is the scene's
            pyogrio.raw.write(
                path,
                shapely.to_wkb(shapely.transform(outlines, coordinates)),
                list(fields.values()),
                list(fields),
                layer="regions",
                driver="GPKG",
                geometry_type="MultiPolygon",
                crs=class_map.grid.crs,
                append=not create,
            )
    except (DataSourceError, DataLayerError) as error:
        raise write_failure(path, error) from error
