import gc
import json
import os
import shutil
import tempfile
import threading
import zipfile
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest
import rasterio
from product_files import LAKE, LAND, LOSSLESS, SIDE, item, lake_examples, landsat, reflectance, rows, sentinel
from scene_files import NORTH, UTM, WEST, noise, read_raster, read_whole, shifted, write_raster

import limen
from limen.data.scenes.grid import Piece
from limen.data.scenes.opening import open_scene
from limen.data.scenes.options import SceneOptions
from limen.data.scenes.products.sentinel2 import NAMES, OF_THE_AIR
from limen.data.scenes.read import spool
from limen.data.scenes.read.rasters import RasterFile
from limen.errors import InputError

pytestmark = pytest.mark.usefixtures("scratch")
CLOUD = rows(12, 24)
SCALED = {"raster:bands": [{"nodata": 0, "scale": 1e-4, "offset": -0.1}]}


def valid_in(data, **options):
    return read_whole(open_scene(data, SceneOptions(**options)))[1]


def assert_is_the_ground(data, seed=0, cloud=CLOUD):
    scene = open_scene(data)
    values, valid = read_whole(scene)
    assert scene.names == tuple(LAND)
    np.testing.assert_array_equal(valid, ~cloud)
    for band, name in enumerate(["blue", "green", "red", "nir"]):
        np.testing.assert_allclose(values[band][valid], reflectance(name, seed)[valid], atol=6e-5)


@pytest.mark.parametrize("level", ["1C", "2A"])
@pytest.mark.parametrize("baseline", ["02.14", "05.09"])
def test_sentinel_gives_reflectance_without_cloud(level, baseline):
    assert_is_the_ground(sentinel(level=level, baseline=baseline, cloud=CLOUD))


def test_sentinel_opens_in_each_form():
    root = sentinel(cloud=CLOUD)
    assert_is_the_ground(root / "MTD_MSIL2A.xml")
    assert_is_the_ground(shutil.make_archive("a download", "zip", ".", root))
    assert_is_the_ground([root, "a download.zip"])


@pytest.mark.parametrize(("satellite", "level"), [("LC08", "L2SP"), ("LT05", "L2SP"), ("LC08", "L1TP")])
def test_landsat_gives_reflectance_without_cloud(satellite, level):
    assert_is_the_ground(landsat(satellite=satellite, level=level, cloud=CLOUD), 20200601)


def test_landsat_opens_in_each_form():
    folder = landsat(cloud=CLOUD)
    for data in (*folder.glob("*MTL*"), shutil.make_archive("a", "tar", folder), sorted(folder.iterdir())):
        assert_is_the_ground(data, 20200601)


def test_bands_answer_to_the_names_that_all_products_share():
    newer, older = landsat(), landsat("20200609", "LT05")
    assert open_scene(newer, SceneOptions(bands=("B4,SR_B5", "swir16"))).names == ("red", "nir", "swir16")
    assert open_scene(sentinel(), SceneOptions(bands=("b1", "B04"))).names == ("coastal", "red")
    with pytest.raises(InputError, match="no band 'B4'"):
        open_scene([newer, older], SceneOptions(bands=("B4",)))
    with pytest.raises(InputError, match="quality layer"):
        open_scene(newer, SceneOptions(bands=("red", "QA_PIXEL")))


def test_a_model_carries_across_the_baseline_and_remembers_its_flags():
    snowy = np.where(rows(0, 6), 11, 4)
    old = sentinel("20210601", baseline="03.00", scl=snowy)
    result = limen.find(old, "old.tif", examples=lake_examples(), mask="SCL:snow", model="model.json")
    limen.apply("model.json", sentinel(scl=snowy), "new.tif")
    np.testing.assert_array_equal(read_raster("new.tif"), np.where(rows(0, 6), 255, LAKE))
    assert "red (B04)" in str(result) and "Masked by SCL: snow" in str(result)


def test_a_scale_given_for_plain_files_is_not_forced_on_a_product():
    stored = np.array([reflectance(name, 20200601) * 10_000 for name in LAND]).astype("u2")
    image = write_raster("a.tif", stored, {"descriptions": list(LAND)})
    limen.apply(limen.find(image, "b.tif", examples=lake_examples(), scale=1e-4), landsat(), "c.tif")
    np.testing.assert_array_equal(read_raster("c.tif"), LAKE)


