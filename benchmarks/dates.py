"""How well limen decides from cloudy dates, beside a random forest on their median: python benchmarks/dates.py DATA

DATA holds the folders slovenia_sentinel2 and mato_grosso_modis. Each figure is the error, in percent, on labelled
pixels that were not learned from and have some date: of all of them, and in brackets averaged over the classes.
"""

import argparse
import tempfile
import warnings
from pathlib import Path

import geopandas
import numpy as np
import rasterio
import rioxarray  # noqa: F401, for the accessor
import xarray
from scipy.ndimage import gaussian_filter
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import accuracy_score, balanced_accuracy_score

import limen

SCORES = (accuracy_score, balanced_accuracy_score)
HAZE = 0.15  # of reflectance in blue, above which a pixel of Slovenia is taken for cloud
MODIS_CLOUD = 1000  # the same for MODIS, which stores 10,000 times the reflectance


def slovenia(folder):
    """Its dates are not recorded, so these are made up. The first two are under cloud and haze."""
    images = [rasterio.open(path) for path in sorted(folder.glob("scene_?.tif"))]
    values, truth = np.array([image.read() for image in images]), rasterio.open(folder / "lulc.tif").read(1)
    days = np.datetime64("2017-06-01") + 20 * np.arange(5)
    return values, days, np.where(truth == 1, 0, truth), values[:, 1] > HAZE, images[0]


def mato_grosso(folder):
    image, points = rasterio.open(folder / "image.tif"), geopandas.read_file(folder / "points.gpkg")
    values = image.read(masked=True).astype("f4").filled(np.nan).reshape(23, 6, *image.shape)
    truth = np.zeros(image.shape, np.uint8)
    truth[rasterio.transform.rowcol(image.transform, points.geometry.x, points.geometry.y)] = (
        points["class"].factorize()[0] + 1
    )
    days = np.array([text[:10] for text in image.descriptions[::6]], "M8[D]")
    return values, days, truth, values[:, 0] > MODIS_CLOUD, image


def clouds(shape, share, rng):
    sky = gaussian_filter(rng.random(shape), (0, shape[1] / 12, shape[1] / 12))
    return sky < np.quantile(sky, share, axis=(1, 2), keepdims=True)


def split(truth, rng):
    """Of each class, the half on one side of a random line is tested, and up to 60 of the others are learned from."""
    angle, (rows, columns) = rng.uniform(0, 2 * np.pi), np.indices(truth.shape)
    along, learned, tested = np.cos(angle) * rows + np.sin(angle) * columns, np.zeros_like(truth), truth.copy()
    for code in np.unique(truth[truth > 0]):
        near = (truth == code) & (along <= np.median(along[truth == code]))
        tested[near] = 0
        learned.flat[rng.permutation(np.flatnonzero(near))[:60]] = code
    return learned, tested


def cube(values, days, image):
    x, y = image.xy(0, np.arange(image.width))[0], image.xy(np.arange(image.height), 0)[1]
    axes = {"time": days.astype("M8[ns]"), "band": np.arange(values.shape[1]) + 1, "y": y, "x": x}
    return xarray.DataArray(values, axes).rio.write_crs(image.crs)


def maps(then, now, learned, image, folder, seed):
    """Each method's map of `now`, from the labels on `then`. Both are values with their days."""
    labels, output = folder / "labels.tif", folder / "map.tif"
    with rasterio.open(labels, "w", **image.profile | {"count": 1, "dtype": "uint8", "nodata": 0}) as file:
        file.write(learned, 1)
    for time in ("series", "median"):
        result = limen.find(cube(*then, image), output, examples=labels, time=time, seed=seed, overwrite=True)
        if now is not then:
            limen.apply(result, cube(*now, image), output, overwrite=True)
        yield rasterio.open(output).read(1)
    with warnings.catch_warnings(action="ignore"):  # of pixels with no date
        before, after = (np.nanmedian(values, axis=0).reshape(values.shape[1], -1).T for values, _ in (then, now))
    forest = RandomForestClassifier(random_state=seed).fit(before[learned.ravel() > 0], learned[learned > 0])
    yield forest.predict(after).reshape(learned.shape)


def cases(values, days, real, rng):
    def under(gaps, dates=slice(None), later=0):
        return np.where(gaps[:, None], np.nan, values)[dates], days[dates] + later

    yield "Cloud left in", *[under(real & False)] * 2
    yield "Real gaps", *[under(real)] * 2
    for share in (0.25, 0.5):
        yield f"And {share:.0%} simulated", *[under(real | clouds(real.shape, share, rng))] * 2
    first, second = (real | clouds(real.shape, 0.25, rng) for _ in range(2))
    if len(days) > 10:
        yield "Applied to the other dates", under(first, slice(0, None, 2)), under(second, slice(1, None, 2), 365)
    else:
        yield "Applied under other clouds", under(first), under(second, later=365)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seeds", type=int, default=10)
    options = parser.parse_args()
    print("| Scene | Dates | limen, series | limen, median | Forest on the median |\n|---|---|--:|--:|--:|")
    for name, read in (("slovenia_sentinel2", slovenia), ("mato_grosso_modis", mato_grosso)):
        values, days, truth, real, image = read(options.data / name)
        errors = {}
        for seed in range(options.seeds):
            rng = np.random.default_rng(seed)
            learned, tested = split(truth, rng)
            for case, then, now in cases(values, days, real, rng):
                judged = (tested > 0) & ~np.isnan(now[0]).any(axis=1).all(axis=0)
                with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
                    made = list(maps(then, now, learned, image, Path(folder), seed))
                    scores = [[score(tested[judged], each[judged]) for score in SCORES] for each in made]
                errors.setdefault(case, []).append(100 - 100 * np.array(scores))
        for case, found in errors.items():
            cells = [f"{overall:.1f} ({by_class:.1f})" for overall, by_class in np.mean(found, axis=0)]
            print(f"| {name} | {case} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
