import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
import rasterio.warp
import shapely
from pyproj import Transformer
from rasterio import Affine
from scene_files import UTM, at, cells, noise, shifted, write_raster, write_shapes

from limen.core.sample import Quota
from limen.data.options import LabelOptions
from limen.data.scenes.grid import Tiling
from limen.data.scenes.labels.opening import open_labels
from limen.data.scenes.opening import open_scene
from limen.data.scenes.read import placement
from limen.data.scenes.sampling import sample_scene
from limen.errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore:'crs' was not provided")
SQUARE = {(row, column) for row in range(10, 14) for column in range(20, 25)}


@pytest.fixture
def scene(tmp_path):
    """40 x 50 pixels, of which the last five rows are nodata."""
    image = noise()
    image[1, 35:] = 0
    return open_scene([write_raster(tmp_path / "scene.tif", image, nodata=0)])


def sample_for_find(scene, labels, wanted):
    return sample_scene(scene, labels, LabelOptions(class_=wanted), Quota(10_000, 100))


def sample_for_fit(scene, labels, most):
    return sample_scene(scene, labels, LabelOptions(), Quota(most))


def draw(scene, path, wanted=None, **options):
    return sample_for_find(scene, open_labels(path, scene.grid, LabelOptions(**options)), wanted)


def places(found):
    return set(map(tuple, found.sample.places[found.sample.labelled].tolist()))


def in_degrees(shape):
    return shapely.transform(shape, Transformer.from_crs(UTM, 4326, always_xy=True).transform, interleaved=False)


@pytest.mark.parametrize("suffix", ["gpkg", "shp", "geojson", "fgb"])
@pytest.mark.parametrize(("degrees", "crs"), [(False, UTM), (True, "EPSG:4326"), (False, None), (True, None)])
def test_polygons_give_the_same_pixels_in_any_format_and_crs(scene, tmp_path, suffix, degrees, crs):
    square = in_degrees(cells(10, 20, 4, 5)) if degrees else cells(10, 20, 4, 5)
    assert places(draw(scene, write_shapes(tmp_path / f"e.{suffix}", [square], crs))) == SQUARE


def test_every_pixel_is_used_outside_or_on_nodata(scene, tmp_path):
    shapes = [cells(30, 45, 8, 10), cells(100, 0, 2, 2), shapely.Point(at(-3, 4)), shapely.Point(at(2.5, 2.5))]
    account = draw(scene, write_shapes(tmp_path / "e.gpkg", shapes)).account
    assert (account["used"], account["on_nodata"], account["outside"]) == (25 + 1, 15, 40 + 4 + 1)


def test_each_part_of_a_feature_is_a_group_and_overlaps_count_once(scene, tmp_path):
    shapes = [shapely.MultiPolygon([cells(0, 0, 2, 2), cells(5, 5, 2, 3)]), cells(20, 0, 2, 4), cells(20, 2, 2, 4)]
    found = draw(scene, write_shapes(tmp_path / "e.gpkg", shapes))
    assert np.bincount(found.sample.groups[found.sample.labelled]).tolist() == [4, 6, 8, 4]
    assert found.names == ["feature 1", "feature 1", "feature 2", "feature 3"]


def test_pixels_that_two_classes_claim_are_left_out(scene, tmp_path):
    path = write_shapes(tmp_path / "e.gpkg", [cells(0, 0, 10, 10), cells(8, 8, 4, 4)], kind=["forest", "pond"])
    assert draw(scene, path, "forest", label="kind").account == {
        "used": 96,
        "outside": 0,
        "on_nodata": 0,
        "conflicting": 4,
        "drawn": 96,
        "counter_examples": 12,
    }
    fitted = sample_for_fit(scene, open_labels(path, scene.grid, LabelOptions("kind")), 1000)
    assert np.bincount(fitted.sample.labels).tolist() == [96, 12]
    assert fitted.account["conflicting"] == 4


def test_a_bow_tie_keeps_both_halves(scene, tmp_path):
    bow_tie = shapely.Polygon([at(0, 0), at(10, 21), at(0, 21), at(10, 0)])
    columns = np.array([column for _, column in places(draw(scene, write_shapes(tmp_path / "e.gpkg", [bow_tie])))])
    assert (columns < 10).sum() == (columns > 10).sum() > 45


