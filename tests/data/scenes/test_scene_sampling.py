import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scene_files import TILES, cells, write_raster, write_shapes
from scipy import ndimage, stats

from limen.core.sample import Quota
from limen.data.options import LabelOptions
from limen.data.scenes import canvas, grid
from limen.data.scenes import pixels as uniform
from limen.data.scenes.grid import Tiling
from limen.data.scenes.labels.opening import open_labels
from limen.data.scenes.maps.patches import Seams, find_patches
from limen.data.scenes.opening import open_scene
from limen.data.scenes.sampling import sample_scene
from limen.data.scenes.scene import Scene
from limen.errors import InputError

SIDE = 160


def sample_for_find(scene, labels, wanted, seed=0, map=map):
    return sample_scene(scene, labels, LabelOptions(class_=wanted), Quota(200, 1000), seed, map)


@pytest.fixture
def small_pieces(monkeypatch):
    monkeypatch.setattr(grid, "PIECE_BYTES", 1000)


def addressed(path, valid=True, side=SIDE, **profile):
    """A scene whose pixels hold their own row and column."""
    return open_scene(
        [write_raster(path, np.where(valid, np.indices((side, side)), -1).astype("int16"), nodata=-1, **profile)]
    )


def blobs(seed=0):
    return ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(SIDE, SIDE)), 3) > 0.08


def elsewhere(work, items):
    """A map that lets only what pickles through, as a cluster does."""
    return (pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(work))(item))) for item in items)


@pytest.mark.parametrize("room", [10**6, 25_000, 6_000])
def test_the_canvas_holds_each_pixels_true_neighbours(tmp_path, small_pieces, monkeypatch, room):
    monkeypatch.setattr(canvas, "MOST_PIXELS", room)
    valid, marked = ~blobs(1), blobs() & (np.arange(SIDE) > 120)
    scene = addressed(tmp_path / "a.tif", valid, **TILES)
    found = sample_for_find(scene, open_labels(write_raster(tmp_path / "e.tif", marked.astype("uint8")), scene.grid), 1)
    sample, (values, shown, positions, _) = found.sample, found.sample.canvas
    assert len(sample.examples) == 200
    np.testing.assert_array_equal(sample.rows, sample.places)
    for down, across in np.ndindex(9, 9):
        expected, near = (
            np.add(sample.rows, (down - 4, across - 4)),
            positions + (down - 4) * shown.shape[1] + across - 4,
        )
        present = np.pad(valid, 4)[tuple(expected.T + 4)]
        np.testing.assert_array_equal(shown.ravel()[near], present)
        np.testing.assert_array_equal(values.reshape(2, -1).T[near[present]], expected[present])


def test_examples_are_thinned_where_a_canvas_has_no_room_for_them(tmp_path, monkeypatch):
    monkeypatch.setattr(canvas, "MOST_BYTES", 4 * 256 * 30)
    marked = np.zeros((SIDE, SIDE), "uint8")
    marked[::16, ::16] = 1
    scene = addressed(tmp_path / "a.tif")
    found = sample_for_find(scene, open_labels(write_raster(tmp_path / "e.tif", marked), scene.grid), 1)
    assert (found.account["used"], found.account["drawn"]) == (100, 30)
    np.testing.assert_array_equal(found.sample.rows, found.sample.places)


@pytest.mark.parametrize(
    ("options", "classes", "sought", "closed"),
    [
        ({}, (1, 2, 7), 3, True),
        ({"class_": 2}, (2, 1, 7), 1, False),
        ({"class_": [7, 2]}, (7, 2, 1), 2, False),
        ({"class_": 2, "not_": (7,)}, (2, 7), 1, False),
        ({"not_": (7,)}, (1, 2, 7), 2, False),
        ({"class_": 2, "no_counter_examples": True}, (2,), 1, False),
    ],
)
def test_classes_are_sought_or_counter_examples_or_left_alone(tmp_path, options, classes, sought, closed):
    marked = np.zeros((SIDE, SIDE), "uint8")
    marked[:5, :5], marked[20:24, :5], marked[40:43, :5] = 1, 2, 7
    scene = addressed(tmp_path / "a.tif")
    labels = open_labels(write_raster(tmp_path / "e.tif", marked), scene.grid)
    sample = sample_scene(scene, labels, LabelOptions(**options), Quota(200, 1000)).sample
    assert (sample.classes, sample.sought, sample.closed) == (classes, sought, closed)
    known = sample.take(sample.labelled)
    np.testing.assert_array_equal(marked[tuple(known.rows.T)], np.array(classes)[known.labels])
    assert len(known.rows) == np.isin(marked, classes).sum()


def test_the_zeros_of_a_mask_are_no_counter_examples(tmp_path):
    scene = addressed(tmp_path / "a.tif")
    labels = open_labels(write_raster(tmp_path / "e.tif", blobs().astype("uint8")), scene.grid)
    assert (
        sample_for_find(scene, labels, 1).sample.classes == sample_for_find(scene, labels, None).sample.classes == (1,)
    )


@pytest.mark.parametrize("kind", ["raster", "polygons"])
def test_the_sample_depends_on_the_seed_but_not_on_the_tiling_or_the_workers(tmp_path, monkeypatch, kind):
    if kind == "raster":
        path = write_raster(tmp_path / "e.tif", blobs().astype("uint8"), nodata=0)
    else:
        path = write_shapes(tmp_path / "e.gpkg", [cells(9.5 * n, 7.5 * n, 12, 20).buffer(n * 5) for n in range(12)])

    def drawn(seed=0, map=map, **profile):
        scene = addressed(tmp_path / "a.tif", ~blobs(1), **profile)
        found = sample_for_find(scene, open_labels(path, scene.grid), None, seed, map)
        sample = found.sample
        return (
            found.account,
            found.names,
            *(a.tolist() for a in (sample.rows, sample.unlabelled, sample.labelled, sample.groups)),
        )

    whole = drawn()
    assert whole != drawn(seed=1)
    monkeypatch.setattr(grid, "PIECE_BYTES", 1000)
    assert whole == drawn(**TILES) == drawn(map=elsewhere, blockysize=5)


