"""Photograph the map of a report for the manual: `python docs/figures/report.py`, with Chromium on PATH."""

import shutil
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import sync_playwright

import limen

HERE = Path(__file__).resolve().parent

with TemporaryDirectory() as folder, chdir(folder), sync_playwright() as playwright:
    shutil.copytree(HERE.parents[1] / "examples", "examples")
    labels = {"examples": "examples/raleigh_polygons.gpkg", "label": "label", "class_": "forest"}
    limen.find("examples/raleigh.tif", "forest.tif", **labels, report="forest.html")
    page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(offline=True)
    page.goto(Path("forest.html").resolve().as_uri())
    page.wait_for_selector("#map.painted")
    page.locator("#slider input").press("ArrowLeft")
    page.get_by_role("button", name="feature 20").click()
    page.get_by_label("Show the whole map").click()
    page.locator("section", has=page.locator("#map")).screenshot(path=HERE / "report.jpg", quality=75)
