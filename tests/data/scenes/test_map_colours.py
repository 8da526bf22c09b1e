from pathlib import Path
from xml.etree import ElementTree

import pytest
import rasterio
from job_inputs import files_here, write_labels, write_scene

import limen
from limen import InputError, MapDisplay
from limen.data.scenes.maps.colours import colours_of, read_colours

pytestmark = pytest.mark.usefixtures("scratch")


def colour(name):
    return colours_of({1: name})[1]


def find(output="map.tif", **options):
    return limen.find(write_scene(), output, examples=write_labels(), class_=7, statistic="gaussian", **options)


def test_common_names_get_their_usual_colours_whatever_their_codes():
    assert [colour(name).index(max(colour(name))) for name in ("Built-up", "TreeCover", "open_water")] == [0, 1, 2]
    assert colours_of({4: "water", 9: "forest"}) == {4: colour("water"), 9: colour("forest")}
    assert colour("forested wetland") == colour("marsh") and colour("sea ice") == colour("snow")
    assert colour("non-forest") == colour("street") == colour("7") != colour("forest")


def test_no_two_classes_share_a_colour():
    names = [*(f"forest {n}" for n in range(9)), "water", "urban", *map(str, range(243))]
    assert len(set(colours_of(dict(enumerate(names, 1))).values())) == 254


@pytest.mark.parametrize("given", ["Lake, deep=navy; 0 = #ffffff", {"lake, deep": (0, 0, 128 / 255), 0: "white"}])
def test_a_colour_is_set_by_name_or_code(given):
    assert colours_of({0: "other", 1: "Lake, deep"}, read_colours(given)) == {0: (255, 255, 255), 1: (0, 0, 128)}


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("7=bleu", "'bleu' is no colour"),
        ("blue", "give CLASS=COLOUR"),
        ("sea=blue", "no class 'sea'"),
        ("7=red,7=tan", "twice"),
    ],
)
def test_a_colour_that_cannot_be_used_is_refused(given, message):
    with pytest.raises(InputError, match=message):
        find(colours=given)
    assert files_here() == ["labels.tif", "scene.tif"]


def test_the_file_its_style_and_every_picture_have_the_same_colours():
    result = find(colours={7: "#102030"})
    entries = [
        (each.get("value"), each.get("label"), each.get("color"))
        for each in ElementTree.parse("map.qml").iter("paletteEntry")
    ]
    assert entries == [("0", "other", "#e6e6e0"), ("1", "7", "#102030")]
    with rasterio.open("map.tif") as file:
        assert file.colormap(1)[1] == (16, 32, 48, 255)
    for each in (result, *(limen.check(given, "labels.tif", class_=7) for given in ("map.tif", result.map))):
        assert MapDisplay.of(each).legend[1] == ("7", (16, 32, 48))
    assert "#102030" in result._repr_html_()


def test_a_style_is_replaced_with_its_map_unless_it_is_the_users():
    find()
    Path("map.tif").unlink()
    find(colours="7=red")
    assert "#ff0000" in Path("map.qml").read_text()
    find("other.tif", scores="map.tif", overwrite=True)
    assert not Path("map.qml").exists()
    Path("map.qml").write_text("<qgis/>")
    assert "map.qml was kept" in find(overwrite=True)["notes"][-1] and Path("map.qml").read_text() == "<qgis/>"


def test_no_style_is_written_that_another_raster_would_take():
    Path("site.jp2").touch()
    assert "site.jp2" in find("site.tif")["notes"][-1] and not Path("site.qml").exists()