def test_unlabelled_pixels_are_uniform_over_the_valid_ones(tmp_path):
    valid = blobs()
    scene = addressed(tmp_path / "a.tif", valid)
    sample = sample_for_find(
        scene, open_labels(write_raster(tmp_path / "e.tif", valid.astype("uint8")), scene.grid), 1
    ).sample
    rows, columns = sample.rows[sample.unlabelled].T.astype(int)
    assert len(set(zip(rows, columns, strict=True))) == 1000
    assert valid[rows, columns].all()
    expected = valid.reshape(4, 40, 4, 40).sum(axis=(1, 3)).ravel() / valid.sum() * 1000
    assert stats.chisquare(np.bincount(rows // 40 * 4 + columns // 40, minlength=16), expected).pvalue > 0.01


def test_thinning_leaves_every_group_some_pixels(tmp_path, small_pieces):
    marked = np.zeros((SIDE, SIDE), "uint8")
    marked[:120] = marked[130::6, ::20] = 1
    scene = addressed(tmp_path / "a.tif", **TILES)
    found = sample_for_find(scene, open_labels(write_raster(tmp_path / "e.tif", marked), scene.grid), 1)
    assert (found.account["used"], found.account["drawn"]) == (marked.sum(), 200)
    assert np.bincount(found.sample.groups[found.sample.labelled]).tolist() == [160] + [1] * 40


def test_fit_keeps_small_classes_whole_and_weighs_the_thinned_ones(tmp_path, small_pieces):
    marked = np.ones((SIDE, SIDE), "uint8")
    marked[:40], marked[50, :30] = 2, 3
    scene = addressed(tmp_path / "a.tif", **TILES)
    drawn = sample_scene(
        scene, open_labels(write_raster(tmp_path / "e.tif", marked), scene.grid), LabelOptions(), Quota(430)
    ).sample
    assert np.bincount(drawn.labels).tolist() == [200, 200, 30]
    np.testing.assert_array_equal(marked[tuple(drawn.rows.T)], np.array(drawn.classes)[drawn.labels])
    np.testing.assert_allclose(
        np.bincount(drawn.labels, drawn.weights) / 430, np.bincount(marked.ravel())[1:] / SIDE**2
    )


@pytest.mark.parametrize("layout", [{"tiled": True, "blockxsize": 32, "blockysize": 32}, {"blockysize": 1}])
def test_a_large_scene_is_sampled_all_over_from_a_small_part_of_it(tmp_path, monkeypatch, layout):
    monkeypatch.setattr(uniform, "PLOT_PIXELS", 1024)
    scene, read, pieces = addressed(tmp_path / "a.tif", side=1024, **layout), Scene.read, []
    monkeypatch.setattr(Scene, "read", lambda self, piece: pieces.append(piece) or read(self, piece))
    centres = uniform.draw_uniform(scene, 4000, 7, uniform.Coverage(0.1, 8, 0), 0, map).chips.centres
    rows, columns = np.divmod(centres, 1024)
    assert len(centres) > 3000
    assert sum(piece.height * piece.width for piece in pieces) < 0.13 * 1024**2
    assert np.bincount(rows // 512 * 2 + columns // 512).min() > 0.18 * len(centres)


def test_a_large_scene_that_is_nearly_all_nodata_still_gives_its_pixels(tmp_path, monkeypatch):
    monkeypatch.setattr(uniform, "PLOT_PIXELS", 1024)
    valid = np.zeros((512, 512), bool)
    valid[94:98, 222:226] = True  # around a corner of four plots
    scene = addressed(tmp_path / "a.tif", valid, 512, tiled=True, blockxsize=32, blockysize=32)
    centres = uniform.draw_uniform(scene, 100, 7, uniform.Coverage(0.1, 8, 0), 0, map).chips.centres
    assert centres.tolist() == np.flatnonzero(valid).tolist()


def test_a_scene_without_data_is_refused(tmp_path):
    scene = addressed(tmp_path / "a.tif", False)
    labels = open_labels(write_shapes(tmp_path / "e.gpkg", [cells(0, 0, 5, 5)]), scene.grid)
    with pytest.raises(InputError, match="has no pixel with data in every band"):
        sample_for_find(scene, labels, None)


@given(st.integers(0, 999), st.integers(1, 12), st.integers(1, 12), st.floats(0.1, 0.9))
def test_patches_joined_across_pieces_are_those_of_the_whole(seed, height, width, share):
    rng = np.random.default_rng(seed)
    codes = rng.integers(1, 3, (20, 17)) * (rng.random((20, 17)) < share)
    tiling, seams, ids = Tiling(20, 17, height, width), Seams(17), np.zeros((20, 17), np.int64)
    for piece in tiling:
        place = piece.within(grid.Piece(0, 0, 20, 17))
        if codes[place].any():
            patches = find_patches(codes[place], 0)
            ids[place] = patches.numbers + seams.add(piece, patches.outline())
    found = seams.join().whole(ids[codes > 0])
    expected = sum(ndimage.label(codes == code, np.ones((3, 3)))[0] * 1000**code for code in (1, 2))[codes > 0]
    assert len(set(found)) == len(set(expected)) == len(set(zip(found, expected, strict=True)))
