"""`limen label`, driven in a browser as a user drives it."""

import http.client
import os
import re
import shlex
import socket
import subprocess
from pathlib import Path
from urllib.parse import urlsplit

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
from job_inputs import LIMEN, lake, run_limen, scene_values, table_columns, write_labels, write_scene, write_table
from playwright.sync_api import expect
from rasterio import Affine
from scene_files import read_raster, write_raster

import limen

pytestmark = pytest.mark.usefixtures("scratch")
HOSTILE = '<img src=x onerror="alert(1)">{{7*7}}'
expect.set_options(timeout=60_000)


@pytest.fixture
def start():
    """Runs the command, and returns its process and the address that it prints."""
    running = []

    def label(*arguments, **more):
        # NiceGUI changes its ways where it sees the name of a test in the environment.
        environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST")} | more
        flags = ["--no-browser"] * (not more)
        running.append(
            subprocess.Popen([*LIMEN, "label", *arguments, *flags], stdout=subprocess.PIPE, text=True, env=environment)
        )
        return running[-1], running[-1].stdout.readline().strip()

    yield label
    for process in running:
        process.kill()
        process.communicate()


@pytest.fixture
def visit(open_tab):
    return lambda address: open_tab(address, "dialog", viewport={"width": 1280, "height": 800})


def click(page, row, column):
    """The scene is within one tile, at its upper left."""
    box = page.locator(".image img").first.bounding_box()
    page.mouse.click(box["x"] + (column + 0.5) * box["width"] / 256, box["y"] + (row + 0.5) * box["height"] / 256)


def answer(page, numbers, truth):
    for number in numbers:
        expect(page.get_by_text(f"Question {number}.")).to_be_visible()
        page.wait_for_timeout(320)  # an answer that comes sooner is not taken
        page.keyboard.press("y" if truth(page) else "n")
    expect(page.get_by_text(f"Question {numbers[-1] + 1}.")).to_be_visible()


def is_lake(page):
    return lake()[tuple(map(int, re.findall(r"\d+", page.locator(".close-up img").get_attribute("src"))[:2]))]


def test_from_nothing_to_a_map_through_a_crash(start, visit):
    write_scene()
    process, address = start("scene.tif", "--answers", "lake.gpkg")
    page = visit(address)
    expect(page.locator(".scale")).to_contain_text(" m")
    page.get_by_placeholder("Name a class").fill(HOSTILE)
    page.keyboard.press("Enter")
    expect(page.locator(".chosen")).to_contain_text(HOSTILE)
    for count, place in enumerate([(50, 60), (60, 70)], 1):
        click(page, *place)
        expect(page.get_by_text(f"{count} added here")).to_be_visible()
    page.keyboard.press("z")
    expect(page.get_by_text("1 added here")).to_be_visible()
    click(page, 32, 20)
    expect(page.get_by_text("Not taken: the data ends before the example, or has no values there")).to_be_visible()
    page.get_by_role("button", name="Not this").click()
    page.get_by_role("button", name="Draw").click()
    for place in [(2, 2), (2, 20), (12, 20), (12, 2), (2, 2)]:
        click(page, *place)
    expect(page.get_by_text("example 2: Not this")).to_be_visible()
    expect(page.get_by_text(f"Found {HOSTILE} on")).to_be_visible()

    page.get_by_role("tab", name="Questions").click()
    answer(page, range(1, 6), is_lake)
    expect(page.locator(".overlay")).to_have_css("opacity", "0")
    other = visit(address)
    answer(other, [6], lambda page: not is_lake(page))
    expect(page.get_by_text("Question 7.")).to_be_visible()
    page.keyboard.press("b")
    answer(page, [6, 7], is_lake)
    process.kill()
    for tab in (page, other):
        tab.close()
    assert gpd.read_file("lake.gpkg")["answer"].notna().sum() == 9

    page = visit(start("scene.tif", "--answers", "lake.gpkg")[1])
    answer(page, range(8, 21), is_lake)
    expect(page.get_by_text("Estimated area, from 20 answers")).to_be_visible()
    page.get_by_role("tab", name="Write").click()
    page.get_by_role("button", name="Write the map").click()
    expect(page.locator(".command")).to_contain_text("--answers lake.gpkg")
    written = read_raster("lake.tif")
    assert (written == lake())[scene_values()[0] > 0].mean() > 0.95 and Path("lake.html").exists()
    assert run_limen(*shlex.split(page.locator(".command").inner_text())[1:]).returncode == 0
    assert (read_raster("lake.tif") == written).all()

    click(page, 45, 50)  # which adds no example on this tab
    page.get_by_role("tab", name="Questions").click()
    page.get_by_placeholder("Look again").fill("3")
    page.keyboard.press("Enter")
    expect(page.get_by_text("Question 3.")).to_be_visible()
    page.wait_for_timeout(320)
    page.keyboard.type("ss", delay=150)
    expect(page.get_by_text("Question 21.")).to_be_visible()
    page.get_by_role("tab", name="Write").click()
    expect(page.get_by_text("The labels have changed since")).to_be_visible()
    answers = gpd.read_file("lake.gpkg")["answer"]
    assert (answers.notna().sum(), (answers == "cannot tell").sum()) == (22, 1)


