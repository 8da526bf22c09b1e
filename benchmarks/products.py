"""Time limen on a whole Sentinel-2 tile and on six dates of it, beside only decoding their bands.

python benchmarks/products.py FOLDER              # about 1 GB of made-up JPEG 2000 files are kept there
python benchmarks/products.py FOLDER --dates 1    # only the single product

The files have the blocks of real products. The dates share their bands through links, and each has its own clouds over
a quarter of the tile, so the time for decoding several is that of one, multiplied.
"""

import argparse
import os
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir
from pathlib import Path

import generate
import numpy as np
import rasterio
from run import Figures, describe_machine, run_command
from scipy.ndimage import gaussian_filter

SIDE = 10_980
BANDS = dict.fromkeys(["B02", "B03", "B04", "B08"], 10) | dict.fromkeys(["B05", "B06", "B07", "B8A", "B11", "B12"], 20)
BLOCKS = {10: 1024, 20: 640}
POLYGONS = Path(f"polygons-{SIDE}.gpkg")


def write_band(path, values, metres):
    path.parent.mkdir(parents=True, exist_ok=True)
    place = {"crs": generate.CRS, "transform": generate.TRANSFORM * rasterio.Affine.scale(metres / 10)}
    layout = {"quality": 100, "reversible": True, "blockxsize": BLOCKS[metres], "blockysize": BLOCKS[metres]}
    with rasterio.open(path, "w", "JP2OpenJPEG", *values.shape, 1, dtype=values.dtype, **place, **layout) as file:
        file.write(values, 1)


def band_values(number, metres):
    """Fields of six classes, with as much noise as makes the files as large as real ones."""
    rng, fields, side = np.random.default_rng(0), generate.fields(SIDE), SIDE * 10 // metres
    means = generate.measure(fields.ravel(), len(BANDS), rng)[:, number].reshape(fields.shape).astype(np.uint16)
    values = means.repeat(generate.FIELD * 10 // metres, 0).repeat(generate.FIELD * 10 // metres, 1)[:side, :side]
    return values + np.random.default_rng(number).integers(900, 1100, values.shape, np.uint16)


def make_product(month):
    root = Path(f"S2A_MSIL2A_2023{month:02}15T100000_N0509_R022_T33TUK_2023{month:02}15T120000.SAFE")
    if (root / "MTD_MSIL2A.xml").exists():
        return root
    files = {band: f"GRANULE/L2A/IMG_DATA/R{m}m/T33TUK_{band}_{m}m" for band, m in (BANDS | {"SCL": 20}).items()}
    for number, (band, metres) in enumerate(BANDS.items()):
        if not (shared := Path(f"bands/{band}.jp2")).exists():
            write_band(shared, band_values(number, metres), metres)
        (root / files[band]).parent.mkdir(parents=True, exist_ok=True)
        os.link(shared, root / f"{files[band]}.jp2")
    sky = gaussian_filter(np.random.default_rng(month).random((549, 549)), 8)
    classes = np.where(sky > np.quantile(sky, 0.75), 9, 4).astype(np.uint8)
    write_band(root / f"{files['SCL']}.jp2", classes.repeat(10, 0).repeat(10, 1), 20)
    listed = "".join(f"<IMAGE_FILE>{file}</IMAGE_FILE>" for file in files.values())
    offsets = "".join(f'<BOA_ADD_OFFSET band_id="{number}">-1000</BOA_ADD_OFFSET>' for number in range(13))
    (root / "MTD_MSIL2A.xml").write_text(
        f"<Level-2A_User_Product><PRODUCT_URI>{root}</PRODUCT_URI><Granule>{listed}</Granule>"
        f"<BOA_QUANTIFICATION_VALUE>10000</BOA_QUANTIFICATION_VALUE>{offsets}</Level-2A_User_Product>"
    )
    return root


def decode(path):
    with rasterio.Env(GDAL_CACHEMAX=32 << 20), rasterio.open(path) as file:
        for _, window in file.block_windows():
            file.read(1, window=window)


def decoding(product):
    """The seconds, by the clock and of CPU, in which all cores decode each block once."""
    start = np.array([time.perf_counter(), time.process_time()])
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(decode, sorted(product.rglob("*.jp2"))))
    return np.array([time.perf_counter(), time.process_time()]) - start


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--dates", type=int, nargs="+", default=[1, 6])
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    describe_machine()
    with chdir(options.folder):
        products = [make_product(month) for month in range(4, 4 + max(options.dates))]
        if not POLYGONS.exists():
            generate.write_polygons(POLYGONS, SIDE)
        once = decoding(products[0])
        print("\n| Dates | Time | CPU | MiB | Decoding: time | CPU | Ratio of CPU |\n|---" + "|--:" * 6 + "|")
        for count in options.dates:
            data = " ".join(map(str, products[:count]))
            ours = run_command(f"limen find {data} --examples {POLYGONS} --label cover --class 1 -o map.tif")
            floor = Figures(*once * count, 0)
            cells = [str(count), *ours.cells(), *floor.cells()[:2], f"{ours.cpu / floor.cpu:.2f}"]
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
