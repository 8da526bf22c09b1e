"""Time and peak memory of `--regions`, each map in a process of its own: python benchmarks/regions.py"""

import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from rasterio import Affine
from rasterio.crs import CRS

from limen.data.scenes.grid import Grid, Tiling
from limen.data.scenes.maps.regions import write_regions
from limen.data.scenes.maps.sinks import MapSink

MAPS = [("speckle", 1_100), ("speckle", 3_500), ("smooth", 10_980)]


def write_map(path, kind, side):
    """Half of the pixels are outlined. In speckle, nearly all of those are one region."""
    grid = Grid(side, side, Affine(10, 0, 500_000, 0, -10, 5_000_000), CRS.from_epsg(32633).to_wkt())
    random = np.random.default_rng(0)
    with MapSink(path, grid, {0: "other", 1: "found"}) as sink:
        for piece in Tiling(side, side, 256, side):
            if kind == "speckle":
                values = random.random(piece.shape) - 0.5
            else:
                rows, columns = np.ogrid[piece.within(grid.whole)]
                values = np.sin(rows / 41 + 2 * np.sin(columns / 97)) + np.sin(columns / 53 + 2 * np.sin(rows / 71))
            sink.write(piece, (values > 0).astype(np.uint8))


def measure(kind, side):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_map(folder / "small.tif", kind, 50)
        write_regions(folder / "small.tif", folder / "small.gpkg", [1])  # compiles the kernels
        write_map(folder / "map.tif", kind, side)
        start, processor = time.perf_counter(), time.process_time()
        count = write_regions(folder / "map.tif", folder / "map.gpkg", [1])
        seconds, processor = time.perf_counter() - start, time.process_time() - processor
        size, peak = (folder / "map.gpkg").stat().st_size / 2**20, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return (
        f"{kind} {side:,} x {side:,}: {count:,} regions, {size:.0f} MiB written, "
        f"{seconds:.1f} s ({processor:.1f} s of processor), peak {peak / 1024:.0f} MiB"
    )


if __name__ == "__main__":
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        for line in pool.map(measure, *zip(*MAPS, strict=True)):
            print(line, flush=True)
