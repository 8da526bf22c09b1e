"""Take the picture of the page again, which needs Chromium: python docs/figures/label.py"""

import shutil
import subprocess
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

EXAMPLES = Path(__file__).parents[2] / "examples"

with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
    answers = shutil.copy(EXAMPLES / "raleigh_answers.gpkg", Path(folder, "forest.gpkg"))
    labels = ["--examples", "raleigh_polygons.gpkg", "--label", "label", "--class", "forest"]
    command = ["limen", "label", "raleigh.tif", *labels, "--answers", answers, "--no-browser"]
    with subprocess.Popen(command, cwd=EXAMPLES, stdout=subprocess.PIPE, text=True) as server:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.set_viewport_size({"width": 1200, "height": 620})
        page.goto(server.stdout.readline().strip())
        page.get_by_text("Question 121.").wait_for()
        page.get_by_role("tab", name="Examples").click()
        page.get_by_role("button", name="Whole scene").click()
        page.wait_for_timeout(1_000)
        page.get_by_role("button", name="Zoom in").click()
        page.mouse.move(420, 330)
        page.wait_for_timeout(3_000)
        page.screenshot(path=Path(__file__).with_suffix(".jpg"), quality=85)
        server.terminate()
