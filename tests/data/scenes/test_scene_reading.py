import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import rasterio
import rasterio.shutil
import rioxarray
import xarray
from rasterio.enums import ColorInterp
from scene_files import TILES, TRANSFORM, cells, noise, read_whole, shifted, write_raster, write_shapes

from limen.data.options import options_of
from limen.data.scenes.grid import MOST_PIECE_BYTES, Grid, Piece, fit_tiling
from limen.data.scenes.opening import open_scene
from limen.data.scenes.options import SceneOptions
from limen.errors import InputError


def read(paths, **options):
    return read_whole(open_scene(paths, SceneOptions(**options)))


def test_a_stack_keeps_its_type_and_its_rows_are_not_copied(tmp_path):
    scene = open_scene([write_raster(tmp_path / "a.tif", noise())])
    block = scene.read(Piece(3, 4, 10, 20))
    assert block.rows.dtype == np.uint16
    assert np.shares_memory(block.rows, block.values)
    np.testing.assert_array_equal(block.rows, noise()[:, 3:13, 4:24].reshape(3, -1).T)


def test_band_files_of_mixed_types_need_every_band(tmp_path):
    first, second = noise(1, dtype="float32"), noise(1, dtype="int16", seed=1)
    first[0, 5, 5], first[0, 6, 6], second[0, 7, 7] = -99999, np.nan, -32768
    paths = [
        write_raster(tmp_path / "LT5_B3_sr.tif", first, nodata=-99999),
        write_raster(tmp_path / "LT5_B4_sr.tif", second, nodata=-32768),
    ]
    scene = open_scene(paths)
    block = scene.read(scene.grid.whole)
    assert scene.names == ("B3", "B4")
    assert np.argwhere(~block.valid).tolist() == [[5, 5], [6, 6], [7, 7]]
    np.testing.assert_array_equal(block.spread(block.rows[:, 1], np.nan), np.where(block.valid, second[0], np.nan))


def test_a_coarser_band_is_repeated_on_the_finest_grid(tmp_path):
    fine, coarse = noise(1, 41, 50), noise(1, 20, 25, seed=1)
    paths = [
        write_raster(tmp_path / "B05.tif", coarse, transform=shifted(0, 0, 20)),
        write_raster(tmp_path / "B04.tif", fine),
    ]
    scene = open_scene(paths)
    values, valid = read_whole(scene)
    np.testing.assert_array_equal(values[:, :40], [coarse[0].repeat(2, 0).repeat(2, 1), fine[0, :40]])
    assert valid[:40].all()
    assert not valid[40].any()
    np.testing.assert_array_equal(scene.read(Piece(3, 5, 8, 9)).values, values[:, 3:11, 5:14])


def test_tiles_make_a_mosaic_in_which_nodata_covers_nothing(tmp_path):
    whole = noise()
    left = whole[:, :, :30].copy()
    left[:, :, 27:] = 0
    paths = [
        write_raster(tmp_path / "left.tif", left, nodata=0),
        write_raster(tmp_path / "right.tif", whole[:, 10:, 25:], transform=shifted(10, 25)),
    ]
    for order in (paths, paths[::-1]):
        values, valid = read(order)
        assert open_scene(order).grid.transform == TRANSFORM
        assert (~valid).sum() == (~valid[:10, 27:]).sum() == 10 * 23
        np.testing.assert_array_equal(values[:, valid], whole[:, valid])


def test_tiles_may_have_a_file_per_band_but_not_in_another_order(tmp_path):
    whole = noise(2)
    paths = [
        write_raster(tmp_path / f"T{left}_B{band}.tif", whole[band, :, left : left + 25], transform=shifted(0, left))
        for left in (0, 25)
        for band in (0, 1)
    ]
    np.testing.assert_array_equal(read(paths)[0], whole)
    with pytest.raises(InputError, match="same bands in the same order"):
        open_scene([*paths[:2], paths[3], paths[2]])


@pytest.mark.parametrize(
    ("bands", "profile", "message"),
    [
        (1, {"crs": "EPSG:32634"}, "different CRSs"),
        (1, {"transform": shifted(0, 12)}, "mostly overlap"),
        (2, {"transform": shifted(0, 50)}, "neither bands of one scene nor tiles"),
        (1, {"crs": None, "transform": None}, "one has no coordinates"),
    ],
)
def test_files_that_make_no_scene_are_refused(tmp_path, bands, profile, message):
    with pytest.raises(InputError, match=message):
        open_scene(
            [write_raster(tmp_path / "a.tif", noise(1)), write_raster(tmp_path / "b.tif", noise(bands), **profile)]
        )


