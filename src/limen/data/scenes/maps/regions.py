"""The patches of a finished map as polygons in a GeoPackage.

A region is a patch. Its parts are connected through the sides of pixels, and each is one polygon, which keeps it
valid. An outline is known by its corners alone, so those are gathered strip by strip and linked once all are there.

GDAL's polygonize holds every polygon of its raster in memory, and uniting the polygons of strips is quadratic: on
1,100 x 1,100 pixels of speckle GEOS took 70 s and 1.2 GB.
"""

import warnings
from collections import defaultdict
from collections.abc import Collection, Iterator
from pathlib import Path

import numpy as np
import pyogrio
import shapely
from pyogrio.errors import DataLayerError, DataSourceError

from limen.core.kernels import kernel
from limen.core.records import Array
from limen.data.scenes.grid import Grid
from limen.data.scenes.maps.area import ground_area
from limen.data.scenes.maps.class_map import ClassMap, open_map
from limen.data.scenes.maps.geotiff import write_failure
from limen.data.scenes.maps.strips import MapPatches

STRIP_PIXELS = 1 << 20
REGION = np.dtype([("id", "i8"), ("code", "i8"), ("pixels", "i8"), ("hectares", "f8")])
# Rows and columns are doubled, and odd if the corner's edges run down and to the right. In sorted order the two ends
# of an edge then follow each other, also where two corners share a place.
CORNER = np.dtype([("region", "i8"), ("part", "i8"), ("row", "u4"), ("column", "u4")])


def write_regions(map_path: str | Path, path: str | Path, codes: Collection[int]) -> int:
    """Write a multipolygon for each patch with one of these codes, and return how many there are."""
    class_map, count = open_map(map_path), 0
    _append(Path(path), np.empty(0, REGION), np.empty(0, object), class_map, create=True)
    for regions, corners in _finished_regions(class_map, codes):
        if len(regions):
            _append(Path(path), regions, shapely.to_wkb(_outlines(corners, class_map.grid)), class_map, create=False)
            count += len(regions)
    return count


def _finished_regions(class_map: ClassMap, codes: Collection[int]) -> Iterator[tuple[Array, list[Array]]]:
    """The regions that end in each strip, by id, and their corners. Only those that go on wait in memory."""
    grid, area = class_map.grid, ground_area(class_map.grid)
    waiting: dict[int, list[Array]] = defaultdict(list)
    unfinished, above = np.empty(0, REGION), np.zeros((2, grid.width + 2), np.int64)
    labelled = (MapPatches(class_map, codes, STRIP_PIXELS, diagonal) for diagonal in (True, False))
    for strip, parts in zip(*labelled, strict=True):
        piece, patches = strip.piece, strip.patches
        is_last = piece.row + piece.height == grid.height
        ids = np.zeros((2, 1 + piece.height + is_last, grid.width + 2), np.int64)  # framed by the background
        ids[:, 0] = above
        for layer, each in zip(ids, (strip, parts), strict=True):
            layer[1 : 1 + piece.height, 1:-1] = each.ids.take(each.patches.numbers)
        above, corners = ids[:, -1], _corners(ids[0], ids[1], piece.row)

        hectares = np.bincount(patches.numbers.ravel(), area.of_pixels(piece).ravel()) if area else np.nan * strip.ids
        seen = np.rec.fromarrays([strip.ids, patches.codes, strip.sizes, hectares], dtype=REGION)[1:]
        seen = np.concatenate([unfinished, seen])
        _, firsts, owners = np.unique(seen["id"], return_index=True, return_inverse=True)
        regions = seen[firsts]
        regions["hectares"] = np.bincount(owners, seen["hectares"])

        goes_on, must_wait = np.isin(regions["id"], above[0]), np.isin(corners["region"], above[0])
        held = corners[must_wait]
        held = held[np.argsort(held["region"], kind="stable")]
        keys, starts = np.unique(held["region"], return_index=True)
        for key, some in zip(keys.tolist(), np.split(held, starts)[1:], strict=True):
            waiting[key].append(some.copy())
        ended = np.setdiff1d(unfinished["id"], above[0]).tolist()
        unfinished = regions[goes_on]
        yield regions[~goes_on], [corners[~must_wait], *(some for key in ended for some in waiting.pop(key))]


