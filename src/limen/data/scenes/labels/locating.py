"""Where shapes fall on a grid, also when their CRS is missing."""

import math

import numpy as np
import shapely
from shapely.affinity import translate

from limen.core.records import Array, require
from limen.data.scenes.grid import Grid, within_a_turn
from limen.data.scenes.projections import LONGITUDE_LATITUDE, parse_crs, transformer
from limen.data.scenes.read.control_points import WARP_FIRST
from limen.errors import InputError

FAR = 1e9  # pixels: where points go that the scene's projection cannot reach
LARGE_DEGREES, LARGE_METRES = 10, 1e6  # the edges of a larger shape are curves in another CRS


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


def to_pixels(
    shapes: Array, stated: str | None, given: str | None, grid: Grid, name: str, implied: bool
) -> tuple[Array, list[str]]:
    """The shapes with the column as x and the row as y, and a note if their CRS had to be inferred.

    `stated` is the file's CRS, and `given` the user's, which wins. It is `implied` if only the file's format says
    so. Shapes that all miss the grid are refused.
    """
    x, y = shapely.get_coordinates(shapes).T
    in_degrees = bool(((np.abs(x) <= 360) & (np.abs(y) <= 90)).mean() > 0.5)
    # GeoJSON always claims to be in degrees, and GeoPackage has stand-ins for a missing CRS.
    if stated and (
        (parse_crs(stated).is_geographic and not in_degrees) or "undefined" in parse_crs(stated).name.lower()
    ):
        stated = None
    if grid.crs is None:
        _refuse_unplaceable(x, y, given or stated, bool(given) or not implied, grid, name)
    readings: list[tuple[str | None, int, str]] = [(given or stated, 1, "")]
    if grid.crs is None:  # QGIS hangs a plain picture below y = 0
        likelier = -1 if np.nansum(y.clip(-grid.height, grid.height)) < 0 else 1  # a shape may reach over the edge
        readings = [(None, sign, "") for sign in ((1,) if grid.is_placed else (likelier, -likelier))]
    elif not (given or stated):
        readings = [(None, 1, "the scene's CRS")] + [(LONGITUDE_LATITUDE, 1, "longitude and latitude")] * in_degrees
    for crs, sign, assumed in readings:
        if (placed := _place(shapes, x, sign * y, crs, grid)) is not None:
            return placed, [f"{name} states no usable CRS; its coordinates were read as {assumed}."] * bool(assumed)
    if any(_place(shapes, y, x, crs, grid) is not None for crs in (readings[0][0], LONGITUDE_LATITUDE) if grid.crs):
        raise InputError(f"nothing in {name} lies in the scene, but it would with x and y exchanged; swap them")
    west, south, east, north = grid.bounds
    raise InputError(
        f"nothing in {name} lies in the scene: its first point is ({x[0]:.8g}, {y[0]:.8g}) "
        f"in {_crs_name(given or stated)}, and the scene spans ({west:.8g}, {south:.8g}) to ({east:.8g}, {north:.8g}) "
        f"in {_crs_name(grid.crs)}; if the first CRS is wrong, give `examples_crs`"
    )


def _refuse_unplaceable(x: Array, y: Array, crs: str | None, is_certain: bool, grid: Grid, name: str) -> None:
    """On a scene without a CRS, places on the ground must not be taken for columns and rows."""
    fit_degrees = bool(((np.abs(x) <= 360) & (np.abs(y) <= 90)).all())
    is_geographic = crs is not None and parse_crs(crs).is_geographic
    on_ground = crs is not None and (fit_degrees if is_geographic else not parse_crs(crs).is_engineering)
    is_sample = bool(((x % 1 == 0.5) & (y % 1 == 0.5) & (y < 0)).all())  # the centres of pixels, as `sample` writes
    # Where only the format says degrees, it shows in that they would all fall within a pixel or two.
    is_certain = on_ground and (is_certain or (not is_sample and max(np.ptp(x), np.ptp(y)) < 3))
    if grid.control:
        is_drawn = not is_certain and (is_sample or not fit_degrees)
        require(is_drawn, f"{name} cannot be laid on the scene: {WARP_FIRST}")
    require(
        not is_certain or (grid.fits_degrees if is_geographic else grid.is_placed),
        f"{name} is in {_crs_name(crs)}, and the scene has no CRS to place it by; georeference the scene, or if the "
        "shapes were drawn on it as it is, save them without a CRS",
    )