def test_an_intricate_polygon_burns_alike_in_small_pieces(scene, tmp_path):
    ring = shapely.Point(at(20, 25)).buffer(150, quad_segs=400) - shapely.Point(at(20, 25)).buffer(70)
    labels = open_labels(write_shapes(tmp_path / "e.gpkg", [ring]), scene.grid)
    expected = shapely.contains_xy(ring, *at(*np.indices((40, 50)) + 0.5))
    for piece in Tiling(40, 50, 7, 6):
        np.testing.assert_array_equal(labels.burn(piece).classes == 0, expected[piece.within(scene.grid.whole)])


def test_a_tiny_polygon_and_a_line_mark_the_pixels_under_them(scene, tmp_path):
    shapes = [cells(3.1, 4.1, 0.2, 0.2), shapely.LineString([at(7.5, -2), at(7.5, 2.5)])]
    found = draw(scene, write_shapes(tmp_path / "e.gpkg", shapes))
    assert places(found) == {(3, 4), (7, 0), (7, 1), (7, 2)}
    assert found.account["outside"] == 2


def test_a_table_of_coordinates_gives_points(scene, tmp_path):
    point = shapely.Point(at(3.5, 4.5))
    degrees = in_degrees(point)
    for text in (
        f"X,Y,class\n{point.x},{point.y},a\n,,a\n",
        f"Latitude;Longitude;class\n{degrees.y:.7f};{degrees.x:.7f};a\n".replace(".", ","),
        f'WKT,class\n"{point.wkt}",a\n',
    ):
        (tmp_path / "e.csv").write_text(text)
        assert places(draw(scene, tmp_path / "e.csv", "a", label="class")) == {(3, 4)}


def test_a_shapefile_in_a_folder_in_a_zip(scene, tmp_path):
    write_shapes(tmp_path / "e.shp", [cells(10, 20, 4, 5)])
    with zipfile.ZipFile(tmp_path / "packed.zip", "w") as archive:
        for part in tmp_path.glob("e.*"):
            archive.write(part, f"training/{part.name}")
        archive.writestr("__MACOSX/training/._e.shp", "resource fork")
    assert places(draw(scene, tmp_path / "packed.zip")) == SQUARE


def test_of_several_layers_the_one_with_the_field_is_read(scene, tmp_path):
    path = write_shapes(tmp_path / "e.gpkg", [cells(0, 0, 9, 9)], layer="boundary")
    write_shapes(path, [cells(10, 20, 4, 5)], layer="training", kind=["a"])
    assert places(draw(scene, path, label="kind")) == places(draw(scene, path, layer="Training")) == SQUARE
    with pytest.raises(InputError, match="has the layers 'boundary', 'training'; choose one with `layer`"):
        draw(scene, path)


def test_case_and_spaces_do_not_split_a_class_and_unlabelled_features_are_reported(scene, tmp_path):
    shapes = [cells(row, 0, 1, 2) for row in range(4)]
    path = write_shapes(tmp_path / "e.gpkg", shapes, Label=["Forest", " forest ", "water", None])
    labels = open_labels(path, scene.grid, LabelOptions("label"))
    assert labels.classes == ("Forest", "water")
    assert "for want of a label: 1 in e.gpkg, the first being feature 4" in labels.notes[0]
    assert sample_for_find(scene, labels, "FOREST").account["used"] == 4


@pytest.mark.parametrize(
    ("wanted", "options", "message"),
    [
        ("forest", {"label": "kind"}, "no field 'kind'; its fields are 'label'"),
        ("sand", {"label": "label"}, "sand.*forest.*water"),
        (None, {}, "holds the classes 'forest', 'water'; give `label` label"),
        ("water", {"label": "label"}, "no pixel of the class 'water'.* 4 on nodata"),
        (
            "forest",
            {"label": "label", "examples_crs": "EPSG:32634"},
            "nothing in .* lies in the scene.*zone 34N.*zone 33N",
        ),
        ("forest", {"label": "label", "examples_crs": "mars"}, "the CRS 'mars' is unknown"),
    ],
)
def test_mistakes_name_what_exists(scene, tmp_path, wanted, options, message):
    path = write_shapes(tmp_path / "e.gpkg", [cells(0, 0, 2, 2), cells(37, 0, 2, 2)], label=["forest", "water"])
    with pytest.raises(InputError, match=message):
        draw(scene, path, wanted, **options)