def test_masks_add_to_the_products_own_unless_that_is_turned_off():
    flags = {"dilated": 1, "cirrus": 2, "cloud": 3, "shadow": 4, "snow": 5, "clear": 6, "water": 7}
    folder = landsat(quality=np.tile(1 << np.arange(SIDE)[:, None] % 8, SIDE))

    def kept(**options):
        return {name for name, bit in flags.items() if valid_in(folder, **options)[bit].all()}

    assert kept() == {"snow", "clear", "water"}
    assert kept(mask=("QA_PIXEL:snow", "qa_pixel:bit7")) == {"clear"}
    assert kept(mask=("none",)) == set(flags)
    assert kept(mask=("none", "QA_PIXEL:cloud, shadow")) == set(flags) - {"cloud", "shadow"}
    assert kept(mask=("QA_PIXEL",), mask_values=("8,16",)) == set(flags) - {"cloud", "shadow"}
    with pytest.raises(InputError, match=r"no flag 'fog'.*'dilated'"):
        kept(mask=("QA_PIXEL:fog",))


def test_a_products_loose_files_are_masked_by_the_cloud_layer_among_them():
    files = sorted(landsat(cloud=CLOUD).glob("*.TIF"))
    assert len(open_scene(files).names) == 6
    np.testing.assert_array_equal(valid_in(files), ~CLOUD)
    np.testing.assert_array_equal(valid_in(files[1:], mask=(f"{files[0]}:bit3",)), ~CLOUD)


def refused(data, message, **options):
    examples, before = lake_examples(), set(os.listdir())  # noqa: PTH208
    with pytest.raises(InputError, match=message):
        limen.find(data, "map.tif", examples=examples, model="model.json", **options)
    assert set(os.listdir()) == before  # noqa: PTH208


def test_an_incomplete_product_is_refused_unless_the_user_says_what_to_do():
    root = sentinel()
    next(root.rglob("*B11*")).unlink()
    refused(root, r"incomplete: it lacks 'T33TWK_B11_20m.jp2'.*`bands`")
    assert valid_in(root, bands=("red", "nir")).all()
    next(root.rglob("*SCL*")).unlink()
    refused(root, r"lacks 'T33TWK_SCL_20m.jp2'.*`mask` none", bands="red,nir")
    (root / "MTD_MSIL2A.xml").write_text((root / "MTD_MSIL2A.xml").read_text()[:200])
    refused(root, "damaged or no Sentinel-2 product")
    (root / "MTD_MSIL2A.xml").unlink()
    refused(root, "has no MTD_MSIL1C.xml or MTD_MSIL2A.xml")


