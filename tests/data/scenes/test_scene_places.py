"""Shapes and rasters at the seam of the longitudes, and on scenes that lack a regular grid."""

import json

import numpy as np
import pytest
import rasterio
import rioxarray
import shapely
import xarray
from pyproj import Transformer
from rasterio import Affine
from rasterio.control import GroundControlPoint
from rasterio.rpc import RPC
from scene_files import UTM, noise, read_whole, write_raster, write_shapes

from limen.data.scenes.grid import Tiling
from limen.data.scenes.labels.opening import open_labels
from limen.data.scenes.maps.sinks import MapSink
from limen.data.scenes.opening import open_scene
from limen.data.scenes.options import SceneOptions
from limen.errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore:'crs' was not provided")
DEGREES = "EPSG:4326"
GRIDS = {
    "0 to 360": (DEGREES, Affine(4, 0, 0, 0, -2, 80)),
    "no CRS": (None, Affine(4, 0, 0, 0, -2, 80)),
    "-180 to 180": (DEGREES, Affine(4, 0, -180, 0, -2, 80)),
    "past 180": (DEGREES, Affine(1, 0, 140, 0, -1, 40)),
    "UTM at 180": ("EPSG:32660", Affine(9000, 0, 400_000, 0, -9000, 2_500_000)),
    "Mercator": ("EPSG:3857", Affine(445_277, 0, -20_037_465, 0, -200_000, 8_000_000)),
    "Mercator up to 180": ("EPSG:3857", Affine(20_000, 0, 18_237_000, 0, -20_000, 3_000_000)),
    "polar": ("EPSG:3413", Affine(2e5, 0, -9.03e6, 0, -2e5, 8e6)),
}


def scene_on(tmp_path, name):
    """The file, and the longitude and latitude of each pixel."""
    crs, transform = GRIDS[name]
    path = write_raster(tmp_path / "a.tif", noise(1, 80, 90), crs=crs, transform=transform)
    x, y = open_scene([path]).grid.coordinates(*np.indices((80, 90)) + 0.5)
    return path, *Transformer.from_crs(crs or DEGREES, DEGREES, always_xy=True).transform(x, y)


def kept(path, **options):
    return read_whole(open_scene([path], SceneOptions(**{name: (str(file),) for name, file in options.items()})))[1]


def marked(path, labels):
    grid = open_scene([path]).grid
    opened, found = open_labels(labels, grid), np.zeros(grid[:2], bool)
    for piece in opened.pieces(Tiling(grid.height, grid.width, 7, 3), 0):
        found[piece.within(grid.whole)] = opened.burn(piece, 0).classes == 0
    return found


@pytest.mark.parametrize("grid", GRIDS)
@pytest.mark.parametrize(
    "spans",
    [[(-31, 169.2)], [(160.2, 205)], [(160.2, 180), (-180, -155)], [(177, 183)], [(-180, 180)], [(0, 360)]],
)
def test_an_area_covers_its_longitudes_however_they_are_counted(tmp_path, grid, spans):
    path, longitudes, latitudes = scene_on(tmp_path, grid)
    shape = shapely.MultiPolygon([shapely.box(west, 16.2, east, 61.2) for west, east in spans])
    area = write_shapes(tmp_path / "area.gpkg", [shape], DEGREES)
    inside = np.any([(longitudes - west) % 360 <= east - west for west, east in spans], axis=0)
    inside &= (latitudes > 16.2) & (latitudes < 61.2)
    if inside.any():
        assert (kept(path, area=area) != inside).sum() <= 0.01 * inside.sum()
        assert (kept(path, mask=area) == inside).sum() <= 0.01 * inside.sum()
    else:
        with pytest.raises(InputError, match="nothing in"):
            kept(path, area=area)


