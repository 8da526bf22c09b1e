"""Made-up measurements of six classes, as arrays, tables and scenes: python benchmarks/generate.py NAME

A file's name says what it holds: `table-ROWS.csv` or `.parquet`, `scene-SIDExBANDS.tif` (tiled and compressed) or
`.bil` (ENVI), and for a scene of that side `polygons-SIDE.gpkg`, `labels-SIDE.tif` or `everywhere-SIDE.tif`.
"""

import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import pyogrio
import rasterio
import shapely

CLASSES = 6
FACTORS = 4
COLUMNS = 20
FIELD = 40  # pixels along the side of a patch of one class
CRS = "EPSG:32633"
TRANSFORM = rasterio.Affine(10, 0, 300_000, 0, -10, 5_000_000)


def measure(classes, width, rng):
    """A row for each of `classes`: overlapping, skewed clouds in a few factors, seen through noisy columns."""
    world = np.random.default_rng(0)
    centres = 1.5 * world.standard_normal((CLASSES, FACTORS), np.float32)
    spreads = world.uniform(0.5, 1.2, (CLASSES, FACTORS)).astype(np.float32)
    loadings = world.standard_normal((FACTORS, width), np.float32)
    factors = centres[classes] + spreads[classes] * rng.standard_normal((len(classes), FACTORS), np.float32)
    noise = rng.random((len(classes), width), np.float32)
    return 2000 * np.exp(0.1 * (factors @ loadings + noise))


def labelled_rows(count, width, dtype, seed=0):
    """Rows, and 1 for the sixth of them that belong to the first class."""
    rng = np.random.default_rng(seed)
    classes = rng.integers(CLASSES, size=count)
    rows = np.empty((count, width), dtype)
    for start in range(0, count, 20_000):  # in parts, so that making the rows does not set the peak of memory
        rows[start : start + 20_000] = measure(classes[start : start + 20_000], width, rng)
    return rows, (classes == 0).astype(int)


def write_table(path, count):
    """`outcome` is the class of every row; `known` marks a tenth of those whose outcome is 1."""

    def batch(start):
        rows, outcomes = labelled_rows(min(count - start, 250_000), COLUMNS, np.float64, start)
        columns = {f"x{at}": rows[:, at].round(2) if path.suffix == ".csv" else rows[:, at] for at in range(COLUMNS)}
        return pa.record_batch(columns | {"outcome": outcomes, "known": outcomes * (np.arange(len(rows)) % 10 == 0)})

    writer = pyarrow.csv.CSVWriter if path.suffix == ".csv" else pyarrow.parquet.ParquetWriter
    with writer(str(path), batch(count - 1).schema) as file:
        for start in range(0, count, 250_000):
            file.write_batch(batch(start))


def fields(side):
    """The class of each square field of a scene."""
    return np.random.default_rng(side).integers(CLASSES, size=(-(-side // FIELD),) * 2, dtype=np.uint8)


def surveyed(side):
    """The row and column of the 60 fields whose class the user knows."""
    across = side // FIELD
    return np.transpose(np.divmod(np.random.default_rng(1).choice(across**2, 60, replace=False), across))


def create(path, side, bands, dtype, **layout):
    layout |= {"crs": CRS, "transform": TRANSFORM}
    if path.suffix == ".tif":
        layout |= {"driver": "GTiff", "tiled": True, "blockxsize": 512, "blockysize": 512, "bigtiff": "if_safer"}
        layout |= {"compress": "deflate", "zlevel": 1, "predictor": 2, "num_threads": "all_cpus"}
    else:
        layout |= {"driver": "ENVI", "interleave": "bil"}
    return rasterio.open(path, "w", width=side, height=side, count=bands, dtype=dtype, **layout)


def write_scene(path, side, bands):
    rng, classes = np.random.default_rng(0), fields(side)
    with create(path, side, bands, "uint16") as scene:
        for _, window in scene.block_windows():
            down, across = np.ogrid[window.toslices()]
            pixels = measure(classes[down // FIELD, across // FIELD].ravel(), bands, rng)
            scene.write(pixels.T.astype(np.uint16).reshape(bands, window.height, window.width), window=window)


def write_labels(path, side):
    """Classes count from 1, and 0 is unlabelled."""
    known = fields(side) + 1
    if path.name.startswith("labels"):
        places = tuple(surveyed(side).T)
        known = np.zeros_like(known)
        known[places] = fields(side)[places] + 1
    with create(path, side, 1, "uint8", nodata=0) as labels:
        labels.write(known.repeat(FIELD, 0).repeat(FIELD, 1)[:side, :side], 1)


def write_polygons(path, side):
    down, across = surveyed(side).T
    corners = [*TRANSFORM * (across * FIELD, down * FIELD), *TRANSFORM * ((across + 1) * FIELD, (down + 1) * FIELD)]
    covers = fields(side)[down, across].astype(int) + 1
    pyogrio.raw.write(
        path, shapely.to_wkb(shapely.box(*corners)), [covers], ["cover"], geometry_type="Polygon", crs=CRS
    )


WRITERS = {
    "table": write_table,
    "scene": write_scene,
    "labels": write_labels,
    "everywhere": write_labels,
    "polygons": write_polygons,
}

if __name__ == "__main__":
    path = Path(sys.argv[1])
    kind, size = path.stem.split("-")
    WRITERS[kind](path, *map(int, size.split("x")))