@pytest.mark.parametrize("internal", [True, False])
def test_a_mask_file_marks_nodata(tmp_path, internal):
    mask = noise(1)[0] > 20
    path = write_raster(tmp_path / "a.tif", noise())
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=internal), rasterio.open(path, "r+") as target:
        target.write_mask(mask)
    np.testing.assert_array_equal(read([path])[1], mask)
    assert len(open_scene([path]).files) == 2 - internal


def test_alpha_is_a_mask_but_a_measurement_tagged_alpha_is_data(tmp_path):
    tags = {"colorinterp": [ColorInterp.red, ColorInterp.green, ColorInterp.blue, ColorInterp.alpha]}
    image = noise(4, dtype="uint8")
    image[3, 10:20] = 0
    values, valid = read([write_raster(tmp_path / "nir.tif", image, tags)])
    assert len(values) == 4
    assert valid.all()
    image[3][image[3] > 0] = 255
    values, valid = read([write_raster(tmp_path / "alpha.tif", image, tags)])
    assert len(values) == 3
    np.testing.assert_array_equal(valid, image[3] > 0)


@pytest.mark.parametrize(
    ("dtype", "fill"), [("uint16", 0), ("uint8", 255), ("int16", -9999), ("float32", -3.4028235e38)]
)
def test_an_undeclared_border_is_nodata_unless_the_user_says_otherwise(tmp_path, dtype, fill):
    image, border = noise(dtype=dtype), np.add.outer(np.arange(40), np.arange(50)) > 70
    image[:, border] = fill
    path = write_raster(tmp_path / "a.tif", image)
    np.testing.assert_array_equal(read([path])[1], ~border)
    assert "border" in open_scene([path]).notes[0]
    assert read([path], nodata="none")[1].all()


def test_black_pixels_that_are_no_border_are_data(tmp_path):
    random, distance = np.random.default_rng(0), np.hypot(*np.ogrid[-20:20, -25:25])
    scenes = {
        "shadow": (noise() * (distance / 8 - 1).clip(0, 1) ** 3).astype("uint8"),
        "speckle": (random.exponential(20, (3, 40, 50)) * (random.random((40, 50)) > 0.1)).astype("uint8"),
        "layers": np.array([distance < 9, (distance > 6) & (distance < 12)], "uint8") * 100,
        "one band": noise(1) * (distance > 9),
    }
    for name, image in scenes.items():
        assert (image == 0).all(axis=0).sum() > 100
        assert read([write_raster(tmp_path / f"{name}.tif", image)])[1].all(), name


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "float32"])
def test_zeros_in_every_band_are_a_hole_wherever_they_lie(tmp_path, dtype):
    image, hole = noise(dtype=dtype), np.zeros((40, 50), bool)
    hole[10:20, 10:20] = hole[30, 5:45] = hole[3, 33] = True
    image[:, hole] = image[0, 25:28] = 0
    path = write_raster(tmp_path / "a.tif", image)
    np.testing.assert_array_equal(read([path])[1], ~hole)
    assert read([path], nodata="none")[1].all()


def test_a_hole_is_told_from_black_speckle_in_any_piece(tmp_path):
    image = np.random.default_rng(0).exponential(30, (3, 40, 50)).astype("uint8")
    image[:, 5::7, 30::4] = image[:, 10:22, 10:20] = 0
    scene = open_scene([write_raster(tmp_path / "a.tif", image)])
    valid = np.vstack([scene.read(Piece(row, 0, 1, 50)).valid for row in range(40)])
    assert (~valid).sum() == (~valid[10:22, 10:20]).sum() == 120


@pytest.mark.parametrize("bands", [1, 3])
@pytest.mark.parametrize(
    ("dtype", "fill"),
    [("float32", -3.4e38), ("float32", 9.97e36), ("float32", -999.9), ("int16", -9999), ("uint16", 65535)],
)
def test_a_fill_value_in_one_band_is_nodata(tmp_path, bands, dtype, fill):
    image = noise(bands, dtype=dtype)
    image[-1, 9, 11] = fill
    path = write_raster(tmp_path / "a.tif", image)
    assert np.argwhere(~read([path])[1]).tolist() == [[9, 11]]
    assert read([path], nodata="none")[1].all()


