import errno
import resource
from contextlib import contextmanager

import numpy as np
import pyogrio
import pytest
import rasterio.shutil
import shapely
from pyproj import CRS, Geod, Transformer
from rasterio import Affine
from rasterio.features import rasterize
from scene_files import TRANSFORM, UTM, cells, noise, read_raster, write_raster, write_shapes
from scipy import ndimage

from limen.assess.maps import codes_at, compare
from limen.data.options import LabelOptions
from limen.data.scenes.grid import Grid, Tiling
from limen.data.scenes.labels.opening import open_labels
from limen.data.scenes.maps import regions, sieve
from limen.data.scenes.maps.area import ground_area
from limen.data.scenes.maps.class_map import NODATA, open_map
from limen.data.scenes.maps.legends import legend_xml
from limen.data.scenes.maps.preview import preview
from limen.data.scenes.maps.regions import write_regions
from limen.data.scenes.maps.sinks import MapSink, ScoreSink
from limen.data.scenes.opening import open_scene
from limen.errors import InputError

CLASSES = {0: "other", 1: "forêt <old>", 2: "water"}
EIGHT = np.ones((3, 3))


def make_grid(shape, transform=TRANSFORM, crs=UTM):
    return Grid(*shape, transform, crs and CRS(crs).to_wkt())


def patchy(shape=(60, 70), classes=3, seed=0):
    rng = np.random.default_rng(seed)
    codes = ndimage.gaussian_filter(rng.normal(size=(classes, *shape)), (0, 1, 1)).argmax(axis=0).astype("uint8")
    codes[20:23, :30] = NODATA
    return codes


def feed(sink, values, piece_shape=(16, 32)):
    with sink:
        for piece in Tiling(*values.shape, *piece_shape):
            sink.write(piece, values[piece.within(make_grid(values.shape).whole)])
    return sink


def write_map(path, codes, grid=None, **options):
    return feed(MapSink(path, grid or make_grid(codes.shape), CLASSES, **options), codes).totals