@pytest.mark.parametrize("grid", GRIDS)
@pytest.mark.parametrize("west", [0, -180])
def test_a_global_raster_lies_on_any_scene(tmp_path, grid, west):
    path, longitudes, _ = scene_on(tmp_path, grid)
    stripes = np.tile((np.arange(3600) + 10 * west) % 3600 // 73 % 2, (18, 1)).astype("uint8")
    place = {"crs": DEGREES, "transform": Affine(0.1, 0, west, 0, -10, 90)}
    expected = longitudes % 360 // 7.3 % 2 == 1
    assert (kept(path, area=write_raster(tmp_path / "m.tif", stripes, **place)) != expected).mean() < 0.005
    labels = write_raster(tmp_path / "l.tif", stripes, nodata=0, **place)
    assert (marked(path, labels) != expected).mean() < 0.005


def test_lines_and_polygons_over_the_seam_are_whole_and_not_outside(tmp_path):
    path = scene_on(tmp_path, "0 to 360")[0]
    ring = shapely.box(-20, 0, 20, 20).difference(shapely.box(-8, 4, 8, 8))
    shapes = write_shapes(tmp_path / "e.gpkg", [ring, shapely.LineString([(-7, 79), (7, 79)])], DEGREES)
    found = marked(path, shapes)
    assert np.flatnonzero(found[0]).tolist() == [0, 1, 88, 89]
    assert found[1:].sum() == 100 - 8
    assert open_labels(shapes, open_scene([path]).grid).outside.tolist() == [0]


def test_an_edge_from_175_to_minus_175_goes_the_short_way_on_a_scene_there(tmp_path):
    box = write_shapes(tmp_path / "e.gpkg", [shapely.box(175, 0, -175, 10)], DEGREES)
    assert np.flatnonzero(marked(scene_on(tmp_path, "past 180")[0], box)[35]).tolist() == list(range(35, 45))


@pytest.mark.parametrize("grid", ["0 to 360", "-180 to 180"])
@pytest.mark.parametrize(("crs", "box"), [("EPSG:3413", (-3e6, -3e6, 3e6, 3e6)), ("EPSG:3832", (1e6, 0, 6e6, 4e6))])
def test_projected_shapes_may_hold_the_seam_or_a_pole(tmp_path, grid, crs, box):
    path, *degrees = scene_on(tmp_path, grid)
    inside = shapely.contains_xy(
        shapely.box(*box), *Transformer.from_crs(4326, crs, always_xy=True).transform(*degrees)
    )
    np.testing.assert_array_equal(marked(path, write_shapes(tmp_path / "e.gpkg", [shapely.box(*box)], crs)), inside)


def test_bands_that_count_longitude_differently_are_no_mosaic(tmp_path):
    paths = [
        write_raster(tmp_path / f"{west}.tif", noise(1, 80, 90), crs=DEGREES, transform=Affine(4, 0, west, 0, -2, 80))
        for west in (0, -180)
    ]
    with pytest.raises(InputError, match="different meridians"):
        open_scene(paths)


def with_control_points(tmp_path, bend):
    places = [(row, column) for row in (0, 20, 40) for column in (0, 25, 50)]
    gcps = [GroundControlPoint(r, c, 10 + c / 2 + bend * r * r, 30 - r / 2) for r, c in places]
    return write_raster(tmp_path / "a.tif", noise(), crs=DEGREES, transform=None, gcps=gcps)


def test_control_points_on_a_regular_grid_are_that_grid(tmp_path):
    box = write_shapes(tmp_path / "e.gpkg", [shapely.box(20, 23, 22.5, 25)], DEGREES)
    found = marked(with_control_points(tmp_path, 0), box)
    assert found.sum() == found[10:14, 20:25].sum() == 20


@pytest.mark.parametrize("kind", ["points", "rioxarray", "rpcs", "arrays", "swath"])
def test_other_placings_refuse_ground_coordinates_and_stay_with_the_map(tmp_path, kind):
    data, (rows, columns) = with_control_points(tmp_path, 0.01), np.indices((40, 50)) + 0.5
    degrees = np.array([10 + columns / 2 + 0.01 * rows**2, 30 - rows / 2])
    if kind == "rioxarray":
        data = rioxarray.open_rasterio(data)
    elif kind == "swath":
        coordinates = {"lon": (("y", "x"), degrees[0]), "lat": (("y", "x"), degrees[1])}
        data = xarray.DataArray(noise(), coordinates, ("band", "y", "x"))
    elif kind == "rpcs":
        one, east, north = np.eye(20)[:3].tolist()
        rpcs = RPC(0, 1, 20, 10, one, north, 20, 20, 22, 12, one, east, 25, 25)
        data = write_raster(tmp_path / "b.tif", noise(), crs=None, transform=None, rpcs=rpcs)
    elif kind == "arrays":
        arrays, data = (
            write_raster(tmp_path / name, values, crs=None, transform=None)
            for name, values in (("degrees.tif", degrees), ("b.tif", noise()))
        )
        with rasterio.open(data, "r+") as file:
            file.update_tags(ns="GEOLOCATION", X_DATASET=arrays, X_BAND=1, Y_DATASET=arrays, Y_BAND=2)
    grid = open_scene(data).grid
    for labels in (
        write_shapes(tmp_path / "e.gpkg", [shapely.box(20, 23, 22.5, 25)], DEGREES),
        write_shapes(tmp_path / "e.shp", [shapely.box(20, 23, 22.5, 25)], None),
        write_raster(tmp_path / "e.tif", noise(1) % 2),
    ):
        with pytest.raises(InputError, match="gdalwarp"):
            open_labels(labels, grid)
    with MapSink(tmp_path / "map.tif", grid, {1: "all"}) as sink:
        sink.write(grid.whole, np.ones((40, 50), "uint8"))
    with rasterio.open(tmp_path / "map.tif") as file:
        if kind == "rpcs":
            assert (file.rpcs.lat_off, file.rpcs.long_off) == (20, 22)
        else:
            last = file.gcps[0][-1]
            assert file.gcps[1] == DEGREES
            assert (last.x, last.y) == pytest.approx((10 + last.col / 2 + 0.01 * last.row**2, 30 - last.row / 2))


@pytest.mark.parametrize("scene_crs", [None, DEGREES])
@pytest.mark.parametrize(("name", "crs"), [("e.gpkg", DEGREES), ("e.geojson", DEGREES), ("e.shp", UTM)])
def test_places_on_the_ground_are_not_columns_of_a_picture(tmp_path, scene_crs, name, crs):
    path = write_raster(tmp_path / "a.tif", noise(), crs=scene_crs, transform=None)
    with pytest.raises(InputError, match="the scene has no CRS"):
        marked(path, write_shapes(tmp_path / name, [shapely.box(20, 10, 25, 14)], crs))


def test_geojson_without_a_crs_is_in_pixels_unless_it_is_tiny(tmp_path):
    path, shapes = write_raster(tmp_path / "a.tif", noise(), crs=None, transform=None), tmp_path / "e.geojson"
    shapes.write_text(json.dumps(shapely.box(20, 10, 25, 14).__geo_interface__))
    assert marked(path, shapes).sum() == 20
    shapes.write_text(json.dumps(shapely.box(20, 10, 20.1, 10.1).__geo_interface__))
    with pytest.raises(InputError, match="the scene has no CRS"):
        marked(path, shapes)
