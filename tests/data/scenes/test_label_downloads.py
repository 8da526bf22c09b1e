"""Labels as GBIF, Earth Engine, GeoParquet, Google Earth and ENVI give them."""

import json
import zipfile
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import shapely
from job_inputs import lake, write_scene
from numpy.testing import assert_array_equal
from pyproj import CRS
from rasterio import Affine
from scene_files import TRANSFORM, UTM, at, cells, write_raster

import limen
from limen import InputError
from limen.data.options import LabelOptions
from limen.data.scenes.grid import Grid
from limen.data.scenes.labels.opening import open_labels

pytestmark = pytest.mark.usefixtures("scratch")
DEGREES = Grid(10, 10, Affine(1, 0, 10, 0, -1, 50), CRS(4326).to_wkt())
METRES = Grid(10, 10, TRANSFORM, CRS(UTM).to_wkt())
CORE = '<archive xmlns="http://rs.tdwg.org/dwc/text/"><core rowType="http://rs.tdwg.org/dwc/terms/{}">'
CORE += "<files><location>occurrence.txt</location></files></core></archive>"


def marks(path, grid=DEGREES, **options):
    """For each class, the flat positions of its pixels."""
    labels = open_labels(path, grid, LabelOptions(**options))
    classes = labels.burn(grid.whole).classes
    return {name: np.flatnonzero(classes == position).tolist() for position, name in enumerate(labels.classes)}


def records(species=("Sitta europaea",) * 6):
    """Down the diagonal. The quotes are mere text, and the last record is of an absence."""
    places = ['"by the weir', "wood", 'oak, 12" thick"', '"Long" Lane', '"ditch', "wood"]
    remarks = ["", "", "", "", 'sic"', ""]
    rows = [
        f"{n}\tAves\t{species[n]}\t{places[n]}\t{remarks[n]}\t{status}\t{49.5 - n}\t{10.5 + n}\n"
        for n, status in enumerate(["PRESENT"] * 5 + ["ABSENT"])
    ]
    header = "gbifID\tclass\tspecies\tlocality\tremarks\toccurrenceStatus\tdecimalLatitude\tdecimalLongitude\n"
    return header + "".join(rows)


def zipped(members, path="download.zip"):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return path


def test_each_form_of_a_gbif_download_gives_its_presences():
    Path("0012.csv").write_text(records())
    archive = {"meta.xml": CORE.format("Occurrence"), "occurrence.txt": records(), "verbatim.txt": "a\n1\n"}
    zipfile.ZipFile(zipped(archive, "archive.zip")).extractall("archive")
    for path in ("0012.csv", zipped({"0012.csv": records(), "__MACOSX/._0012.csv": ""}), "archive.zip", "archive"):
        assert marks(path) == {None: [0, 11, 22, 33, 44]}
    assert "absence: 1 in archive.zip" in open_labels("archive.zip", DEGREES).notes[0]
    assert marks("archive.zip", label="occurrenceStatus") == {"ABSENT": [55], "PRESENT": [0, 11, 22, 33, 44]}


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"a.csv": records(["Pica pica", "Parus major"] * 3)}, "give `label` species"),
        ({"a.csv": records().replace("PRESENT", "ABSENT")}, "only records of absence"),
        ({"a.csv": records(), "b.csv": records()}, "holds 2 tables"),
        ({"meta.xml": CORE.format("Event"), "occurrence.txt": records()}, "no archive of occurrences"),
        ({"meta.xml": CORE.format("Occurrence")}, "download it again"),
    ],
)
def test_a_download_that_is_open_to_doubt_is_refused(members, message):
    with pytest.raises(InputError, match=message):
        marks(zipped(members))


def test_earth_engines_shapes_come_before_its_coordinates_unless_they_are_empty():
    def table(*shapes, **more):
        pd.DataFrame({"cover": [1, 2], ".geo": list(map(json.dumps, shapes)), **more}).to_csv("t.csv", index=False)
        return "t.csv"

    box, centres = shapely.box(10, 49, 12, 50).__geo_interface__, {"longitude": [13.5, 14.5], "latitude": [49.5] * 2}
    point, empty = {"type": "Point", "coordinates": [10.5, 48.5]}, {"type": "MultiPoint", "coordinates": []}
    assert marks(table({"geodesic": False, **box}, point, **centres), label="cover") == {"1": [0, 1], "2": [10]}
    assert marks(table(empty, empty, **centres)) == {None: [3, 4]}
    named = {"crs": {"type": "name", "properties": {"name": UTM}}, "type": "Point", "coordinates": at(2.5, 3.5)}
    assert marks(table(named, empty), METRES) == {None: [23]}
    for shapes, message in (
        ((empty, empty), "geometries: true"),
        ((named, point), "one CRS"),
        ((point, 5), "record 2"),
    ):
        with pytest.raises(InputError, match=message):
            marks(table(*shapes))