def test_a_marker_among_like_values_is_a_measurement(tmp_path):
    depths, bright = -900 - noise(dtype="int16"), (noise(dtype="int32") * 500).clip(max=65535).astype("uint16")
    for image, marker in ((depths, -999), (bright, 65535)):
        assert (image == marker).any()
        assert read([write_raster(tmp_path / "a.tif", image)])[1].all()


def test_a_band_name_is_never_a_position(tmp_path):
    path = write_raster(tmp_path / "a.tif", noise(5))
    partly = write_raster(tmp_path / "b.tif", noise(4), {"descriptions": ["B2", "B3", "B8", ""]})
    rasterio.shutil.copy(path, tmp_path / "a.nc", driver="netCDF")
    np.testing.assert_array_equal(read([path], bands=("band_4", "2"))[0], noise(5)[[3, 1]])
    for data in ([path], [partly], [tmp_path / "a.nc"], rioxarray.open_rasterio(path, band_as_variable=True)):
        for option in ("bands", "mask"):
            with pytest.raises(InputError, match="no band 'B4'"):
                read(data, **{option: ("B4",)})


def test_a_repeated_description_spoils_only_its_own_name(tmp_path):
    names = ["B8, central wavelength 842 nm", "B4, central wavelength 665 nm", "QA", "QA", "SCL, Scene Classification"]
    path = write_raster(tmp_path / "a.tif", noise(5), {"descriptions": names})
    np.testing.assert_array_equal(read([path], bands=("B04", "b8", "SCL", "QA_4"))[0], noise(5)[[1, 0, 4, 3]])
    assert open_scene([path]).positions == (0, 1, 2, 3)
    with pytest.raises(InputError, match="has 2 bands called 'QA'"):
        read([path], bands=("QA",))


def test_masks_add_up_and_areas_unite(tmp_path):
    image, rows = noise(), np.indices((40, 50))[0]
    image[2] = np.where(rows == 1, 4, 1)
    path = write_raster(tmp_path / "a.tif", image)
    cloud = write_raster(tmp_path / "m.tif", np.where(rows == 2, 4, 1).astype("uint8"))
    drawn, north, south = (
        write_shapes(tmp_path / f"{row}.gpkg", [cells(row, 0, height, 50)]) for row, height in ((3, 1), (0, 5), (38, 2))
    )
    options = options_of(SceneOptions, {"mask": [3, cloud, drawn], "mask_values": 4, "area": (north, south)})
    values, valid = read_whole(open_scene([path], options))
    assert len(values) == 2
    np.testing.assert_array_equal(valid, np.isin(rows, (0, 4, 38, 39)))
    assert options_of(SceneOptions, {"mask": 3, "area": north}) == SceneOptions(mask=("3",), area=(str(north),))


def test_a_marker_declared_with_few_digits_still_marks(tmp_path):
    image = noise(dtype="float32")
    image[1, 9, 9] = np.finfo("float32").min
    assert np.argwhere(~read([write_raster(tmp_path / "a.tif", image, nodata=-3.4e38)])[1]).tolist() == [[9, 9]]


def test_an_infinity_is_refused_with_its_place_unless_it_is_nodata(tmp_path):
    image = noise(dtype="float32")
    image[1, 9, 11] = -np.inf
    path = write_raster(tmp_path / "a.tif", image)
    with pytest.raises(InputError, match="band_2 is infinite at row 9, column 11; give `nodata` inf"):
        read([path])
    assert (~read([path], nodata=np.inf)[1]).sum() == 1


def test_scale_and_offset_apply_after_nodata(tmp_path):
    image = noise(2)
    image[0, 5, 5] = 0
    path = write_raster(tmp_path / "a.tif", image, {"scales": (0.5, 2), "offsets": (-1, 0)}, nodata=0)
    values, valid = read([path])
    assert (~valid).sum() == 1
    np.testing.assert_array_equal(values, [image[0] * 0.5 - 1, image[1] * 2])
    np.testing.assert_array_equal(read([path], scale=4, offset=0)[0], image * 4)


