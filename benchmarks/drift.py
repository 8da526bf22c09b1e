"""How often apply's checks refuse ordinary data, and how often they catch data that has changed.

python benchmarks/drift.py tables TABLE.csv...     # each with its label in the column `class`
python benchmarks/drift.py scenes SCENE.tif...
"""

import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd
import rasterio

import limen
from limen.estimators.inputs import read_rows
from limen.maths.drift import gross_changes, look_at

CHANGES = {
    "times 100": lambda x, rng: x * 100,
    "over 100": lambda x, rng: x / 100,
    "times 12": lambda x, rng: x * 12,
    "times 2.2": lambda x, rng: x * 2.2,
    "-999 in 1% of rows": lambda x, rng: np.where(np.arange(len(x)) % 100 == 0, -999, x),
    "empty": lambda x, rng: x * np.nan,
}


def on_table(path, rng):
    X = pd.read_csv(path).sample(frac=1, random_state=0)
    y = X.pop("class")
    size = min(len(X) // 2, 3000)
    estimator = limen.BoundaryClassifier(basis="linear").fit(X[:size], y[:size])
    rule, labels = estimator.model_, y[size:].to_numpy()
    rows = read_rows(estimator, X[size:], rule.features).astype(float)

    def refused(batch):
        return any(gross_changes(rule.profile, look_at(rule.profile, batch), rule.features))

    for count in (1, 5, 50, 1000):
        for _ in range(50):
            yield f"ordinary: {count} rows", refused(rows[rng.permutation(len(rows))[:count]])
            own = np.flatnonzero(labels == rng.choice(np.unique(labels)))
            yield f"ordinary: {count} rows of one class", refused(rows[rng.permutation(own)[:count]])
    for probabilities in rule.probabilities(rows).T:
        yield "ordinary: the surest 5% for a class", refused(rows[np.argsort(-probabilities)[: len(rows) // 20]])
    for column in rule.profile.columns:
        for name, change in CHANGES.items() if rule.features[column].kind == "number" else ():
            changed = rows[:500].copy()
            changed[:, column] = change(changed[:, column], rng)
            yield f"changed: {name}", refused(changed)


def on_scene(path, rng):
    with rasterio.open(path) as file:
        values = file.read(masked=True).astype("float32").filled(np.nan)
    with tempfile.TemporaryDirectory() as folder:

        def written(name, bands):
            shape = {"count": len(bands), "height": bands.shape[1], "width": bands.shape[2], "dtype": bands.dtype}
            with rasterio.open(Path(folder, name), "w", "GTiff", **shape) as target:
                target.write(bands)
            return Path(folder, name)

        def undecided(model, bands):
            try:
                limen.apply(model, written("new.tif", bands), Path(folder, "map.tif"), overwrite=True)
            except limen.InputError:
                return np.ones(bands.shape[1:], bool)
            with rasterio.open(Path(folder, "map.tif")) as decided:
                return decided.read(1) == 255

        halves = [*np.array_split(values, 2, axis=1), *np.array_split(values, 2, axis=2)]
        for number, known in enumerate(halves):
            other = halves[number ^ 1]
            valid = ~np.isnan(other).any(axis=0)
            labels = (rng.random(known.shape[1:]) < 0.01) * (1 + (known[0] > np.nanmedian(known[0])))
            examples = written("labels.tif", labels[None].astype("uint8"))
            model = limen.fit(written("known.tif", known), examples=examples, basis="linear")
            yield "ordinary: the other half", undecided(model, other)[valid].mean()
            # Cloud is about as bright in every band as vegetation's brightest band, and half as much again.
            cloud = 1.5 * np.nanquantile(values, 0.99, axis=(1, 2)).max()
            for name, opacity, part in (("cloud on a tenth", 1, 0.1), ("cloud", 1, 1), ("haze", 0.3, 1)):
                under = valid & (np.cumsum(valid).reshape(valid.shape) <= part * valid.sum())
                veiled = other + (opacity * under * (cloud - other)).astype("float32")
                yield f"changed: {name}", undecided(model, veiled)[under].mean()


if __name__ == "__main__":
    kind, *paths = sys.argv[1:]
    results = defaultdict(lambda: defaultdict(list))
    for path in paths:
        for case, outcome in {"tables": on_table, "scenes": on_scene}[kind](path, np.random.default_rng(0)):
            results["/".join(Path(path).parts[-2 if kind == "scenes" else -1 :])][case].append(outcome)
    table = 100 * pd.DataFrame(results).map(np.mean)
    print("Refused or undecided, %", table.assign(mean=table.mean(axis=1)).round(1).to_string(), sep="\n")