def test_a_point_without_coordinates_is_reported_and_spoils_no_other(scene, tmp_path):
    points = [shapely.Point(np.nan, 45), in_degrees(shapely.Point(at(3.5, 4.5)))]
    labels = open_labels(write_shapes(tmp_path / "e.gpkg", points, "EPSG:4326"), scene.grid)
    assert places(sample_for_find(scene, labels, None)) == {(3, 4)}
    assert "readable shape: 1 in e.gpkg" in labels.notes[0]


def test_the_example_scene_has_its_stated_pixels():
    folder = Path(__file__).parents[3] / "examples"
    scene = open_scene([folder / "raleigh.tif"])
    assert scene.read(scene.grid.whole).valid.sum() == 135_092
    assert draw(scene, folder / "raleigh_polygons.gpkg", "forest", label="label").account["used"] == 749
    points = open_labels(folder / "raleigh_points.gpkg", scene.grid, LabelOptions("label")).points
    assert scene.read(scene.grid.whole).valid[points[0], points[1]].sum() == 562


def test_swapped_coordinates_are_named(scene, tmp_path):
    point = in_degrees(shapely.Point(at(3, 3)))
    with pytest.raises(InputError, match="x and y exchanged"):
        draw(scene, write_shapes(tmp_path / "e.geojson", [shapely.Point(point.y, point.x)], "EPSG:4326"))


@pytest.mark.parametrize("sign", [1, -1])
def test_a_plain_picture_takes_columns_and_rows(tmp_path, sign):
    scene = open_scene([write_raster(tmp_path / "a.tif", noise(), crs=None, transform=None)])
    assert (
        places(draw(scene, write_shapes(tmp_path / "e.shp", [shapely.box(20, 10 * sign, 25, 14 * sign)], None)))
        == SQUARE
    )


def test_shapes_land_on_a_rotated_grid(tmp_path):
    a, b, c, d, e, f = turned = Affine(8, 6, 500_000, 6, -8, 5_000_000)[:6]
    scene = open_scene([write_raster(tmp_path / "a.tif", noise(), transform=Affine(*turned))])
    square = shapely.affinity.affine_transform(shapely.box(20, 10, 25, 14), [a, b, d, e, c, f])
    assert places(draw(scene, write_shapes(tmp_path / "e.gpkg", [square]))) == SQUARE


def test_shapes_land_on_a_scene_that_runs_past_180_degrees(tmp_path):
    scene = open_scene(
        [write_raster(tmp_path / "a.tif", noise(), crs="EPSG:4326", transform=Affine(1, 0, 170, 0, -1, 20))]
    )
    assert (
        places(draw(scene, write_shapes(tmp_path / "e.gpkg", [shapely.box(-170, 6, -165, 10)], "EPSG:4326"))) == SQUARE
    )


@pytest.mark.parametrize("grid", ["same", "crop", "finer", "degrees"])
def test_a_label_raster_may_lie_on_any_grid(scene, tmp_path, monkeypatch, grid):
    monkeypatch.setattr(placement, "MOST_SOURCE_PIXELS", 500)
    marked = np.zeros((40, 50), "uint8")
    marked[10:14, 20:25] = 7
    values, profile = marked, {}
    if grid == "crop":
        values, profile = marked[8:20, 15:30], {"transform": shifted(8, 15)}
    elif grid == "finer":
        values, profile = marked.repeat(5, 0).repeat(5, 1), {"transform": shifted(0, 0, 2)}
    elif grid == "degrees":
        values, transform = rasterio.warp.reproject(
            marked, src_transform=shifted(0, 0), src_crs=UTM, dst_crs="EPSG:4326", dst_resolution=3e-5
        )
        profile = {"transform": transform, "crs": "EPSG:4326"}
    found = draw(scene, write_raster(tmp_path / "e.tif", values, **profile), "7")
    assert places(found) == SQUARE
    assert (found.sample.classes, found.account["outside"]) == ((7,), 0)


