"""A real scheduler with worker processes on the loopback interface."""

import os
import signal
import socket
from functools import partial
from pathlib import Path

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import rioxarray
from distributed import Client, LocalCluster
from job_inputs import (
    cover_labels,
    run_limen,
    scene_values,
    table_columns,
    write_cover,
    write_labels,
    write_scene,
    write_table,
)
from product_files import lake_examples, rows, sentinel
from scene_files import read_raster, shifted, write_raster

import limen
from limen.data.scenes.grid import Tiling
from limen.data.scenes.scene import Scene

pytestmark = pytest.mark.usefixtures("scratch")

LAKE = {"examples": "labels.tif", "class_": 7}


@pytest.fixture(scope="module")
def cluster():
    with LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
    ) as cluster:
        yield cluster


@pytest.fixture
def alone(scratch):
    """What one machine makes of the scene."""
    write_labels()
    return limen.find(write_scene(), "alone.tif", scores="alone_scores.tif", model="lake.json", **LAKE)


@pytest.fixture
def small_pieces(alone, monkeypatch):
    monkeypatch.setattr(Scene, "tiling", property(lambda scene: Tiling(*scene.grid[:2], 16, 16)))


def assert_same_raster(path, other):
    np.testing.assert_array_equal(read_raster(path), read_raster(other))


def tasks_so_far(cluster):
    return cluster.scheduler.n_tasks


def test_the_command_runs_on_the_named_scheduler(cluster, alone):
    before = tasks_so_far(cluster)
    arguments = ["scene.tif", "--examples", "labels.tif", "--class", 7, "-o", "map.tif", "--model", "again.json"]
    run = run_limen("find", *arguments, "--scheduler", cluster.scheduler_address)
    assert run.returncode == 0, run.stderr
    assert tasks_so_far(cluster) > before
    assert Path("again.json").read_bytes() == Path("lake.json").read_bytes()
    assert_same_raster("map.tif", "alone.tif")


def test_an_active_client_maps_a_mosaic_and_an_xarray_without_seams(cluster, small_pieces):
    values = scene_values()
    tiles = [
        write_scene("west.tif", values[..., :60]),
        write_scene("east.tif", values[..., 60:], transform=shifted(0, 60)),
    ]
    with Client(cluster), rioxarray.open_rasterio(Path("scene.tif").resolve(), chunks=32) as array:
        for data in (tiles, array):
            before = tasks_so_far(cluster)
            limen.apply("lake.json", data, "map.tif", scores="scores.tif", overwrite=True)
            assert tasks_so_far(cluster) >= before + 30
            assert_same_raster("scores.tif", "alone_scores.tif")
        with pytest.raises(limen.InputError, match="persisted on a cluster"):
            limen.apply("lake.json", array.persist())


def test_several_classes_and_a_smoothed_rule_give_the_same_maps(cluster, monkeypatch):
    labels = cover_labels()
    labels[45:48, 33:36] = 3  # which the map must correct
    given = {"data": write_cover(), "examples": write_raster(Path("cover_labels.tif"), labels, nodata=0)}
    for job in (partial(limen.find, class_=[7, 20]), partial(limen.fit, basis="linear")):
        job(**given, output="alone.tif", overwrite=True)
        with monkeypatch.context() as patch:
            patch.setattr(Scene, "tiling", property(lambda scene: Tiling(*scene.grid[:2], 32, 32)))
            job(**given, output="map.tif", scheduler=cluster.scheduler_address, overwrite=True)
        assert_same_raster("map.tif", "alone.tif")


def test_partitioned_parquet_gives_the_same_model_and_decisions(cluster):
    Path("loans").mkdir()
    frame = pd.DataFrame(table_columns()).drop(columns="outcome")
    for part in range(5):
        frame.iloc[300 * part : 300 * (part + 1)].to_parquet(f"loans/part-{part}.parquet", index=False)
    for name, scheduler in (("alone", None), ("together", cluster.scheduler_address)):
        limen.find("loans", f"{name}.parquet", label="known", model=f"{name}.json", scheduler=scheduler)
    assert Path("together.json").read_bytes() == Path("alone.json").read_bytes()
    pd.testing.assert_frame_equal(pd.read_parquet("together.parquet"), pd.read_parquet("alone.parquet"))
    assert len(pd.read_parquet("together.parquet")) == 1500


def test_a_fault_on_a_worker_is_one_line_here(cluster):
    limen.find(write_table(without=["outcome"]), "found.csv", label="known", model="bad.json")
    with Path("loans.csv").open("a") as file:
        file.write("99999,uniform_keys,1,north,\r\n")
    run = run_limen("apply", "bad.json", "loans.csv", "-o", "out.csv", "--scheduler", cluster.scheduler_address)
    assert (run.returncode, len(run.stderr.splitlines())) == (1, 1)
    assert "'uniform_keys'" in run.stderr
    assert not Path("out.csv").exists()


def test_estimators_fit_and_predict_on_the_cluster(cluster):
    columns = table_columns()
    X, y = np.c_[columns["income"], columns["debt"]], columns["known"] == "bad"
    expected = limen.SignificanceClassifier(random_state=0).fit(X, y).decision_function(X)
    with Client(cluster):
        lazy = da.from_array(X, (400, 1))
        model = limen.SignificanceClassifier(random_state=0).fit(lazy, da.from_array(y, 700))
        np.testing.assert_array_equal(model.decision_function(lazy).compute(), expected)


@pytest.mark.parametrize("victims", [1, 2])
def test_the_map_is_the_same_when_workers_are_killed_on_the_way(cluster, small_pieces, victims):
    with Client(cluster) as client:
        client.wait_for_workers(2, timeout=120)
        doomed = list(client.run(os.getpid).values())[:victims]

        def kill_midway(step, fraction):
            while step == "Mapping" and fraction > 0.3 and doomed:
                os.kill(doomed.pop(), signal.SIGKILL)

        limen.apply("lake.json", "scene.tif", "map.tif", scores="scores.tif", progress=kill_midway)
    assert not doomed
    assert_same_raster("scores.tif", "alone_scores.tif")
    assert_same_raster("map.tif", "alone.tif")


def test_a_scheduler_that_does_not_answer_is_named_in_one_line(alone):
    impatient = os.environ | {"DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT": "0.2s"}
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = "tcp://{}:{}".format(*silent.getsockname())
        run = run_limen("apply", "lake.json", "scene.tif", "-o", "map.tif", "--scheduler", address, env=impatient)
    assert (run.returncode, len(run.stderr.splitlines())) == (1, 1)
    assert f"no Dask scheduler answers at {address}" in run.stderr


def test_cloudy_dates_of_products_give_the_same_map_on_the_cluster(cluster):
    dates = [sentinel(f"20230{month}01", cloud=rows(6 * month, 6 * month + 12)) for month in (3, 4, 5)]
    limen.find(dates, "alone.tif", examples=lake_examples(), index="ndvi", scores="a.tif", model="model.json")
    limen.apply("model.json", dates, "map.tif", scores="b.tif", scheduler=cluster.scheduler_address)
    assert_same_raster("b.tif", "a.tif")
