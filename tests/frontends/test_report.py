import base64
import html
import json
import os
import re
import shlex
import shutil
from contextlib import chdir
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from job_inputs import files_here, run_limen, table_columns, write_labels, write_scene, write_table
from playwright.sync_api import sync_playwright

import limen
from limen.errors import with_flags
from limen.frontends.report.page import render
from limen.frontends.report.record import record_of

MARKUP = "</script><img src=x onerror=\"document.title='run'\"> $\\frac{ & 森林"
PAGES = ["scene", "table", "fit", "fit_scene", "check", "check_scene"]


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """The folder of the pages, and each one's result. A column, a category and a class are named in markup."""
    folder, columns = tmp_path_factory.mktemp("reports"), table_columns()
    columns[MARKUP] = columns.pop("income")
    columns["region"] = np.where(columns["region"] == "south", MARKUP + "\x07", columns["region"])
    columns["outcome"] = np.where(columns["outcome"] == "bad", MARKUP, "good")
    with chdir(folder):
        scene, labels = write_scene(), write_labels()
        known, full = write_table("known.csv", columns, ["outcome"]), write_table("full.csv", columns, ["known"])
        return folder, {
            "scene": limen.find(scene, "lake.tif", examples=labels, class_=7, report="scene.html"),
            "table": limen.find(known, "found.csv", label="known", report="table.html"),
            "fit": limen.fit(full, "decided.csv", label="outcome", max_terms=4, report="fit.html"),
            "fit_scene": limen.fit(scene, "map.tif", examples=labels, basis="linear", report="fit_scene.html"),
            "check": limen.check("decided.csv", label="outcome", class_=MARKUP, report="check.html"),
            "check_scene": limen.check("lake.tif", labels, report="check_scene.html"),
        }


@pytest.fixture(scope="module")
def browser():
    if (program := shutil.which("chromium")) is None:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def visit(browser, runs):
    """Opens a page offline. It must ask for nothing else, and the browser must complain of nothing."""
    context, faults = browser.new_context(offline=True), []

    def open_page(name):
        page, address = context.new_page(), (runs[0] / f"{name}.html").as_uri()
        page.on("console", lambda message: faults.append(message.text))
        page.on("pageerror", faults.append)
        page.on("request", lambda request: request.url.startswith((address, "data:")) or faults.append(request.url))
        page.goto(address)
        return page

    yield open_page
    context.close()
    assert faults == []


def readouts_at_every_step(page):
    return page.evaluate("""() => {
        const input = document.querySelector("input");
        return Array.from({length: +input.max + 1}, (_, step) => {
            input.value = step;
            input.dispatchEvent(new Event("input"));
            return [...document.querySelectorAll("output")].map((output) => output.value);
        });
    }""")


