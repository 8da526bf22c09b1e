import base64
import html
import json
import re
import shlex
from contextlib import chdir
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from job_inputs import SHAPE, files_here, lake, run_limen, table_columns, write_labels, write_scene, write_table
from matplotlib.figure import Figure

import limen
from limen.core.phrases import number
from limen.errors import with_flags
from limen.frontends.report.page import render
from limen.frontends.report.record import record_of

MARKUP = "</script><img src=x onerror=\"document.title='run'\"> $\\frac{ & 森林"
PAGES = ["scene", "table", "fit", "fit_scene", "check", "check_scene", "answers"]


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
        study = limen.Study(scene)
        study.add_examples((50, 60))
        for _ in range(2):
            study.answer({each.id: bool(lake()[each.row, each.column]) for each in study.ask(10)})
        return folder, {
            "answers": study.write(report="answers.html"),
            "scene": limen.find(scene, "lake.tif", examples=labels, class_=7, report="scene.html"),
            "table": limen.find(known, "found.csv", label="known", report="table.html"),
            "fit": limen.fit(full, "decided.csv", label="outcome", max_terms=4, report="fit.html"),
            "fit_scene": limen.fit(scene, "map.tif", examples=labels, basis="linear", report="fit_scene.html"),
            "check": limen.check("decided.csv", label="outcome", class_=MARKUP, report="check.html"),
            "check_scene": limen.check("lake.tif", labels, report="check_scene.html"),
        }


@pytest.fixture
def visit(open_tab, runs):
    """Opens a page offline. The browser must complain of nothing."""
    settings = {"offline": True, "permissions": ["clipboard-read", "clipboard-write"]}
    return lambda name: open_tab((runs[0] / f"{name}.html").as_uri(), "console", **settings)


def cells(page, table):
    return [row.split("\t") for row in page.locator(f"#{table} :is(tbody, tfoot) tr").all_inner_texts()]


def painted(page):
    """The cells of the map that have a colour."""
    return page.evaluate("""() => {
        const copy = new OffscreenCanvas(200, 200).getContext("2d");
        copy.drawImage(document.querySelector("canvas"), 0, 0);
        return copy.getImageData(0, 0, 200, 200).data.filter((value, at) => at % 4 == 3 && value).length;
    }""")


def open_map(visit, name):
    page = visit(name)
    page.wait_for_selector("#map.painted")
    page.locator("#map").scroll_into_view_if_needed()
    return page


def point_at_the_middle(page, of="#map"):
    box = page.locator(of).bounding_box()
    middle = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    page.mouse.move(*middle)
    return middle, [int(number) for number in re.findall(r"row (\d+), column (\d+)", page.inner_text("#pointed"))[-1]]