@pytest.mark.parametrize("encoding", ["WKB", "geoarrow"])
@pytest.mark.parametrize(
    "shapes",
    [
        [shapely.Point(at(0.5, 1.5)), None, shapely.Point(at(2.5, 0.5))],
        [shapely.MultiPolygon([cells(0, 1, 1, 1)]), None, shapely.MultiPolygon([cells(2, 0, 1, 1)])],
    ],
)
def test_geoparquet_keeps_its_crs_and_the_types_of_its_labels(encoding, shapes):
    frame = gpd.GeoDataFrame({"cover": [10, 10, 9], "x": 0, "y": 0}, geometry=shapes, crs=UTM).to_crs(3035)
    Path("parts").mkdir()
    for path, rows in (("all.parquet", frame), ("parts/1.parquet", frame[:2]), ("parts/2.parquet", frame[2:])):
        rows.rename_geometry("outline").to_parquet(path, geometry_encoding=encoding, write_covering_bbox=True)
    for path in ("all.parquet", "parts"):
        assert list(marks(path, METRES, label="cover").items()) == [(9, [20]), (10, [1])]


def test_geoparquet_without_a_crs_is_in_degrees_and_a_broken_description_is_refused():
    def file(description):
        rows = pa.table({"g": [shapely.Point(11.5, 48.5).wkb]}, metadata={"geo": json.dumps(description)})
        pq.write_table(rows, "a.parquet")
        return "a.parquet"

    labels = open_labels(file({"primary_column": "g", "columns": {"g": {"encoding": "WKB"}}}), DEGREES)
    assert not labels.notes and labels.points[:2].T.tolist() == [[1, 1]]
    with pytest.raises(InputError, match="as GeoParquet does"):
        marks(file({"columns": {}}))


@pytest.mark.parametrize("crs", ["EPSG:3035", CRS(3035).to_json_dict()])
def test_parquets_own_type_for_geometry_gives_its_crs(crs):
    class Wkb(pa.ExtensionType):
        def __init__(self):
            super().__init__(pa.binary(), "geoarrow.wkb")

        def __arrow_ext_serialize__(self):
            return json.dumps({"crs": crs}).encode()

        @classmethod
        def __arrow_ext_deserialize__(cls, *_):
            return cls()

    shapes = gpd.GeoSeries([shapely.Point(at(2.5, 3.5))], crs=UTM).to_crs(3035).to_wkb()
    pq.write_table(pa.table({"g": Wkb().wrap_array(pa.array(shapes))}), "a.parquet", store_schema=False)
    assert marks("a.parquet", METRES) == {None: [23]}


def placemark(column, name="pin"):
    return f"<Placemark><name>{name}</name><Point><coordinates>{10.5 + column},49.5,0</coordinates></Point></Placemark>"


def folder(name, *inside):
    return f"<Folder><name>{name}</name>{''.join(inside)}</Folder>"


@pytest.mark.parametrize("path", ["sites.kml", "sites.kmz"])
def test_the_folders_of_kml_are_its_classes(path):
    years = [
        folder(year, folder("Wald", placemark(n)), folder("Süßwasser", placemark(n + 2))) for n, year in enumerate("ab")
    ]
    text = f'<kml xmlns="http://www.opengis.net/kml/2.2"><Document><name>Sites</name>{"".join(years)}'
    text += f"{folder('spare')}{placemark(7, 'car')}</Document></kml>"
    zipped({"doc.kml": text}, path) if path.endswith("z") else Path(path).write_text(text, encoding="utf-8")
    assert marks(path) == {"Süßwasser": [2, 3], "Wald": [0, 1]}
    assert "want of a label: 1" in open_labels(path, DEGREES).notes[1]
    assert marks(path, layer="wald") == {None: [0, 1]}
    assert marks(path, label="name") == {"car": [7], "pin": [0, 1, 2, 3]}


@pytest.mark.parametrize("key", ["class names", "Class Names"])
def test_envi_classes_go_by_name_or_by_code(key):
    codes = np.zeros(lake().shape, "u1")
    codes[45:55, 50:70], codes[:8, :30], codes[80:] = 1, 2, 3
    write_raster("roi.img", codes, driver="ENVI")
    header = Path("roi.hdr").read_text().replace("ENVI Standard", "ENVI Classification")
    Path("roi.hdr").write_text(f"{header}classes = 4\n{key} = {{\n Unclassified, Open water,\n Land, Masked Pixels}}\n")
    assert list(marks("roi.hdr", Grid(*codes.shape, TRANSFORM, METRES.crs))) == ["Open water", "Land"]
    by_name, by_code = (
        limen.find(write_scene(), examples="roi.img", class_=name, statistic="gaussian") for name in ("open water", 1)
    )
    assert by_name["class"] == "Open water"
    assert_array_equal(by_name.map, by_code.map)
    assert limen.check(write_raster("other.tif", 2 - lake().astype("u1")), "roi.img")["overall_accuracy"] == 1
