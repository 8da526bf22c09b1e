"""What lies behind the page of `limen label`: its state on disk, and its tiles."""

import io

import geopandas as gpd
import numpy as np
import pytest
import shapely
from job_inputs import (
    cover_labels,
    lake,
    scene_values,
    table_columns,
    write_cover,
    write_labels,
    write_scene,
    write_table,
)
from PIL import Image
from rasterio import Affine
from scene_files import NORTH, UTM, WEST, cells, write_raster

import limen
from limen.data.scenes import grid
from limen.data.scenes.grid import Piece
from limen.frontends.app import imagery, tiles
from limen.frontends.app.session import Session
from limen.frontends.app.tiles import NATIVE, Tiles
from limen.jobs.asking.words import NONE

pytestmark = pytest.mark.usefixtures("scratch")
MIDDLE = 2 ** (NATIVE - 1)


def picture(png):
    return np.array(Image.open(io.BytesIO(png)))


def answer(session, count):
    for _ in range(count):
        session.keep_asking()
        [question, *_] = session.unanswered
        session.reply(question.id, "7" if lake()[question.row, question.column] else NONE, False)


@pytest.mark.parametrize("answers", [0, 12])
def test_the_overlay_is_the_map_that_is_written(answers):
    session = Session(write_scene(), "lake.gpkg", examples=write_labels(), class_=7, no_counter_examples=True)
    answer(session, answers)
    shown = picture(Tiles(session.inquiry.source.data).overlay(NATIVE, MIDDLE, MIDDLE, session.state, False))
    assert np.count_nonzero((shown[:96, :112, 3] > 0) != (session.write().map == 1)) <= answers // 4


