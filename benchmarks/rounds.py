"""How long a study and its page keep someone waiting, on a scene of several thousand pixels a side.

python benchmarks/generate.py scene-10980x10.tif; python benchmarks/generate.py polygons-10980.gpkg
python benchmarks/rounds.py scene-10980x10.tif polygons-10980.gpkg cover 1

The page is timed in Chromium, from an action until the last tile of the picture has arrived.
"""

import atexit
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable

import numpy as np
import psutil
from playwright.sync_api import Page, sync_playwright

import limen

_LOADED = """([selector, before]) => {
    const tiles = [...document.querySelectorAll(selector)];
    return tiles.some(tile => !before.includes(tile.src)) && tiles.every(tile => tile.complete);
}"""


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def study(scene: str, examples: str, label: str, name: str) -> None:
    """The answers are those of the model of the examples, one in ten reversed."""
    start, rng = time.perf_counter(), np.random.default_rng(0)
    own = limen.Study(scene, examples=examples, label=label, class_=name)
    print(f"open a study: {time.perf_counter() - start:.1f} s")
    print(f"learn from the examples: {seconds(lambda: own.summary):.2f} s")
    truth = own.write().map

    def a_round() -> float:
        asked = []
        taken = seconds(lambda: asked.extend(own.ask(10)))
        answers = {each.id: bool(truth[each.row, each.column] == 1) ^ (rng.random() < 0.1) for each in asked}
        return taken + seconds(lambda: (own.answer(answers), own.summary))

    times = [a_round() for _ in range(6)]
    print(f"a round with its summary, up to 60 answers: {statistics.median(times):.2f} s")
    print(f"write with 60 answers: {seconds(own.write):.1f} s")
    print(f"a round at 300 answers: {statistics.median([a_round() for _ in range(24)][-3:]):.2f} s")
    print(f"write with 300 answers: {seconds(own.write):.1f} s")


def until_drawn(page: Page, selector: str, action: Callable[[], object]) -> float:
    before = page.eval_on_selector_all(selector, "tiles => tiles.map(tile => tile.src)")
    return seconds(lambda: (action(), page.wait_for_function(_LOADED, arg=[selector, before], timeout=30_000)))


def browse(scene: str, examples: str, label: str, name: str, folder: str) -> None:
    labels = ["--examples", examples, "--label", label, "--class", name, "--answers", f"{folder}/answers.gpkg"]
    process = subprocess.Popen(["limen", "label", scene, *labels, "--no-browser"], stdout=subprocess.PIPE, text=True)
    atexit.register(process.terminate)
    lines: list[str] = []
    print(f"until the address is printed: {seconds(lambda: lines.append(process.stdout.readline())):.1f} s")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"])
        page, tiles = browser.new_page(viewport={"width": 1366, "height": 768}), ".leaflet-tile"

        def drag() -> None:
            page.mouse.move(900, 400)
            page.mouse.down()
            page.mouse.move(400, 400, steps=3)
            page.wait_for_timeout(100)  # or it would glide on
            page.mouse.up()

        def settle() -> None:
            page.wait_for_timeout(1_000)
            page.wait_for_function(_LOADED, arg=[tiles, []], timeout=30_000)

        def report(what: str, selector: str, action: Callable[[int], object], count: int) -> None:
            times = [
                (until_drawn(page, selector, lambda step=step: action(step)), settle())[0] for step in range(count)
            ]
            print(f"{what}: median {statistics.median(times):.2f} s, longest {max(times):.2f} s")

        report("first view", tiles, lambda _: page.goto(lines[0].strip()), 1)
        report(
            "an example, whole scene in view", ".overlay img", lambda step: page.mouse.click(400 + 30 * step, 300), 3
        )
        report("zoom in", tiles, lambda _: page.get_by_role("button", name="Zoom in").click(), 4)
        report("pan by half the view", tiles, lambda _: drag(), 5)
        report("an example, close up", ".overlay img", lambda step: page.mouse.click(400 + 60 * step, 300), 3)
        page.get_by_role("tab", name="Questions").click()
        page.get_by_text("Question 1.").wait_for()
        settle()
        report("the next question", ".close-up img, .image img", lambda step: page.keyboard.press("yn"[step % 2]), 12)
    print(f"memory: {psutil.Process(process.pid).memory_info().rss >> 20} MiB")


if __name__ == "__main__":
    study(*sys.argv[1:])
    with tempfile.TemporaryDirectory() as scratch:
        browse(*sys.argv[1:], scratch)