@contextmanager
def disk_with_room_for(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize("piece_shape", [(1, 600), (7, 600), (256, 256), (300, 100), (1024, 1024)])
def test_the_map_is_a_tiled_geotiff_with_colours_names_and_overviews(tmp_path, piece_shape):
    codes, path = patchy((700, 600)), tmp_path / "map.tif"
    totals = feed(MapSink(path, make_grid(codes.shape), CLASSES), codes, piece_shape).totals
    np.testing.assert_array_equal(totals.pixels, np.bincount(codes.ravel()))
    with rasterio.open(path) as written:
        np.testing.assert_array_equal(written.read(1), codes)
        assert (written.nodata, written.transform, written.crs.to_epsg()) == (NODATA, TRANSFORM, 32633)
        assert (written.block_shapes, written.compression.name, written.overviews(1)) == ([(256, 256)], "deflate", [2])
        assert len({written.colormap(1)[code] for code in (*CLASSES, NODATA)}) == 4
    assert open_map(path).classes == CLASSES
    assert list(tmp_path.iterdir()) == [path]


def test_gdal_reads_the_legend_from_the_sidecar(tmp_path):
    write_map(tmp_path / "map.tif", patchy())
    (tmp_path / "map.tif.aux.xml").write_text(legend_xml(CLASSES), encoding="utf-8")
    rasterio.shutil.copy(tmp_path / "map.tif", tmp_path / "map.vrt", driver="VRT")
    assert "<Category>forêt &lt;old&gt;</Category>" in (tmp_path / "map.vrt").read_text(encoding="utf-8")


def test_scores_come_back_exactly(tmp_path):
    scores = np.where(patchy() == NODATA, np.nan, noise(1, 60, 70)[0] / 7).astype("float32")
    feed(ScoreSink(tmp_path / "s.tif", make_grid(scores.shape), "score"), scores)
    np.testing.assert_array_equal(read_raster(tmp_path / "s.tif"), scores)


@pytest.mark.parametrize("room", [0, 0.001, 0.3, 0.7, 0.9, 0.9999])
def test_a_full_disk_raises_wherever_it_strikes(tmp_path, capfd, room):
    codes = patchy((1100, 600))
    write_map(tmp_path / "whole.tif", codes)
    with (
        pytest.raises(OSError, match=r"map\.tif") as raised,
        disk_with_room_for(int(room * (tmp_path / "whole.tif").stat().st_size)),
    ):
        write_map(tmp_path / "map.tif", codes)
    assert raised.value.errno == errno.EFBIG


@pytest.mark.parametrize("room", [0.05, 0.5, 0.9, 0.99])
def test_a_full_disk_raises_for_regions_too(tmp_path, room):
    write_map(tmp_path / "map.tif", patchy((200, 200)))
    write_regions(tmp_path / "map.tif", tmp_path / "whole.gpkg", [1])
    with (
        pytest.raises(OSError, match=r"r\.gpkg"),
        disk_with_room_for(int(room * (tmp_path / "whole.gpkg").stat().st_size)),
    ):
        write_regions(tmp_path / "map.tif", tmp_path / "r.gpkg", [1])


@pytest.mark.parametrize(
    ("crs", "transform"),
    [
        (UTM, TRANSFORM),
        (UTM, Affine(8, 6, 300_000, 6, -8, 5_000_000)),
        ("EPSG:4326", Affine(0.01, 0, 179.5, 0, -0.01, 70)),
        ("EPSG:4326", Affine(0.5, 0, 0, 0, -0.5, 90)),
        ("EPSG:3857", Affine(5000, 0, 0, 0, -5000, 9_000_000)),
        ("EPSG:2264", Affine(100, 0, 2_000_000, 0, -100, 700_000)),
        ("EPSG:3031", Affine(1000, 0, -30_000, 0, -1000, 25_000)),
    ],
)
def test_area_is_that_of_the_outline_on_the_ellipsoid(tmp_path, crs, transform):
    codes = np.zeros((100, 120), "uint8")
    codes[10:45, 20:90] = 1
    grid = make_grid(codes.shape, transform, crs)
    columns, rows = shapely.get_coordinates(shapely.box(20, 10, 90, 45).segmentize(0.1)).T
    outline = Transformer.from_crs(crs, 4326, always_xy=True).transform(*grid.coordinates(rows, columns))
    expected = abs(Geod(ellps="WGS84").polygon_area_perimeter(*outline)[0]) / 1e4
    assert write_map(tmp_path / "map.tif", codes, grid).hectares[1] == pytest.approx(expected, rel=2e-5)


def test_the_amazon_scene_in_degrees_covers_its_published_area(shared):
    grid = open_scene([shared / "scenes/amazon_sentinel2/sen2.tif"]).grid
    assert ground_area(grid).of_pixels(grid.whole).sum() == pytest.approx(581.3, abs=0.05)


@pytest.mark.parametrize("crs", [None, 'LOCAL_CS["bench",UNIT["metre",1]]'])
def test_there_is_no_area_without_a_place_on_earth(tmp_path, crs):
    grid = make_grid((60, 70), Affine.identity(), crs)
    assert write_map(tmp_path / "map.tif", patchy(), grid).hectares is None
    with pytest.raises(InputError, match="`min_area` needs a scene with a CRS"):
        MapSink(tmp_path / "other.tif", grid, CLASSES, min_area_ha=1)


@pytest.mark.parametrize(("classes", "least"), [(2, 5), (2, 60), (3, 12), (6, 100)])
def test_a_minimum_mapping_unit_removes_only_small_patches_and_shows_no_seams(tmp_path, monkeypatch, classes, least):
    codes = patchy(classes=classes)
    totals = write_map(tmp_path / "whole.tif", codes, min_pixels=least)
    sieved = read_raster(tmp_path / "whole.tif")
    assert (sieved != codes).any()
    np.testing.assert_array_equal(totals.pixels, np.bincount(sieved.ravel()))
    np.testing.assert_array_equal(sieved == NODATA, codes == NODATA)
    for code in range(classes):
        assert np.bincount(ndimage.label(sieved == code, EIGHT)[0].ravel())[1:].min(initial=least) >= least
        before = ndimage.label(codes == code, EIGHT)[0]
        assert (sieved[(before > 0) & (np.bincount(before.ravel())[before] >= least)] == code).all()
    for rows in (1, 7):
        monkeypatch.setattr(sieve, "STRIP_PIXELS", 70 * rows)
        write_map(tmp_path / "strips.tif", codes, min_area_ha=least / 100)
        np.testing.assert_array_equal(read_raster(tmp_path / "strips.tif"), sieved)
    assert {path.name for path in tmp_path.iterdir()} == {"whole.tif", "strips.tif"}


@pytest.mark.parametrize("rows", [1, 7, 60])
def test_regions_are_the_maps_patches_whole_and_valid(tmp_path, monkeypatch, rows):
    monkeypatch.setattr(regions, "STRIP_PIXELS", 70 * rows)
    codes = patchy()
    totals = write_map(tmp_path / "map.tif", codes)
    count = write_regions(tmp_path / "map.tif", tmp_path / "r.gpkg", [1, 2])
    meta, _, outlines, (names, pixels, hectares) = pyogrio.raw.read(tmp_path / "r.gpkg")
    outlines = shapely.from_wkb(outlines)
    assert count == len(outlines) == sum(ndimage.label(codes == code, EIGHT)[1] for code in (1, 2))
    assert meta["crs"] == UTM
    assert shapely.is_valid(outlines).all()
    np.testing.assert_array_equal(shapely.area(outlines), pixels * 100)
    np.testing.assert_array_equal(rasterize(outlines[names == "water"], codes.shape, transform=TRANSFORM), codes == 2)
    assert hectares.sum() == pytest.approx(totals.hectares[1:3].sum())


@pytest.mark.parametrize("rows", [1, 4, 40])
@pytest.mark.parametrize("share", [0.2, 0.5, 0.62, 0.9, 1])
def test_regions_of_speckle_are_the_union_of_their_pixels(tmp_path, monkeypatch, rows, share):
    monkeypatch.setattr(regions, "STRIP_PIXELS", 30 * rows)
    found = np.random.default_rng(0).random((40, 30)) < share
    write_map(tmp_path / "map.tif", found.astype("uint8"))
    write_regions(tmp_path / "map.tif", tmp_path / "r.gpkg", [1])
    outlines = shapely.from_wkb(pyogrio.raw.read(tmp_path / "r.gpkg")[2])
    numbers, count = ndimage.label(found, EIGHT)
    expected = [shapely.union_all([cells(*at, 1, 1) for at in np.argwhere(numbers == n + 1)]) for n in range(count)]
    assert len(outlines) == count
    assert shapely.is_valid(outlines).all()
    assert shapely.equals(outlines[:, None], expected).any(axis=0).all()


def test_a_map_without_regions_gives_an_empty_layer(tmp_path):
    write_map(tmp_path / "map.tif", np.zeros((5, 5), "uint8"))
    assert write_regions(tmp_path / "map.tif", tmp_path / "r.gpkg", [1]) == 0
    assert pyogrio.read_info(tmp_path / "r.gpkg")["features"] == 0


def test_the_preview_lines_up_with_the_map(tmp_path):
    codes = patchy((700, 600))
    image = np.stack([codes == 2, codes == 1, codes == 0]).astype("uint8") + 1
    scene = open_scene([write_raster(tmp_path / "a.tif", image, {"descriptions": ["blue", "green", "red"]})])
    write_map(tmp_path / "map.tif", codes)
    shown = preview(scene, tmp_path / "map.tif", longest=100)
    np.testing.assert_array_equal(shown.codes, codes[::7, ::7])
    np.testing.assert_array_equal(
        np.where(shown.image[..., 3], shown.image[..., :3].argmax(axis=-1), NODATA), shown.codes
    )


def test_truth_points_count_once_each_and_areas_by_pixel(tmp_path):
    codes = np.zeros((40, 50), "uint8")
    codes[:, 25:], codes[39] = 1, NODATA
    write_map(tmp_path / "map.tif", codes)
    class_map = open_map(tmp_path / "map.tif")

    def against(name, shapes, kinds):
        path = write_shapes(tmp_path / name, shapes, kind=kinds)
        return compare(class_map, open_labels(path, class_map.grid, LabelOptions("kind")))

    assert codes_at(class_map, np.array([1, 39, 1, 1]), np.array([1, 3, 30, 1])).tolist() == [0, NODATA, 1, 0]
    result = against("areas.gpkg", [cells(0, 20, 2, 8), cells(38, 0, 3, 2)], [1, 2])
    assert (result.classes, result.counts[:, :2].tolist(), result[2:]) == ((1, 2), [[10, 6], [2, 0]], (2, 2, 0))