@pytest.mark.parametrize("form", ["zip", "tar"])
def test_a_download_that_broke_off_is_refused(form):
    archive = Path(shutil.make_archive("a", form, landsat()))
    archive.write_bytes(archive.read_bytes()[: archive.stat().st_size // 2 + 100])
    refused(archive, "download it again")


def test_products_that_are_all_cloud_or_of_two_levels_are_refused():
    cloudy = [landsat(day, cloud=rows(0, SIDE)) for day in ("20200601", "20200701")]
    refused(cloudy[0], "no clear pixel once QA_PIXEL has masked cloud")
    refused(cloudy, "no clear pixel on any date")
    refused([landsat("20200801"), landsat("20200901", level="L1TP")], "give products of one level")


def test_products_side_by_side_are_one_image():
    scene = open_scene([landsat(), landsat("20200608", columns=40)])
    assert scene.names == tuple(LAND) and scene.grid[:2] == (SIDE, SIDE + 40) and read_whole(scene)[1].all()


@pytest.mark.parametrize(
    "form",
    [
        {"declared": SCALED},
        {"declared": {"nodata": 0, "raster:scale": 1e-4, "raster:offset": -0.1, "bands": [{"name": "B"}]}},
        {},
        {"offset": 0, "properties": {"s2:processing_baseline": "03.00"}},
        {"offset": 0, "declared": SCALED, "properties": {"earthsearch:boa_offset_applied": True}},
        {"offset": 0, "declared": SCALED, "properties": {"earthsearch:boa_offset_applied": False}},
        {"declared": SCALED, "properties": {"earthsearch:boa_offset_applied": False}},
    ],
)
def test_items_of_each_catalogue_give_the_same_reflectance(form):
    assert_is_the_ground(item(cloud=CLOUD, **form))


def test_an_item_of_an_unknown_mission_is_read_as_it_declares():
    write_raster("a.tif", noise(2))
    bands = {
        "eo:bands": [{"common_name": "red"}, {"common_name": "nir"}],
        "raster:bands": [{"scale": 2}, {"offset": 1}],
    }
    assets = {"image": {"href": "a.tif", **bands}, "angles": {"href": write_raster("angles.tif", noise(1))}}
    content = {"type": "Feature", "stac_version": "1.0.0", "id": "a", "properties": {}, "assets": assets}
    Path("a.json").write_text(json.dumps(content))
    scene = open_scene("a.json")
    assert scene.names == ("red", "nir")
    np.testing.assert_array_equal(read_whole(scene)[0], [noise(2)[0] * 2, noise(2)[1] + 1])


def test_an_item_of_harmonised_landsat_and_sentinel_has_its_names_and_clouds():
    layers = {"B04": noise(1), "B05": noise(1), "SZA": noise(1), "Fmask": (noise(1) % 2 * 8 + 64).astype("u1")}
    assets = {key: {"href": write_raster(f"HLS.L30.T33TWK.{key}.tif", values)} for key, values in layers.items()}
    content = {"type": "Feature", "stac_version": "1.0.0", "id": "HLS.L30.T33TWK", "properties": {}, "assets": assets}
    Path("a.json").write_text(json.dumps(content))
    assert open_scene("a.json").names == ("red", "nir")
    np.testing.assert_array_equal(valid_in("a.json"), noise(1)[0] % 2 == 0)


@contextmanager
def serving(fails=lambda path, start: False):
    """The working folder on a loopback server that answers range requests."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            path = Path(self.path.partition("?")[0][1:])
            if not path.is_file():
                return self.send_error(404)
            content = path.read_bytes()
            first, last = map(int, self.headers.get("Range", f"bytes=0-{len(content)}")[6:].split("-"))
            part = content[first : last + 1]
            self.send_response(206 if "Range" in self.headers else 200)
            self.send_header("Content-Range", f"bytes {first}-{first + len(part) - 1}/{len(content)}")
            self.send_header("Content-Length", str(len(part)))
            self.end_headers()
            if self.command == "GET":
                self.wfile.write(part[: len(part) // 2] if fails(path, first) else part)
            return None

        do_HEAD = do_GET

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def test_an_item_and_an_mtl_open_by_their_addresses():
    path, folder = item(cloud=CLOUD), landsat(cloud=CLOUD)
    with serving() as address:
        assert_is_the_ground(f"{address}/{path}?signature=secret")
        assert_is_the_ground(f"{address}/{folder}/{folder}_MTL.txt", 20200601)
        assert "secret" not in str(limen.find(f"{address}/{path}?sig=secret", "a.tif", examples=lake_examples()))
        refused(f"{address}/absent.json", "404")


def test_a_server_that_fails_midway_leaves_nothing():
    path = item(repeat=12)
    failing = ["nir.tif"]
    with serving(lambda path, start: path.name in failing and start > 0) as address:
        refused(f"{address}/{path}", r"the server failed while .*nir\.tif was read")
        failing.clear()
        assert valid_in(f"{address}/{path}").all()
    with serving(lambda path, start: path.suffix == ".json") as address:
        refused(f"{address}/{path}", "item.json cannot be read")


def test_an_item_from_a_server_names_no_local_file():
    path = item()
    path.write_text(path.read_text().replace("./red.tif", path.with_name("red.tif").absolute().as_uri()))
    with serving() as address:
        refused(f"{address}/{path}", "names the local file")


@pytest.mark.parametrize(("room", "decodings"), [(1 << 20, 4), (40_000, None), (100, None)])
def test_the_spool_decodes_a_block_once_and_is_right_when_it_is_full(monkeypatch, room, decodings):
    monkeypatch.setattr(spool, "MOST_BYTES", room)
    monkeypatch.setattr(spool, "_SPOOL", spool.Spool())
    image, calls = noise(1, 250, 200), []
    file = RasterFile(write_raster("a.tif", image, tiled=True, blockxsize=128, blockysize=128))
    monkeypatch.setattr(file, "read", lambda *given, read=file.read: calls.append(given) or read(*given))
    raster = spool.Spooled(file)
    for row, column in np.random.default_rng(0).integers(0, 150, (30, 2)).tolist():
        np.testing.assert_array_equal(
            raster.read([0], Piece(row, column, 60, 50)), image[:, row : row + 60, column : column + 50]
        )
    assert len(calls) == decodings if decodings else len(calls) > 4


@pytest.mark.parametrize("form", ["zip", "tar"])
def test_an_archive_opens_by_its_address(form):
    folder = sentinel(cloud=CLOUD) if form == "zip" else landsat(cloud=CLOUD)
    archive = Path(shutil.make_archive("product", form, ".", folder)).name
    with serving() as address:
        assert_is_the_ground(f"{address}/{archive}?signature=secret", 0 if form == "zip" else 20200601)
        assert "secret" not in str(limen.find(f"{address}/{archive}?sig=secret", examples=lake_examples()).summary)
        refused(f"{address}/absent.{form}", "404")
        refused(f"{address}/product.tar.gz", "download it")
    with serving(lambda path, start: start > 0) as address:
        refused(f"{address}/{archive}", "cannot be read.*try again|the server failed")


@pytest.mark.parametrize("cloud", [1, 255])
def test_a_yes_or_no_mask_may_be_called_scl(cloud):
    image, mask = noise(2, SIDE, SIDE), (CLOUD * cloud).astype("u2")
    stack = write_raster("stack.tif", np.array([*image, mask]), {"descriptions": ["red", "nir", "SCL"]})
    np.testing.assert_array_equal(valid_in(stack, mask=("SCL",)), ~CLOUD)
    assert valid_in(stack).all()
    np.testing.assert_array_equal(
        valid_in(write_raster("a.tif", image), mask=(write_raster("SCL_clouds.tif", mask),)), ~CLOUD
    )


def test_a_model_of_the_first_release_is_not_masked_by_a_layer_that_it_ignored():
    stored = Path(__file__).parents[2] / "models" / "version_1"
    model = next(stored.glob("*scene.json"))
    with rasterio.open(stored / "scene.tif") as scene:
        values, names, nodata = scene.read(), [*scene.descriptions, "SCL"], scene.nodata
    scl = np.full_like(values[:1], 4)
    scl[:, :5] = 9
    stack = write_raster("stack.tif", np.concatenate([values, scl]), {"descriptions": names}, nodata=nodata)
    found = limen.apply(model, stack, bands=f"1-{len(values)}").map.values
    np.testing.assert_array_equal(found, limen.apply(model, stored / "scene.tif").map.values)


def test_a_job_gives_back_the_disk_that_its_blocks_took(monkeypatch):
    files = []
    monkeypatch.setattr(spool, "_SPOOL", spool.Spool())
    monkeypatch.setattr(
        tempfile, "TemporaryFile", lambda make=tempfile.TemporaryFile, **how: files.append(make(**how)) or files[-1]
    )
    result = limen.find([sentinel(cloud=CLOUD), sentinel("20230701", "2A")], examples=lake_examples())
    assert files and all(file.closed for file in files)
    assert read_whole(result.data)[1].all() and not files[-1].closed
    del result
    gc.collect()
    assert files[-1].closed


def test_both_sensors_of_hls_have_one_near_infrared_and_one_scale():
    def granule(sensor, day, layers):
        name = f"HLS.{sensor}.T33TWK.{day}"
        assets = {key: {"href": write_raster(f"{name}.{key}.tif", values)} for key, values in layers.items()}
        content = {"type": "Feature", "stac_version": "1.0.0", "id": name, "assets": assets}
        Path(f"{sensor}.json").write_text(json.dumps(content | {"properties": {"datetime": day}}))
        return f"{sensor}.json"

    red, nir = noise(2, dtype="i2")
    items = [
        granule("L30", "2020-05-01", {"B04": red, "B05": nir}),
        granule("S30", "2020-06-01", {"B04": red, "B08": 9 * nir, "B8A": nir}),
    ]
    np.testing.assert_allclose(read_whole(open_scene(items))[0], np.array([red, red, nir, nir]) * 1e-4, rtol=1e-5)


def test_bands_inherit_from_their_asset_and_item_and_may_share_a_common_name():
    image = noise(3)
    keys = [{"eo:common_name": "rededge"}, {"eo:common_name": "rededge"}, {"raster:scale": 3}]
    assets = {
        f"b{n}": {"href": write_raster(f"{n}.tif", image[n]), "eo:center_wavelength": 0.7 + n / 50, **own}
        for n, own in enumerate(keys)
    }
    content = {"type": "Feature", "stac_version": "1.1.0", "id": "a", "assets": assets}
    Path("a.json").write_text(json.dumps(content | {"properties": {"raster:scale": 2}}))
    np.testing.assert_array_equal(read_whole(open_scene("a.json"))[0], image * np.array([2, 2, 3])[:, None, None])


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
def test_a_model_from_gdals_own_stack_of_a_product_gets_that_again():
    root, names = Path("S2B_MSIL1C_20200601T100000_N0209_R022_T33TWK_20200601T130000.SAFE"), [*NAMES]
    files = [f"GRANULE/L1C_T33TWK_A000001_20200601T100000/IMG_DATA/T33TWK_20200601T100000_{name}" for name in names]
    (root / files[0]).parent.mkdir(parents=True)
    for number, (name, file) in enumerate(zip(names, files, strict=True)):
        step = 1 if name in ("B02", "B03", "B04", "B08") else 6 if name in OF_THE_AIR else 2
        values = noise(1, SIDE, SIDE, seed=number) + np.uint16(100) * (LAKE & (name == "B04"))
        write_raster(root / f"{file}.jp2", values[:, ::step, ::step], transform=shifted(0, 0, 10 * step), **LOSSLESS)
    (root / "MTD_MSIL1C.xml").write_text(
        '<n1:Level-1C_User_Product xmlns:n1="https://psd-14.sentinel2.eo.esa.int/PSD/User_Product_Level-1C.xsd">'
        f"<n1:General_Info><Product_Info><PRODUCT_URI>{root}</PRODUCT_URI><PRODUCT_TYPE>S2MSI1C</PRODUCT_TYPE>"
        "<Query_Options><PRODUCT_FORMAT>SAFE_COMPACT</PRODUCT_FORMAT></Query_Options><Product_Organisation>"
        f"<Granule_List><Granule>{''.join(f'<IMAGE_FILE>{file}</IMAGE_FILE>' for file in files)}</Granule>"
        "</Granule_List></Product_Organisation></Product_Info><QUANTIFICATION_VALUE>10000</QUANTIFICATION_VALUE>"
        "</n1:General_Info></n1:Level-1C_User_Product>"
    )
    sizes = "".join(
        f'<Size resolution="{m}"><NROWS>{480 // m}</NROWS><NCOLS>{480 // m}</NCOLS></Size>'
        f'<Geoposition resolution="{m}"><ULX>{WEST}</ULX><ULY>{NORTH}</ULY>'
        f"<XDIM>{m}</XDIM><YDIM>-{m}</YDIM></Geoposition>"
        for m in (10, 20, 60)
    )
    (root / files[0]).parent.with_name("MTD_TL.xml").write_text(
        f"<Level-1C_Tile_ID><Geometric_Info><Tile_Geocoding><HORIZONTAL_CS_CODE>{UTM}</HORIZONTAL_CS_CODE>{sizes}"
        "</Tile_Geocoding></Geometric_Info></Level-1C_Tile_ID>"
    )
    with rasterio.open(root / "MTD_MSIL1C.xml") as product:
        learned = limen.find(product.subdatasets, examples=lake_examples(), bands="1-4")
    assert ((learned.map == 1) == LAKE).mean() > 0.95
    np.testing.assert_array_equal(limen.apply(learned, root / "MTD_MSIL1C.xml").map, learned.map)


def test_fit_maps_later_with_an_index_of_bands_that_it_does_not_learn_from():
    labels = write_raster("labels.tif", 2 - LAKE.astype("u1"))
    result = limen.fit(landsat(), examples=labels, bands="blue", index="ndvi", max_terms=2)
    np.testing.assert_array_equal(result.map == 1, LAKE)


def test_a_folder_stands_for_its_products_whether_packed_or_not():
    Path("all").mkdir()
    for day in ("20230601", "20230701"):
        shutil.make_archive(f"all/{day}", "zip", ".", sentinel(day))
    Path("all/backup.zip").touch()
    assert len(open_scene("all").dates) == 2
    last = Path(shutil.move(sentinel("20230801"), "all"))
    assert len(open_scene("all").dates) == 3
    (last / "MTD_MSIL2A.xml").unlink()
    with pytest.raises(InputError, match="incomplete"):
        open_scene("all")


def test_a_zip_that_fails_its_checksum_is_refused():
    root = sentinel()
    with zipfile.ZipFile("product.zip", "w") as archive:
        for file in root.rglob("*.*"):
            archive.write(file)
    red = next(root.rglob("*B04*")).read_bytes()
    Path("product.zip").write_bytes(Path("product.zip").read_bytes().replace(red, red[:-50] + bytes(50)))
    with pytest.raises(InputError, match=r"product\.zip is damaged .*B04"):
        open_scene("product.zip")


def test_another_scale_changes_the_unit_of_a_products_offset_too():
    values, _ = read_whole(open_scene(sentinel(), SceneOptions(scale=1)))
    np.testing.assert_allclose(values[2], reflectance("red") * 10_000, atol=0.51)


def test_a_model_knows_its_level_and_never_loses_all_masks_to_another():
    product = sentinel(cloud=CLOUD)
    model = limen.find(product, examples=lake_examples(), mask=["none", "SCL:cloud"], statistic="gaussian")
    applied = limen.apply(model, product, mask="SCL:snow", force=True)
    assert (applied.map.values[CLOUD] == 255).all() and "not in force" in applied["notes"][-1]
    with pytest.raises(InputError, match="holds top-of-atmosphere reflectance, and the model learned from surface"):
        limen.apply(model, sentinel(level="1C"))