@pytest.mark.parametrize("name", PAGES)
def test_a_page_shows_all_its_pictures_and_fits_a_phone(visit, name):
    page = visit(name)
    widths = page.evaluate("[...document.images].map((image) => image.naturalWidth)")
    assert len(widths) >= 3
    assert min(widths) > 0
    assert page.title().startswith("limen ")
    for width in (1280, 360):
        page.set_viewport_size({"width": width, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_the_slider_starts_at_the_summary_moves_and_comes_back(visit, runs):
    page, text = visit("table"), " ".join(str(runs[1]["table"]).split())
    start, place = page.locator("output").all_inner_texts(), page.locator(".marker").bounding_box()["x"]
    assert text.startswith(page.inner_text("h1"))
    assert f"in {start[0].split()[0]} of" in text
    assert f"Miss rate {start[1]} of" in text
    page.locator("input").press("Home")
    assert float(page.locator("output").nth(1).inner_text().removeprefix("over").strip("%")) > 90
    assert page.locator(".marker").bounding_box()["x"] < place
    page.click("button")
    assert page.locator("output").all_inner_texts() == start


def test_drawn_examples_give_no_rate_and_so_no_slider(visit, runs):
    assert runs[1]["scene"]["miss_rate"] is None
    page = visit("scene")
    assert page.locator("input").count() == 0
    assert " rate" not in page.inner_text("header")
    assert "no random sample" in page.inner_text("header")


def test_a_page_prints_without_its_controls(visit):
    page = visit("fit")
    assert len({step[1] for step in readouts_at_every_step(page)}) > 5
    page.emulate_media(media="print")
    assert not page.locator("input").is_visible()
    assert 2 <= len(re.findall(rb"/Type\s*/Page\b", page.pdf(format="A4"))) <= 5


def test_users_text_stays_text(visit, runs):
    page = visit("fit")
    assert page.text_content("#formula") == runs[1]["fit"]["formula"]
    assert MARKUP in page.inner_text("main")
    assert MARKUP in visit("check").inner_text("h1")
    assert (page.locator("script").count(), page.locator("img[src=x]").count()) == (1, 0)
    drawings = b"".join(map(base64.b64decode, re.findall(r"base64,([^\"]+)", page.content())))
    assert "&lt;/script&gt;" in drawings.decode()
    assert "森林" in drawings.decode()


def test_polygons_get_no_interval_on_the_page(visit):
    text = visit("check_scene").inner_text("body")
    assert "no random sample" in text
    assert "interval" not in text


def test_withheld_figures_are_withheld_on_the_slider_too(scratch):
    columns = table_columns()
    columns["debt"] = np.random.default_rng(0).normal(10, 3, 1500) + 2.5 * (columns["outcome"] == "bad")
    table = write_table(columns=columns, without=["outcome", "income", "region"])
    result = limen.find(table, "found.csv", label="known", report="r.html")
    assert (result["share"], result["precision"]) == (None, None)
    steps = json.loads(re.search(r"data-texts='(.*?)'", Path("r.html").read_text())[1])
    assert len({found for found, *_ in steps}) > 20
    assert all(re.match(r"at (most|least) |.* to |unknown|0%|100%", precision) for *_, precision in steps)


def test_a_map_outlines_the_counter_examples_apart(runs):
    with chdir(runs[0]):
        display = limen.MapDisplay.of(runs[1]["scene"])
    assert {name: len(places) for name, places in display.marks.items()} == {"examples": 150, "counter-examples": 150}
    assert display.marks["counter-examples"][:, 0].max() < 9


def test_the_command_on_the_page_repeats_the_run(scratch):
    options = {"label": "known", "ignore": ["region", "outcome"], "seed": 3, "criterion": "total", "p_values": True}
    limen.find(write_table("my loans.csv"), "found.csv", **options, report="found.html")
    command = html.unescape(re.search(r'id="command">(.*?)</pre>', Path("found.html").read_text())[1])
    first = Path("found.csv").rename("first.csv")
    assert run_limen(*shlex.split(command)[1:], "--report", "again.html").returncode == 0
    assert Path("found.csv").read_bytes() == first.read_bytes()
    assert f"numpy&nbsp;{np.__version__}" in Path("again.html").read_text()


def test_a_report_appears_with_the_other_outputs_or_nothing_does(scratch, monkeypatch):
    table = write_table(without=["outcome"])
    Path("old.html").write_text("mine")
    for name, message in (("old.html", "exists"), ("report.pdf", r"end its name with \.html")):
        with pytest.raises(limen.InputError, match=message):
            limen.find(table, "found.csv", label="known", report=name)
    monkeypatch.setattr("limen.frontends.report.page.render", lambda result: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        limen.find(table, "found.csv", label="known", report="new.html")
    assert (files_here(), Path("old.html").read_text()) == (["loans.csv", "old.html"], "mine")


@pytest.mark.parametrize("name", PAGES)
def test_a_page_says_all_that_was_printed_before_its_first_picture(runs, name):
    top = html.unescape((runs[0] / f"{name}.html").read_text().partition('<img src="data:')[0])
    *printed, _ = with_flags(runs[1][name].text).split("\n\n")  # the last part says where the report is
    assert [part for part in printed if part.strip() not in top.replace("\x07", "\N{REPLACEMENT CHARACTER}")] == []


def test_the_warnings_of_fit_stand_under_the_headline(runs):
    result = runs[1]["fit"]
    page = render(replace(result, summary=result.summary | {"caveats": ["Too few rows."], "notes": ["Dates guessed."]}))
    assert re.search(r"<aside>\s*<p>Too few rows.</p><p>Dates guessed.</p>\s*</aside>\s*</header>", page)


def test_the_command_names_each_mask_and_area(runs):
    result = runs[1]["scene"]
    several = {"mask": ("a,b.tif", 4), "area": ["c.shp", "d.shp"], "mask_values": (3, 8)}
    command = record_of(replace(result, arguments=result.arguments | several)).command
    assert "--mask a,b.tif --mask 4 --mask-values 3,8 --area c.shp --area d.shp" in command