def test_bands_are_chosen_by_number_range_or_name(tmp_path):
    path = write_raster(tmp_path / "a.tif", noise(5), {"descriptions": ["B02", "B03", "B04", "NIR", "SWIR"]})
    np.testing.assert_array_equal(read([path], bands=("nir", "b2", "2-3", 5))[0], noise(5)[[3, 0, 1, 2, 4]])
    with pytest.raises(InputError, match="no band '6'; give a number from 1 to 5 or one of 'B02', 'B03'"):
        read([path], bands=(6,))
    with pytest.raises(InputError, match="names NIR 2 times"):
        read([path], bands=(4, "nir"))


def test_a_mask_band_leaves_pixels_out_and_is_no_feature(tmp_path):
    image = noise()
    image[2] %= 5
    path = write_raster(tmp_path / "a.tif", image, {"descriptions": ["red", "nir", "Fmask"]})
    values, valid = read([path], mask=("fmask",))
    assert len(values) == 2
    np.testing.assert_array_equal(valid, image[2] == 0)
    np.testing.assert_array_equal(read([path], mask=("3",), mask_values=(2, 4))[1], ~np.isin(image[2], (2, 4)))
    assert "give `mask` 3" in open_scene([path]).notes[0]


def test_masks_and_areas_come_from_rasters_on_any_grid_or_from_polygons(tmp_path):
    path, inside = write_raster(tmp_path / "a.tif", noise()), np.zeros((40, 50), bool)
    inside[10:20, 20:40] = True
    raster = write_raster(tmp_path / "m.tif", inside[::2, ::2].astype("uint8"), transform=shifted(0, 0, 20), nodata=0)
    for file in (raster, write_shapes(tmp_path / "m.gpkg", [cells(10, 20, 10, 20)])):
        np.testing.assert_array_equal(read([path], area=(str(file),))[1], inside)
        np.testing.assert_array_equal(read([path], mask=(str(file),))[1], ~inside)


@pytest.mark.parametrize("interleave", ["bsq", "bil", "bip"])
def test_envi_opens_by_header_or_data_and_drops_bad_bands(tmp_path, interleave):
    data, header = write_raster(tmp_path / "a.dat", noise(), driver="ENVI", interleave=interleave), tmp_path / "a.hdr"
    header.write_text(header.read_text() + "bbl = {\n 1.0, 0.000000e+000,\n 1}\n")
    for paths in ([data], [header], [data, header]):
        np.testing.assert_array_equal(read(paths)[0], noise()[[0, 2]])


@pytest.mark.parametrize(
    ("name", "driver"),
    [
        ("a.dat", "ENVI"),
        ("a.bil", "EHdr"),
        ("a.tif", "GTiff"),
        ("a.png", "PNG"),
        ("a.jpg", "JPEG"),
        ("a.img", "HFA"),
        ("a.jp2", "JP2OpenJPEG"),
    ],
)
@pytest.mark.parametrize("behind_vrt", [False, True])
def test_a_truncated_file_is_refused(tmp_path, name, driver, behind_vrt):
    path = write_raster(tmp_path / name, noise(3, 200, 200, "uint8"), driver=driver)
    rasterio.shutil.copy(path, tmp_path / "a.vrt", driver="VRT")
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])
    with pytest.raises(InputError, match=r"cut short|cannot be read"):
        read([tmp_path / "a.vrt" if behind_vrt else path])