def test_labels_beyond_the_scene_are_counted_in_the_scenes_pixels(scene, tmp_path):
    path = write_raster(tmp_path / "e.tif", np.ones((4, 4), "uint8"), transform=shifted(-2, 0, 20))
    account = draw(scene, path).account
    assert (account["used"], account["outside"]) == (48, 16)


@pytest.mark.parametrize(
    ("values", "nodata", "classes"),
    [
        ([0, 1, 2], None, (1, 2)),
        ([0, 0, 0, 1, 2, 255], 255, (1, 2)),
        ([0, 1, 2, 255], 255, (0, 1, 2)),
        ([0, 1], None, (0, 1)),
        ([0, 1], 0, (1,)),
    ],
)
def test_zero_is_a_class_only_where_it_cannot_be_the_background(scene, tmp_path, values, nodata, classes):
    path = write_raster(tmp_path / "e.tif", np.resize(np.array(values, "uint8"), (40, 50)), nodata=nodata)
    assert open_labels(path, scene.grid).classes == classes


def test_a_raster_of_measurements_is_no_label_raster(scene, tmp_path):
    with pytest.raises(InputError, match=r"holds the value 0\.5; a label raster needs a whole number"):
        draw(scene, write_raster(tmp_path / "e.tif", noise(1, dtype="float32") / 2))


@pytest.mark.parametrize(
    ("suffix", "part"), [("shp", "shp"), ("shp", "dbf"), ("shp", "shx"), ("gpkg", "gpkg"), ("geojson", "geojson")]
)
def test_a_truncated_vector_file_is_refused(scene, tmp_path, suffix, part):
    path = write_shapes(tmp_path / f"e.{suffix}", [cells(row, 0, 1, 2) for row in range(30)], kind=[1] * 30)
    cut = tmp_path / f"e.{part}"
    cut.write_bytes(cut.read_bytes()[: cut.stat().st_size // 2])
    with pytest.raises(InputError, match="cannot be read as shapes"):
        draw(scene, path)


@pytest.mark.parametrize(
    ("folder", "bands", "examples", "field", "used"),
    [
        ("raleigh_landsat7", "lsat7_2000_*.tif", "landsat96_polygons.shp", "label", [343, 749, 411, 57, 202, 149]),
        ("raleigh_landsat7", "lsat7_2000_*.tif", "strata.tif", None, [40_510, 500, 18_249, 9668, 64_186, 1785, 194]),
        ("amazon_landsat5", "*_B?.TIF", "polygons.gpkg", "class", [1124, 220, 2271, 795]),
        ("amazon_sentinel2", "sen2.tif", "polygons.geojson", "class", [204, 1056, 614, 496]),
        ("slovenia_sentinel2", "scene_4.tif", "lulc.tif", None, [11, 7601, 1777, 358, 198]),
        ("mexico_landsat7", "*1999*.gtif", "training_data.shp", "id", [383, 16, 145, 106, 68]),
        (
            "indian_pines",
            "*.hdr",
            "indian_pines_labels.tif",
            None,
            [46, 1428, 830, 237, 483, 730, 28, 478, 20, 972, 2455, 593, 205, 1265, 386, 93],
        ),
    ],
)
def test_real_scenes_give_their_published_counts(shared, folder, bands, examples, field, used):
    scene = open_scene(sorted((shared / "scenes" / folder).glob(bands)))
    labels = open_labels(shared / "scenes" / folder / examples, scene.grid, LabelOptions(field))
    assert np.bincount(sample_for_fit(scene, labels, 200_000).sample.labels).tolist() == used


def test_a_geojson_feature_that_gdal_would_drop_is_refused(scene, tmp_path):
    path = write_shapes(tmp_path / "e.geojson", [cells(10, 20, 4, 5), cells(2, 2, 3, 3)], UTM)
    collection = json.loads(path.read_text())
    collection["features"][1]["type"] = "feature"
    path.write_text(json.dumps(collection))
    with pytest.raises(InputError, match="lists 2 features, of which 1 can be read"):
        draw(scene, path)
