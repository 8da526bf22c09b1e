"""A small scene and table with a known class, and the command line as a user runs it."""

import csv
import subprocess
import sys
from pathlib import Path

import numpy as np
from scene_files import TILES, write_raster

SHAPE = (96, 112)
LIMEN = [sys.executable, "-c", "from limen.frontends.cli.main import main; main()"]


def lake():
    """A disc, which crosses many edges of tiles."""
    rows, columns = np.indices(SHAPE)
    return np.hypot(rows - 50, columns - 60) < 28


def scene_values(seed=0):
    """Three bands in which the lake is darker, with some overlap. Zero marks a patch of nodata."""
    noise = np.random.default_rng(seed).normal(0, 40, (3, *SHAPE))
    values = (np.array([900, 1500, 2400])[:, None, None] - 100 * lake() + noise).astype("uint16")
    values[:, 30:36, 10:40] = 0
    return values


def write_scene(path="scene.tif", values=None, **profile):
    values = scene_values() if values is None else values
    return write_raster(Path(path), values, {"descriptions": ("green", "red", "nir")}, nodata=0, **TILES | profile)


def write_labels(path="labels.tif"):
    """Six patches of 25 pixels in the lake, as 7, and six on land, as 3."""
    labels = np.zeros(SHAPE, "uint8")
    for step in range(6):
        labels[38 + 12 * (step // 3) :, 44 + 12 * (step % 3) :][:5, :5] = 7
        labels[4:9, 5 + 18 * step :][:, :5] = 3
    return write_raster(Path(path), labels, nodata=0)


def land_cover():
    """Four upright strips, coded 3, 7, 20 and 40."""
    return np.tile(np.repeat(np.array([3, 7, 20, 40], "uint8"), SHAPE[1] // 4), (SHAPE[0], 1))


def write_cover(path="cover.tif", seed=0, noise=40):
    """Each of the last three strips is brighter than the first in one band."""
    bright = land_cover() == np.array([7, 20, 40])[:, None, None]
    values = (1000 + 250 * bright + np.random.default_rng(seed).normal(0, noise, (3, *SHAPE))).astype("uint16")
    values[:, 90:, :10] = 0
    return write_scene(path, values)


def cover_labels():
    """Five patches of 25 pixels in each strip."""
    rows, columns = np.indices(SHAPE)
    return land_cover() * ((rows % 18 < 5) & (rows < 80) & (abs(columns % 28 - 14) < 3))


def table_columns(rows=1500, seed=0):
    """A fifth of the rows are bad, and a third of those are known to be."""
    rng = np.random.default_rng(seed)
    bad = rng.random(rows) < 0.2
    return {
        "id": [f"{number:05}" for number in range(rows)],
        "income": (rng.normal(50, 8, rows) - 22 * bad).round(2),
        "debt": (rng.normal(10, 3, rows) + 8 * bad).round(2),
        "region": np.where(bad, rng.choice(["north", "east"], rows), rng.choice(["north", "east", "south"], rows)),
        "known": np.where(bad & (rng.random(rows) < 1 / 3), "bad", ""),
        "outcome": np.where(bad, "bad", "good"),
    }


def write_table(path="loans.csv", columns=None, without=()):
    columns = {name: cells for name, cells in (columns or table_columns()).items() if name not in without}
    with Path(path).open("w", newline="") as file:
        csv.writer(file).writerows([list(columns), *zip(*columns.values(), strict=True)])
    return Path(path)


def read_table(path):
    with Path(path).open(newline="") as file:
        names, *rows = csv.reader(file)
    return dict(zip(names, map(np.array, zip(*rows, strict=True)), strict=True))


def run_limen(*arguments, **options):
    return subprocess.run([*LIMEN, *map(str, arguments)], capture_output=True, text=True, check=False, **options)


def files_here():
    return sorted(path.name for path in Path().iterdir())