def test_an_example_from_a_file_is_erased_without_changing_that(start, visit):
    labels = read_raster(write_labels())
    labels[80:85, 5:10] = 7  # on land
    given = write_raster("slipped.tif", labels, nodata=0)
    before = Path(given).read_bytes()
    page = visit(start(write_scene(), "--examples", given, "--class", "7", "--answers", "lake.gpkg")[1])
    page.get_by_role("tab", name="Examples").click()
    expect(page.locator("path.doubtful")).to_have_count(1)
    page.get_by_role("button", name="Erase").click()
    click(page, 82, 7)
    expect(page.get_by_text("0 added here, 1 erased")).to_be_visible()
    expect(page.locator("path.doubtful")).to_have_count(0)
    rerun = limen.find("scene.tif", examples=given, class_=7, answers="lake.gpkg")
    assert (rerun["examples"]["used"], rerun["examples"]["erased"], rerun["doubted"]) == (150, 25, [])
    assert Path(given).read_bytes() == before
    page.get_by_role("button", name="Delete").click()
    expect(page.locator("path.doubtful")).to_have_count(1)


def test_a_table_is_asked_row_by_row(start, visit):
    columns = table_columns(400)
    write_table(columns=columns | {"remark": [f"{HOSTILE} {row}" for row in range(400)]}, without=["outcome"])
    page = visit(start("loans.csv", "--label", "known", "--answers", "checked.csv")[1])
    page.get_by_role("tab", name="Questions").click()
    seen = []

    def is_bad(page):
        if seen:
            expect(page.get_by_text(f"Row {seen[-1]}", exact=True)).to_be_hidden()
        seen.append(int(page.get_by_text(re.compile(r"^Row \d+$")).inner_text()[4:]))
        expect(page.locator(".compared")).to_contain_text(f"{HOSTILE} {seen[-1] - 1}")
        return columns["outcome"][seen[-1] - 1] == "bad"

    answer(page, range(1, 11), is_bad)
    expect(page.get_by_text("Estimated count, from 10 answers")).to_be_visible()
    saved = pd.read_csv("checked.csv").dropna(subset="answer")
    assert saved["sample_row"].tolist() == seen
    assert np.array_equal(saved["answer"] == "yes", columns["outcome"][np.array(seen) - 1] == "bad")


def test_only_the_printed_address_is_served(start):
    write_scene()
    browser = Path("browser.sh").resolve()
    browser.write_text('#!/bin/sh\necho "$1"\n')
    browser.chmod(0o700)
    process, printed = start("scene.tif", "--answers", "lake.gpkg", BROWSER=str(browser))
    address, invitation = urlsplit(printed), urlsplit(process.stdout.readline().strip()).path

    def status(path, **headers):
        connection = http.client.HTTPConnection(address.netloc, timeout=60)
        connection.request("GET", path, headers=headers)
        return connection.getresponse().status

    tile = f"{address.path}image/18/131072/131072?band=0&band=1&band=2"
    assert address.hostname == "127.0.0.1" and [status(address.path), status(tile)] == [200, 200]
    assert address.path.strip("/") not in invitation and [status(invitation), status(invitation)] == [307, 403]
    assert [status(path) for path in ("/", address.path[:-2] + "/", "/_nicegui_ws/socket.io/")] == [403] * 3
    assert status(tile, Host=f"elsewhere.test:{address.port}") == status(tile, Origin="http://elsewhere.test") == 403
    upgrade = {
        "Connection": "Upgrade",
        "Upgrade": "websocket",
        "Sec-WebSocket-Version": "13",
        "Sec-WebSocket-Key": "a" * 22 + "==",
    }
    socket_path = f"{address.path}_nicegui_ws/socket.io/?EIO=4&transport=websocket"
    assert [status(socket_path, **upgrade, Origin=origin) for origin in (f"http://{address.netloc}", "null")] == [
        101,
        403,
    ]
    assert [status(address.path + name) for name in ("scene.tif", "../scene.tif", "docs")] == [404] * 3


def test_what_is_wrong_is_said_before_any_page():
    write_scene()
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for arguments, message in (
            (["--answers", "lake.csv"], "end the name in .gpkg"),
            (["--answers", "lake.gpkg", "--port", taken.getsockname()[1]], "choose another with --port"),
            ([], "Name one file for the labels"),
        ):
            assert message in run_limen("label", "scene.tif", "--no-browser", *arguments).stderr


def test_a_scene_in_degrees_is_asked_about_also_after_choosing_a_band(start, visit):
    write_scene(crs="EPSG:4326", transform=Affine(1e-4, 0, -56, 0, -1e-4, -12))
    page = visit(start("scene.tif", "--class", "lake", "--answers", "lake.gpkg")[1])
    page.get_by_role("tab", name="Questions").click()
    expect(page.locator(".readout")).to_contain_text(re.compile(r"12\.0\d+° S, 55\.9\d+° W"))
    page.locator(".band").first.click()
    page.get_by_role("option", name="green").click()
    expect(page.get_by_role("option")).to_have_count(0)
    expect(page.locator(".band input").first).not_to_be_focused()
    answer(page, [1, 2], is_lake)


def test_the_map_follows_an_example_between_whole_zooms(start, visit):
    write_scene(values=scene_values().repeat(10, axis=1).repeat(10, axis=2))
    page = visit(start("scene.tif", "--class", "lake", "--answers", "lake.gpkg")[1])
    expect(page.locator(".image img").first).to_be_visible()
    with page.expect_response(re.compile(r"/map/.*v=2")) as tile:
        page.locator(".nicegui-leaflet").click()
    assert tile.value.status == 200 and page.locator(".image img").first.bounding_box()["width"] % 256


def test_the_last_question_is_followed_by_a_way_back(start, visit):
    write_table(columns=table_columns(12), without=["outcome", "known"])
    page = visit(start("loans.csv", "--class", "bad", "--answers", "checked.csv")[1])
    page.get_by_role("tab", name="Questions").click()
    answer(page, range(1, 12), lambda page: False)
    page.wait_for_timeout(320)
    page.keyboard.press("n")
    expect(page.get_by_text("There is nothing left to ask.")).to_be_visible()
    page.keyboard.press("b")
    expect(page.get_by_text("Question 12.")).to_be_visible()