def test_an_unfinished_download_of_jpeg_2000_is_refused(tmp_path):
    path = write_raster(tmp_path / "a.jp2", noise(3, 200, 200, "uint8"), driver="JP2OpenJPEG")
    whole = path.read_bytes()
    path.write_bytes(whole[: len(whole) * 3 // 4].ljust(len(whole), b"\0"))
    with pytest.raises(InputError, match="ends in zeros"):
        read([path])


def test_an_envi_header_with_too_small_a_type_is_refused(tmp_path):
    write_raster(tmp_path / "a.dat", noise(dtype="float32"), driver="ENVI")
    header = tmp_path / "a.hdr"
    header.write_text(header.read_text().replace("data type = 4", "data type = 2"))
    with pytest.raises(InputError, match="does not fit its header"):
        open_scene([header])


def test_what_is_no_scene_is_refused_with_the_cause(tmp_path):
    (tmp_path / "empty.tif").touch()
    write_raster(tmp_path / "complex.tif", noise(dtype="complex64"))
    with rasterio.open(write_raster(tmp_path / "map.tif", noise(1, dtype="uint8")), "r+") as target:
        target.write_colormap(1, {1: (255, 0, 0)})
    causes = {
        "empty": "cannot be read as a raster",
        "absent": "does not exist",
        "complex": "complex",
        "map": "colour table",
    }
    for name, cause in causes.items():
        with pytest.raises(InputError, match=f"{name}.tif.*{cause}"):
            open_scene([tmp_path / f"{name}.tif"])


def test_a_scene_pickles_and_reads_alike_on_many_threads(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scene = open_scene([write_raster("a.tif", noise(), compress="deflate", **TILES)])
    monkeypatch.chdir("/")
    copy = pickle.loads(pickle.dumps(scene))
    with ThreadPoolExecutor(4) as pool:
        blocks = list(pool.map(copy.read, [Piece(row, 0, 1, 50) for row in range(40)]))
    np.testing.assert_array_equal(np.concatenate([block.values for block in blocks], axis=1), noise())


@pytest.mark.parametrize("form", ["plain", "lazy", "masked", "dataset", "bands last"])
def test_an_xarray_object_reads_as_its_file_does(tmp_path, form):
    image = noise()
    image[1, 12, 13] = 0
    path = write_raster(tmp_path / "a.tif", image, {"descriptions": ["a", "b", "c"]}, nodata=0)
    array = rioxarray.open_rasterio(path, masked=form == "masked", chunks=16 if form == "lazy" else None)[:, 10:]
    if form == "dataset":
        array = xarray.Dataset({name: array.isel(band=band, drop=True) for band, name in enumerate("abc")})
    scene = open_scene(array.transpose("y", "x", "band") if form == "bands last" else array)
    values, valid = read_whole(scene)
    assert scene.names == ("a", "b", "c")
    assert scene.grid.transform == shifted(10, 0)
    assert scene.grid.crs is not None
    assert scene.grid.shares_crs(open_scene([path]).grid)
    assert np.argwhere(~valid).tolist() == [[2, 13]]
    np.testing.assert_array_equal(values[:, valid], image[:, 10:][:, valid])


@pytest.mark.parametrize("block", [(1, 12_000), (256, 256), (512, 512), (1024, 1024), (12_000, 12_000)])
@pytest.mark.parametrize("pixel_bytes", [1, 24, 800])
def test_pieces_cover_the_grid_and_stay_small(block, pixel_bytes):
    pieces = list(fit_tiling(Grid(12_000, 12_000, TRANSFORM, None), block, pixel_bytes))
    assert sum(piece.height * piece.width for piece in pieces) == 12_000**2
    assert pieces[0].height * pieces[0].width * pixel_bytes <= 1.2 * MOST_PIECE_BYTES


@pytest.mark.parametrize(
    ("name", "valid"), [("RGB.byte.tif", 382_405), ("float_nan.tif", 5), ("rotated.tif", 150), ("all-nodata.tif", 0)]
)
def test_rasterios_awkward_files(shared, name, valid):
    assert read([shared / "rasters" / name])[1].sum() == valid


@pytest.mark.parametrize(("dtype", "fill"), [("int16", -9999), ("float32", -32768), ("float32", -3.4e38)])
def test_an_undeclared_hole_of_an_unmistakable_value_is_nodata(tmp_path, dtype, fill):
    image = noise(dtype=dtype)
    image[:, 9, 11] = fill
    path = write_raster(tmp_path / "a.tif", image)
    assert np.argwhere(~read([path])[1]).tolist() == [[9, 11]]
    assert read([path], nodata="none")[1].all()


def test_the_side_files_that_a_shell_pattern_brings_are_no_bands(tmp_path):
    write_raster(tmp_path / "a.tif", noise())
    (tmp_path / "a.tif.aux.xml").write_text("<PAMDataset/>")
    write_raster(tmp_path / "a.tif.ovr", noise()[:, ::2, ::2], driver="GTiff")
    np.testing.assert_array_equal(read(sorted(tmp_path.iterdir()))[0], noise())
