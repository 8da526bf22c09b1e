"""Compare what find says of itself with the truth, over many draws of examples.

python benchmarks/honesty.py tables landsat.csv magic.csv.gz ...     # each with a column `class`
python benchmarks/honesty.py scene examples/raleigh.tif truth.tif    # a full map of classes on the scene's grid
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import rasterio
from scipy import ndimage

import limen

DRAWS = 6
RATES = (0.05, 0.1, 0.2)


def table_trials(path):
    """Examples drawn at random from every class of at least 400 rows; up to 10,000 other rows are unlabelled."""
    X = pd.read_csv(path)
    labels = X.pop("class").to_numpy()
    for wanted in (name for name, count in pd.Series(labels).value_counts().items() if count >= 400):
        for count, seed in ((count, seed) for count in (30, 200) for seed in range(DRAWS)):
            rng = np.random.default_rng([seed, count])
            known = rng.choice(np.flatnonzero(labels == wanted), count, replace=False)
            rest = rng.permutation(np.setdiff1d(np.arange(len(X)), known))[:10_000]
            rows, marks = X.iloc[np.r_[known, rest]], np.arange(count + len(rest)) < count
            yield {"examples": f"{count} rows"} | judge_table(rows, marks, labels[rest] == wanted, seed)


def judge_table(rows, marks, truth, seed):
    model = limen.SignificanceClassifier(random_state=seed).fit(rows, marks)
    stated, unlabelled = model.assessment_, rows[~marks]
    figures = judge(truth, model.predict(unlabelled), {key: getattr(stated, key) for key in stated.__struct_fields__})
    probabilities = model.predict_proba(unlabelled)[:, 1]
    figures["calibration error"] = np.abs(
        np.bincount((probabilities * 9.99).astype(int), probabilities - truth)
    ).sum() / len(truth)
    outside = model.outsiders(unlabelled, 0.1)
    figures["members among outsiders at 10%"] = truth[outside].sum() / max(outside.sum(), 1)
    for rate in RATES:
        found = model.set_params(false_discovery_rate=rate).fit(rows, marks).predict(unlabelled)
        if model.assessment_.share is None:  # the rate is then not claimed
            continue
        figures[f"false discoveries at {rate:.0%}"] = (~truth[found]).sum() / max(found.sum(), 1)
        figures[f"class found at {rate:.0%}"] = found[truth].mean()
    return figures


def scene_trials(scene, reference):
    """For each class of at least 1% of the scene: eight 5 x 5 squares well inside it, or 100 random pixels."""
    with rasterio.open(reference) as source, rasterio.open(scene) as bands:
        classes = np.where(bands.read_masks().all(axis=0), source.read(1, masked=True).filled(0), 0)
        grid = {key: bands.profile[key] for key in ("width", "height", "crs", "transform")}
    for wanted in (value for value in np.unique(classes[classes > 0]) if np.mean(classes[classes > 0] == value) > 0.01):
        truth = classes == wanted
        for (kind, count, side), seed in (
            (way, seed) for way in (("polygons", 8, 5), ("points", 100, 1)) for seed in range(DRAWS)
        ):
            room = np.flatnonzero(ndimage.minimum_filter(truth, side))
            if len(room) < 2 * count:
                continue
            centres = np.isin(np.arange(truth.size), np.random.default_rng(seed).choice(room, count, replace=False))
            found, summary = find_in(scene, ndimage.maximum_filter(centres.reshape(truth.shape), side), grid)
            yield {"examples": f"{count} {kind}"} | judge(truth[classes > 0], found[classes > 0], summary)


def find_in(scene, examples, grid):
    with tempfile.TemporaryDirectory() as folder:
        with rasterio.open(Path(folder, "examples.tif"), "w", count=1, dtype="uint8", **grid) as target:
            target.write(examples.astype("uint8"), 1)
        summary = limen.find(scene, Path(folder, "map.tif"), examples=Path(folder, "examples.tif"), class_=1)
        with rasterio.open(Path(folder, "map.tif")) as result:
            return result.read(1) == 1, summary


def judge(truth, found, stated):
    share, missed = truth.mean(), 1 - found[truth].mean()
    figures = {
        "mismatch": (found != truth).sum() / (found.sum() + truth.sum()),
        "class-averaged error": (missed + found[~truth].mean()) / 2,
        "share withheld": stated["share"] is None,
    }
    if stated["share"] is not None:
        figures["share error"] = abs(stated["share"] - share)
    if stated["share_interval"] is not None:
        low, high = stated["share_interval"]
        figures |= {"interval holds": low <= share <= high, "interval width": high - low}
    if stated["precision"] is not None and found.any():
        figures["precision bias"] = stated["precision"] - truth[found].mean()
    if stated["miss_rate"] is not None:
        figures |= {
            "miss rate error": abs(stated["miss_rate"] - missed),
            "miss rate bias": stated["miss_rate"] - missed,
        }
    if stated["miss_rate_range"] is not None:
        low, high = stated["miss_rate_range"]
        figures |= {"miss range holds": low <= missed <= high, "miss range width": high - low}
    return figures


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("kind", choices=["tables", "scene"])
    parser.add_argument("files", nargs="+", type=Path)
    options = parser.parse_args()
    trials = (
        scene_trials(*options.files)
        if options.kind == "scene"
        else (t for file in options.files for t in table_trials(file))
    )
    by_examples = pd.DataFrame(trials).set_index("examples").astype(float).groupby(level=0)
    print(f"Per cent, over {by_examples.size().to_dict()} draws\n{(100 * by_examples.mean()).T.round(1)}")
