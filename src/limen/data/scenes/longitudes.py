"""Shapes in degrees, moved by whole turns to a scene's longitudes and cut where those end."""

import math

import numpy as np
import shapely
from shapely.affinity import translate

from limen.data.scenes.grid import within_a_turn
from limen.maths.records import Array


def fold(shapes: Array, west: float, east: float, projected: bool) -> Array:
    """Bring shapes within half a turn of a scene's middle. `projected` ones were drawn where there is no seam."""
    reach = max(180, (east - west) / 2)
    start, end = (west + east) / 2 - reach, (west + east) / 2 + reach
    coordinates, owners = shapely.get_coordinates(shapes, return_index=True)
    left, _, right, _ = shapely.bounds(shapes).T
    is_point = shapely.get_dimensions(shapes) == 0
    anchors = np.where(is_point[owners], coordinates[:, 0], left[owners])
    with np.errstate(invalid="ignore"):
        coordinates[:, 0] += np.nan_to_num(np.round((within_a_turn(anchors, start) - anchors) / 360)) * 360
        moved = within_a_turn(left, start)
        is_cut = (right - left > 180) | (moved + right - left > start + 360) | (moved < end - 360)
    folded = shapely.set_coordinates(shapes.copy(), coordinates)
    for position in np.flatnonzero(is_cut & ~is_point & (np.maximum(-left, right) < 3600)):
        parts = []
        for part in shapely.get_parts(shapely.get_parts(shapes[position])):
            short_way = projected or _crosses_seam(part, west, east)
            rings = shapely.get_rings(part)
            outer, *holes = [_cut(_outline(ring, short_way, True), start, end) for ring in rings] or [
                _cut(_outline(part, short_way, False), start, end)
            ]
            parts.append(outer.difference(shapely.union_all(holes)) if holes else outer)
        folded[position] = shapely.GeometryCollection(parts)
    return folded


def _crosses_seam(part: shapely.Geometry, west: float, east: float) -> bool:
    """Whether an edge from 175 to -175 means the 10 degrees between them.

    A GIS draws the other 350, and so does limen, unless that makes no sense: for an outline that would cross itself,
    for a step of a line, and on a regional scene that the short way reaches. A box as high as the world is as wide.
    """
    x, y = shapely.get_coordinates(getattr(part, "exterior", part)).T
    leap = np.abs(np.diff(x)).max(initial=0)
    if not 270 < leap < 360 or np.ptp(y) > 90:
        return False
    short = np.unwrap(x, period=360)
    apart = abs(within_a_turn((short.min() + short.max() - west - east) / 2, -180))
    reaches = east - west < 180 and apart < (np.ptp(short) + east - west) / 2
    return bool(reaches or part.geom_type == "LineString" or not part.is_valid)


def _outline(line: shapely.Geometry, short_way: bool, is_ring: bool) -> shapely.Geometry:
    """A point, a line, or the polygon inside a ring. A ring that goes once round the globe encloses a pole."""
    points = shapely.get_coordinates(line)
    if len(points) < 2:
        return line
    if short_way:
        points[:, 0] += 360 * np.round((np.unwrap(points[:, 0], period=360) - points[:, 0]) / 360)
    if not is_ring:
        return shapely.LineString(points)
    if points[0, 0] != points[-1, 0]:
        pole = math.copysign(90, points[:, 1].mean())
        points = np.vstack([points, [points[-1, 0], pole], [points[0, 0], pole]])
    return shapely.make_valid(shapely.Polygon(points), method="structure", keep_collapsed=False)


def _cut(shape: shapely.Geometry, start: float, end: float) -> shapely.Geometry:
    if shape.is_empty:
        return shape
    left, _, right, _ = shape.bounds
    turns = range(math.ceil((start - right) / 360), math.floor((end - left) / 360) + 1)
    window = shapely.box(start, -180, end, 180)
    parts = shapely.get_parts([translate(shape, 360 * turn).intersection(window) for turn in turns])
    return shapely.union_all(parts[shapely.get_dimensions(parts) == shapely.get_dimensions(shape)])