@pytest.mark.parametrize("name", PAGES)
def test_a_page_shows_all_its_pictures_and_fits_a_phone(visit, name):
    page = visit(name)
    widths = page.evaluate("[...document.images].map((image) => image.naturalWidth)")
    assert len(widths) >= 1
    assert min(widths) > 0
    assert page.title().startswith("limen ")
    for width in (1280, 820, 360):
        page.set_viewport_size({"width": width, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_the_slider_starts_at_the_summary_moves_and_comes_back(visit, runs):
    page, text = visit("table"), " ".join(str(runs[1]["table"]).split())
    start, place = page.locator("output").all_inner_texts(), page.locator(".marker").bounding_box()["x"]
    assert text.startswith(page.inner_text("h1"))
    assert f"in {start[0].split()[0]} of" in text
    assert f"Miss rate {start[1]} of" in text
    page.locator("#slider input").press("Home")
    assert float(page.locator("output").nth(1).inner_text().removeprefix("over").strip("%")) > 90
    assert page.locator(".marker").bounding_box()["x"] < place
    page.click("#slider [data-copies]")
    copied = page.evaluate("navigator.clipboard.readText()")
    assert re.fullmatch(r"limen find known.csv --output found.csv .*--report table.html --threshold [\d.]+", copied)
    page.click("[type=reset]")
    assert page.locator("output").all_inner_texts() == start


def test_drawn_examples_give_no_rate_and_their_slider_repaints_the_map(visit, runs):
    page, result = open_map(visit, "scene"), runs[1]["scene"]
    assert set(page.locator("output").all_inner_texts()[1:]) <= {"unknown"}
    assert " rate" not in page.inner_text("header")
    assert "no random sample" in page.inner_text("header")
    assert painted(page) == result["found"]
    page.locator("#slider input").press("ArrowLeft")
    hectares = painted(page) * result["area_ha"] / result["decided"]
    assert painted(page) < result["found"]
    assert float(page.inner_text("output").removesuffix(" ha")) == pytest.approx(hectares, rel=0.005)


def test_the_map_zooms_pans_and_toggles(visit):
    page = open_map(visit, "scene")
    page.click("[aria-label='Zoom in']")
    (x, y), place = point_at_the_middle(page)
    assert place == pytest.approx(np.divide(SHAPE, 2), abs=1)
    page.mouse.down()
    page.mouse.move(x - page.locator("#map").bounding_box()["width"] / 4, y)
    page.mouse.up()
    assert point_at_the_middle(page)[1] == pytest.approx([48, 56 + 112 / 8], abs=1)
    page.keyboard.press("0")
    assert point_at_the_middle(page)[1] == pytest.approx(place, abs=1)
    for name, layer in (("image", ".scene"), ("counter-examples", "[data-kind=counter-examples]")):
        assert page.is_visible(layer)
        page.get_by_label(name, exact=True).uncheck()
        assert not page.is_visible(layer)
    page.uncheck("[name=code]")
    assert painted(page) == 0


def test_a_named_example_is_located(visit):
    page, name = open_map(visit, "scene"), "the patch at row 38, column 68"
    page.locator("#unlike").get_by_text(name).click()
    assert point_at_the_middle(page)[1] == pytest.approx([40, 70], abs=1)
    assert page.inner_text("#pointed").startswith(f"{name} (7) · map: 7")
    page.fill("#sought", "feature 20")
    page.press("#sought", "Enter")
    assert "Nothing on this map is called" in page.inner_text("#pointed")


def test_answers_are_on_the_page_and_on_its_map(visit, runs):
    page, result = open_map(visit, "answers"), runs[1]["answers"]
    assert "The area is known to within" in page.inner_text("#advice")
    assert f"20: {result['answers']['members']} yes" in page.inner_text("header")
    assert page.locator("#places option").count() == 21
    page.fill("#sought", "7")
    page.press("#sought", "Enter")
    _, (row, column) = point_at_the_middle(page, ".located.halo")
    [answer] = [each for each in result.answered if each.name == "question 7"]
    assert f"question 7 ({answer.word})" in page.inner_text("#pointed")
    assert divmod(answer.ids[0], SHAPE[1]) == (row, column)
    assert page.locator("#command").count() == 0
    assert page.inner_text("#stop").startswith("threshold=")


def test_a_page_prints_without_its_controls(visit):
    page = visit("table")
    page.emulate_media(media="print")
    assert not page.locator("input").is_visible()
    assert 2 <= len(re.findall(rb"/Type\s*/Page\b", page.pdf(format="A4"))) <= 5


def test_a_confusion_matrix_is_a_table_with_totals(visit, runs):
    page, ((a, b), (c, d)) = visit("check"), runs[1]["check"]["confusion"]
    counts = [[int(cell.replace(",", "")) for cell in row[1:]] for row in cells(page, "counts")]
    assert counts == [[a, b, a + b], [c, d, c + d], [a + c, b + d, 1500]]
    assert page.title() == "limen check: the decisions in decided.csv against its column 'outcome'"


def test_the_page_of_a_scenes_fit_has_its_hectares(visit, runs):
    listing = visit("fit_scene").locator("table", has_text="hectares").inner_text()
    assert all(number(area) in listing for area in runs[1]["fit_scene"]["areas_ha"])


def test_fit_states_gains_further_decisions_held_out_rows_and_every_category(visit, runs):
    columns, rng = table_columns(), np.random.default_rng(0)
    shops = rng.integers(0, 7, 1500) + 7 * ((columns["outcome"] == "bad") ^ (rng.random(1500) < 0.2))
    columns = {"shop": [f"shop {shop:02}" for shop in shops], "outcome": columns["outcome"]}
    costs = "bad as good=5, good as good=-2, good as refer=-1, bad as refer=1"
    with chdir(runs[0]):
        later = write_table("later.csv", {name: cells[1000:] for name, cells in columns.items()})
        earlier = write_table("earlier.csv", {name: cells[:1000] for name, cells in columns.items()})
        result = limen.fit(earlier, label="outcome", costs=costs, holdout=later, max_terms=2, report="gain.html")
    page = visit("gain")
    assert result["saving"] is None
    assert "%" not in page.inner_text("header")
    assert f"gains {number(-result['cost'])} a row" in page.inner_text("h1")
    assert cells(page, "prices") == [["bad", "0", "5", "1"], ["good", "1", "-2", "-1"]]
    assert cells(page, "held-out")[-1][-1] == "500"
    assert f"{result['holdout']['auc']:.3f}" in page.inner_text("main")
    drawing = base64.b64decode(page.get_attribute("[alt='Chart: shop']", "src").partition(",")[2]).decode()
    assert len(set(re.findall(r"shop \d\d", drawing))) == 14


def test_the_band_of_costs_is_the_standard_error_that_is_stated(runs):
    result = runs[1]["fit"]
    band = limen.PathDisplay.from_result(result, ax=Figure().subplots()).ax_.collections[0].get_paths()[0].vertices
    assert np.ptp(band[band[:, 0] == 1, 1]) == pytest.approx(2 * result["cost_standard_error"])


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
    steps = [texts for texts, *_ in json.loads(re.search(r"data-stops='(.*?)'", Path("r.html").read_text())[1])]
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
    Path("found.html").unlink()
    assert run_limen(*shlex.split(command)[1:]).returncode == 0
    assert Path("found.csv").read_bytes() == first.read_bytes()
    assert f"numpy&nbsp;{np.__version__}" in Path("found.html").read_text()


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
    top = html.unescape(re.sub("<.*?>", "", (runs[0] / f"{name}.html").read_text().partition("<img ")[0]))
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


def test_a_referral_has_no_row_of_its_own_wherever_its_name_sorts(browser, tmp_path):
    table = write_table(tmp_path / "t.csv", {"truth": ["a", "c", "a", "c"], "predicted": ["a", "b", "b", "c"]})
    limen.check(table, label="truth", costs="a as c=4, a as b=1, c as b=1", report=tmp_path / "page.html")
    page = browser.new_page()
    page.goto((tmp_path / "page.html").as_uri())
    assert cells(page, "prices") == [["a", "0", "4", "1"], ["c", "1", "0", "1"]]