@pytest.mark.parametrize("is_large", [False, True])
def test_zoomed_out_the_overlay_shows_as_much_as_is_written(monkeypatch, is_large):
    fields = np.kron(np.random.default_rng(0).random((16, 16)) < 0.25, np.ones((16, 16), bool))
    values = np.random.default_rng(1).normal(500 + 150 * fields, 80, (3, 256, 256)).astype("uint16")
    labels = write_raster("labels.tif", (fields * (np.arange(256) < 100)).astype("uint8"), nodata=0)
    session = Session(write_raster("fields.tif", values), "fields.gpkg", examples=labels)
    monkeypatch.setattr(tiles, "fits_whole", lambda scene: not is_large)
    png = Tiles(session.inquiry.source.data).overlay(NATIVE - 3, MIDDLE // 8, MIDDLE // 8, session.state, False)
    shown, written = picture(png)[:32, :32, 3] > 0, session.write().map[::8, ::8].to_numpy() == 1
    assert shown.sum() == pytest.approx(written.sum(), rel=0.1) and (shown != written).mean() <= 0.1 * is_large


def test_several_classes_are_painted_as_they_are_written():
    session = Session(write_cover(), "cover.gpkg", examples=write_raster("labels.tif", cover_labels(), nodata=0))
    shown = picture(Tiles(session.inquiry.source.data).overlay(NATIVE, MIDDLE, MIDDLE, session.state, False))
    codes = session.write().map.to_numpy()
    for choice in session.state.choices:
        assert ((shown[:96, :112] == (*choice.colour, 255)).all(axis=-1) == (codes == int(choice.name))).all()


@pytest.mark.parametrize("step", [1, 2, 4, 8])
def test_any_scale_shows_every_so_manieth_pixel(monkeypatch, step):
    monkeypatch.setattr(imagery, "_THINNED_BYTES", 5_000)
    scene = Session(write_scene(), "lake.gpkg").inquiry.source.data
    vars(scene)["tiling"] = grid.Tiling(96, 112, 21, 37)
    values, valid = imagery.Imagery(scene).window(Piece(-16, 16, 128, 128), step)
    padded = np.pad(scene_values(), ((0, 0), (16, 16), (0, 32)))[:, ::step, 16::step]
    assert (valid == (padded[0] > 0)).all() and (values * valid == padded).all()


def test_north_is_up_in_a_scene_stored_from_the_south():
    upright = Tiles(Session(write_scene(), "a.gpkg").inquiry.source.data)
    stored = write_scene("south.tif", scene_values()[:, ::-1], transform=Affine(10, 0, WEST, 0, 10, NORTH - 960))
    flipped = Tiles(Session(stored, "b.gpkg").inquiry.source.data)
    one = picture(upright.image(NATIVE, MIDDLE, MIDDLE, None, [0, 1, 2]))[:96].astype(int)
    other = picture(flipped.image(NATIVE, MIDDLE, MIDDLE - 1, None, [0, 1, 2]))[-96:]
    assert np.abs(one - other).mean() < 1
    assert flipped.in_pixels(*flipped.on_plane(70.5, 3.25)) == pytest.approx((70.5, 3.25))


def test_a_label_that_cannot_be_saved_is_not_taken(tmp_path):
    session = Session(write_scene(), "lake.gpkg")
    session.add((50, 60), "lake", "lake")
    (tmp_path / "lake.gpkg-wal").touch()
    with pytest.raises(limen.InputError, match="open in another program"):
        session.add((60, 70), "lake", "lake")
    assert len(session.state.marks) == 1


def test_two_processes_keep_each_others_labels():
    first, second = Session(write_scene(), "lake.gpkg"), Session("scene.tif", "lake.gpkg")
    first.add((50, 60), "lake", "lake")
    second.add((60, 70), "lake", "lake")
    first.add(cells(2, 2, 5, 5), NONE, "")
    assert gpd.read_file("lake.gpkg")["answer"].tolist() == ["lake", "lake", "none of these"]


def test_a_correction_in_the_file_stands_and_erasing_a_class_keeps_its_answers():
    session = Session(write_scene(), "lake.gpkg")
    session.add((50, 60), "7", "7")
    answer(session, 3)
    saved = gpd.read_file("lake.gpkg")
    saved.assign(answer=["cannot tell", *saved["answer"][1:]]).to_file("lake.gpkg")
    session.remove(1)
    resumed = Session("scene.tif", "lake.gpkg").state.summary
    assert (resumed["class"], resumed["answers"]["answered"], resumed["answers"]["cannot_tell"]) == (7, 3, 1)


def test_deleting_can_be_undone_and_an_empty_study_leaves_no_file(tmp_path):
    session = Session(write_scene(), "lake.gpkg")
    session.add((50, 60), "lake", "lake")
    session.remove(1)
    assert session.state.view is None and not (tmp_path / "lake.gpkg").exists()
    session.undo()
    assert session.state.view is not None and len(gpd.read_file("lake.gpkg")) == 1


def test_undoing_gives_back_the_same_model():
    session = Session(write_scene(), "lake.gpkg")
    for place in ((35, 50), (45, 70), (60, 45)):
        session.add(place, "lake", "lake")
    before = session.state.view.prior.pool.likeness
    session.remove(1)
    session.undo()
    assert np.array_equal(session.state.view.prior.pool.likeness, before)


def test_a_class_called_yes_can_be_chosen():
    columns = table_columns(400)
    table = write_table(columns=columns | {"known": np.where(columns["known"] == "", "", "yes")}, without=["outcome"])
    assert [choice.name for choice in Session(table, "checked.csv", label="known").state.choices] == ["yes"]


def test_a_cluster_of_points_is_erased_whole():
    places = [(40 + 12 * step, 45 + 10 * step + across) for step in range(3) for across in range(3)]
    gpd.GeoDataFrame(geometry=[cells(*place, 1, 1).centroid for place in places], crs=UTM).to_file("points.gpkg")
    session = Session(write_scene(), "lake.gpkg", examples="points.gpkg")
    cluster = max(session.state.marks, key=lambda mark: len(mark.ids))
    session.erase(cluster)
    resumed = Session("scene.tif", "lake.gpkg", examples="points.gpkg", seed=1)
    assert resumed.state.summary["examples"]["erased"] == len(cluster.ids) == 3


def test_a_shape_over_the_edge_of_a_plain_picture_stays_where_it_was_drawn():
    session = Session(write_scene(crs=None, transform=None), "lake.gpkg")
    session.add(shapely.box(50, -20, 60, 6), "lake", "lake")
    session.add((50, 60), "lake", "lake")
    assert Session("scene.tif", "lake.gpkg").state.summary["examples"]["used"] == 201


def test_a_row_is_set_against_only_the_true_examples():
    columns = table_columns(400)
    session = Session(write_table(columns=columns, without=["outcome", "known"]), "checked.csv")
    session.add(3, "bad", "bad")
    assert len(session.state.examples["bad"]) == 1


def test_questions_from_before_a_mask_are_not_asked():
    session = Session(write_scene(), "lake.gpkg")
    session.add((50, 60), "lake", "lake")
    session.keep_asking()
    masked = np.zeros(lake().shape, "uint8")
    masked[:, :40] = 1
    resumed = Session("scene.tif", "lake.gpkg", mask=write_raster("mask.tif", masked))
    resumed.keep_asking()
    assert [question.number for question in resumed.state.questions] == list(range(11, 21))
    with pytest.raises(limen.InputError, match=r"lake\.gpkg: the data does not reach example 1, or is masked"):
        Session("scene.tif", "lake.gpkg", mask=write_raster("other.tif", 1 - masked))


def test_an_example_on_the_wrong_ground_is_marked():
    session = Session(write_scene(), "lake.gpkg")
    for row, column in ((35, 50), (45, 70), (60, 45), (65, 65), (50, 55), (5, 90)):
        session.add(cells(row, column, 5, 5), "lake", "lake")
    assert [mark.number for mark in session.state.marks if mark.is_doubtful] == [6]


def test_writing_replaces_only_its_own_files_unless_told(tmp_path):
    session = Session(write_scene(), "lake.gpkg")
    session.add((50, 60), "lake", "lake")
    (tmp_path / "lake.json").write_text("someone's")
    for stem, overwrite, message in (("lake", False, "exists"), ("../lake", True, "no name"), ("scene", True, "input")):
        with pytest.raises(limen.InputError, match=message):
            session.publish(stem, overwrite)
    assert session.publish("other", False).files == session.publish("other", False).files


def test_a_class_keeps_its_place_and_a_second_click_changes_an_example():
    session = Session(write_cover(), "cover.gpkg")
    for place, name in (((10, 10), "field"), ((10, 40), "wood"), ((20, 10), "field")):
        session.add(place, name, name)
    session.remove(1)
    assert [choice.name for choice in session.state.choices] == ["field", "wood"]
    session.add((10, 40), "field", "field")
    assert gpd.read_file("cover.gpkg")["answer"].tolist() == ["field", "field"]
    session.undo()
    assert [choice.name for choice in session.state.choices] == ["field", "wood"]


def test_a_mistyped_class_goes_with_its_last_example():
    session = Session(write_scene(), "lake.gpkg")
    session.add((50, 60), "7", "7")
    session.add((5, 5), "lnad", "lnad")
    answer(session, 3)
    session.undo()
    for each in (session, Session("scene.tif", "lake.gpkg")):
        assert [choice.name for choice in each.state.choices] == ["7"] and each.summary["answers"]["answered"] == 3


def test_what_was_ruled_out_is_neither_painted_nor_miscounted():
    session = Session(write_scene(), "lake.gpkg", examples=write_labels(), class_=7, no_counter_examples=True)
    session.add(cells(56, 45, 18, 30), NONE, "")
    shown = picture(Tiles(session.inquiry.source.data).overlay(NATIVE, MIDDLE, MIDDLE, session.state, False))
    assert not shown[56:74, 45:75, 3].any() and session.state.summary["examples"]["counter_examples"] == 18 * 30


def test_given_examples_are_outlined_as_they_are():
    labels = np.zeros(lake().shape, "uint8")
    labels[40:60, 45:48] = labels[57:60, 45:70] = 7
    marks = Session(write_scene(), "lake.gpkg", examples=write_raster("labels.tif", labels, nodata=0)).state.marks
    assert sum(mark.shape.area for mark in marks) == np.count_nonzero(labels)