def _corners(regions: Array, parts: Array, top: int) -> Array:
    """The `CORNER`s between the rows of these ids.

    Where a part meets itself diagonally, its rings turn around the two other pixels, so that no ring touches itself.
    """
    beside, below = parts[:, 1:] != parts[:, :-1], parts[1:] != parts[:-1]
    rows, columns = np.nonzero((beside[1:] | beside[:-1]) & (below[:, 1:] | below[:, :-1]))
    around = {(down, right): parts[rows + down, columns + right] for down, right in np.ndindex(2, 2)}
    found = []
    for (down, right), own in around.items():
        across, along, opposite = around[down, 1 - right], around[1 - down, right], around[1 - down, 1 - right]
        convex = (own > 0) & (own != across) & (own != along) & (own != opposite)
        concave = (across > 0) & (across == along) & (across != own)
        for chosen, side in ((convex, right), (concave, 1 - right)):
            row, column = rows[chosen], columns[chosen]
            inside = row + down, column + side
            fields = [regions[inside], parts[inside], 2 * (top + row) + down, 2 * column + right]
            found.append(np.rec.fromarrays(fields, dtype=CORNER))
    return np.concatenate(found)


def _outlines(batches: list[Array], grid: Grid) -> Array:
    """A multipolygon for each region, by id. Empties the list, since one region may have millions of corners."""
    region, part, row, column = (np.concatenate([batch[name] for batch in batches]) for name in CORNER.names or ())
    batches.clear()
    order = np.lexsort((column, row // 2, part, region))
    region, part, row, column = region[order], part[order], row[order], column[order]
    order, rings = _link(np.lexsort((row, column // 2, part)), part)
    polygons = np.flatnonzero(np.diff(part[order[rings[:-1]]], prepend=0, append=0))
    multipolygons = np.flatnonzero(np.diff(region[order[rings[polygons[:-1]]]], prepend=0, append=0))
    del region, part
    points = np.column_stack(grid.coordinates(row[order] // 2, column[order] // 2))
    del order, row, column
    return shapely.from_ragged_array(shapely.GeometryType.MULTIPOLYGON, points, (rings, polygons, multipolygons))


@kernel
def _link(by_column: Array, parts: Array) -> tuple[Array, Array]:
    """The corners ring by ring, each ring closed, and where the rings start. A part's first ring is its outer one.

    Corners 2k and 2k + 1 share a horizontal edge, and those at 2k and 2k + 1 of `by_column` a vertical one.
    """
    count = len(parts)
    vertical, is_linked = np.empty(count, np.int64), np.zeros(count, np.bool_)
    for position in range(count):
        vertical[by_column[position]] = by_column[position ^ 1]
    order, starts = np.empty(count + count // 4, np.int64), np.zeros(count // 4 + 1, np.int64)
    length = rings = 0
    for first in range(count):
        if is_linked[first]:
            continue
        corner, sideways = first, first > 0 and parts[first] == parts[first - 1]  # holes run the other way round
        while not is_linked[corner]:
            order[length], is_linked[corner] = corner, True
            corner, sideways = corner ^ 1 if sideways else vertical[corner], not sideways
            length += 1
        order[length] = first
        length, rings = length + 1, rings + 1
        starts[rings] = length
    return order[:length], starts[: rings + 1]


def _append(path: Path, regions: Array, outlines: Array, class_map: ClassMap, create: bool) -> None:
    names = np.array([class_map.classes.get(code, str(code)) for code in range(256)], object)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of a missing CRS, which is the scene's
            pyogrio.raw.write(
                path,
                outlines,
                [names[regions["code"]], regions["pixels"].copy(), regions["hectares"].copy()],
                ["class", "pixels", "area_ha"],
                layer="regions",
                driver="GPKG",
                geometry_type="MultiPolygon",
                crs=class_map.grid.crs,
                append=not create,
            )
    except (DataSourceError, DataLayerError) as error:
        raise write_failure(path, error) from error