def _place(shapes: Array, x: Array, y: Array, crs: str | None, grid: Grid) -> Array | None:
    """The shapes in pixels, with these coordinates for theirs; None if they all miss the grid."""
    shapes = _in_scene_crs(shapely.set_coordinates(shapes.copy(), np.column_stack([x, y])), crs, grid)
    rows, columns = grid.places(*shapely.get_coordinates(shapes).T)
    pixels = np.nan_to_num(np.column_stack([columns, rows]), nan=FAR).clip(-FAR, FAR)
    # Rounding keeps an edge that runs through pixel centres on the same side of them in every piece.
    placed = shapely.set_coordinates(shapes, np.round(pixels * 2**30) / 2**30)
    west, north, east, south = shapely.bounds(placed).T
    return placed if ((east >= 0) & (south >= 0) & (west < grid.width) & (north < grid.height)).any() else None


def _in_scene_crs(shapes: Array, crs: str | None, grid: Grid) -> Array:
    """A scene in degrees may run from 0 to 360 or past 180, and so may the shapes."""
    west, _, east, _ = grid.bounds
    if crs is None or grid.crs is None:
        is_degrees = grid.wraps and np.abs(shapely.total_bounds(shapes)).max() <= 720
        return fold(shapes, west, east, False) if is_degrees else shapes
    project, source, target = transformer(crs, grid.crs).transform, parse_crs(crs), parse_crs(grid.crs)
    if source.is_geographic and target.is_geographic and source.is_derived == target.is_derived:

        def keep_turns(x: Array, y: Array) -> tuple[Array, Array]:
            new_x, new_y = project(x, y)
            return within_a_turn(new_x, x - 180), new_y

        return fold(shapely.transform(shapes, keep_turns, interleaved=False), west, east, False)
    if source.is_geographic:
        shapes = _near_scene(shapes, transformer(grid.crs, crs).transform_bounds(*grid.bounds))
    elif source != target:
        large = _spans(shapes) > LARGE_METRES
        shapes[large] = shapely.segmentize(shapes[large], _spans(shapes[large]) / 500)
    shapes = shapely.transform(shapes, project, interleaved=False)
    return fold(shapes, west, east, True) if target.is_geographic else shapes


def _near_scene(shapes: Array, bounds: tuple[float, float, float, float]) -> Array:
    """A projection cannot take the far side of the globe, so large shapes are trimmed to the scene's surroundings."""
    west, south, east, north = bounds if np.isfinite(bounds).all() else (-180, -90, 180, 90)
    east += 360 * (east <= west)
    shapes = fold(shapes, west, east, False)
    large = np.flatnonzero((_spans(shapes) > LARGE_DEGREES) & (shapely.get_dimensions(shapes) > 0))
    margin = min(LARGE_DEGREES, 180 - (east - west) / 2 - 1e-9)
    around = shapely.box(west - margin, max(south - 1, -90), east + margin, min(north + 1, 90))
    trimmed = shapely.intersection(shapely.make_valid(shapes[large], method="structure"), around)
    # What lies wholly elsewhere stays as a point, to be counted as outside.
    shapes[large] = np.where(
        shapely.is_empty(trimmed), shapely.point_on_surface(shapes[large]), shapely.segmentize(trimmed, 0.05)
    )
    return fold(shapes, -180, 180, False) if east <= 180 else shapes  # most projections are torn there


def _spans(shapes: Array) -> Array:
    west, south, east, north = shapely.bounds(shapes).T
    return np.maximum(east - west, north - south)


def _crs_name(crs: str | None) -> str:
    return "no stated CRS" if crs is None else str(parse_crs(crs).name)
