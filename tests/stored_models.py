"""The model files kept in tests/models, and damaged copies of them."""

import json
from functools import reduce
from operator import getitem
from pathlib import Path

import numpy as np
from job_inputs import read_table
from scene_files import read_raster

import limen
from limen.maths.find.model import Finder
from limen.maths.find.several.model import MultiFinder
from limen.maths.rule.smoothing import SmoothedRule

STORED = sorted(Path(__file__).parent.glob("models/version_*/*.json"))
ODD_VALUES = [None, True, "", "x", -1, 0, 1, 2, 3, 200, 2**31 - 1, -(2**31), 2**70, 0.5, -1e30, 1e308, 5e-324, [], {}]


def decisions(model, scratch):
    """What a stored model decides for the stored data beside it, as text."""
    if model.stem.endswith("scene"):
        limen.apply(model, model.with_name("scene.tif"), scratch / "map.tif", overwrite=True)
        return "\n".join(
            "".join(row) for row in np.array([*".#23456789", *"-" * 246])[read_raster(scratch / "map.tif")]
        )
    limen.apply(model, model.with_name("rows.csv"), scratch / "rows.csv", overwrite=True)
    return " ".join(read_table(scratch / "rows.csv")["predicted"])


def damage(text, rng):
    """Change one to three places of a model, mostly in ways that leave it well-formed."""
    root = json.loads(text)
    for _ in range(rng.choice([1, 1, 2, 3])):
        *way, key = rng.choice(list(_places(root, rng)))
        parent = reduce(getitem, way, root)
        if rng.random() < 0.05:
            del parent[key]
        else:
            parent[key] = _changed(parent[key], rng)
    return json.dumps(root)


def _places(node, rng, way=()):
    keys = list(node) if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ()
    for key in rng.sample(keys, 2) if isinstance(node, list) and len(keys) > 2 else keys:
        yield (*way, key)
        yield from _places(node[key], rng, (*way, key))


def _changed(value, rng):
    if isinstance(value, dict) and "values" in value and rng.random() < 0.9:
        return _reshaped(value, rng)
    if isinstance(value, list) and value and rng.random() < 0.8:
        return rng.choice([value[1:], value[:-1], value[::-1], value + value[-1:], value[:1], []])
    if type(value) in (int, float) and rng.random() < 0.4:
        return rng.choice([value + 1, value - 1, -value, value * 1000])
    return json.loads(json.dumps(rng.choice(ODD_VALUES)))


def _reshaped(stored, rng):
    """An array that is sound in itself, so that only its record can notice."""
    try:
        array = np.array(stored["values"], stored["dtype"]).reshape(stored["shape"])
    except (ValueError, TypeError, KeyError, OverflowError):  # damaged already
        return stored
    axis = rng.randrange(array.ndim) if array.ndim else None
    array = rng.choice(
        [
            array.T,
            array.ravel(),
            array[None],
            np.flip(array),
            np.zeros_like(array),
            np.repeat(array, 2, axis),
            *(np.split(array, [rng.choice([0, 1, -1])], axis) if array.ndim else ()),
        ]
    )
    return stored | {"shape": list(array.shape), "values": array.ravel().tolist()}


def use(saved):
    """Call everything that apply, export and the estimators call, on ordinary and awkward rows."""
    model = saved.model
    rows = np.random.default_rng(0).normal(0, 30, (63, len(model.features)))
    rows[:3] = np.array([np.nan, -1, 1e300])[:, None]
    for column, feature in enumerate(model.features):
        if feature.kind == "category":
            rows[2:, column] = np.arange(61) % (len(feature.levels) + 1) - 1
    if isinstance(model, Finder):
        blended = _with_neighbours(model, rows)
        model.assess(model.tally(blended))
        answers = [model.decide(blended), model.probability(blended)]
        answers += [] if model.refinement else [model.p_values(blended)]
    elif isinstance(model, MultiFinder):
        results = model.results_of(_with_neighbours(model, rows), ["score", "probability"])
        answers = [results.decisions, *results.layers.values()]
    else:
        model.formula()
        if saved.smoothing:
            smoothed = SmoothedRule(model, saved.smoothing)
            smoothed.results_of(_with_neighbours(smoothed, rows), ["score", "probability"])
        answers = [
            (results := model.results(rows, ["score", "probability"]))[0],
            *results.layers.values(),
            model.probabilities(rows),
        ]
    assert all(len(answer) == len(rows) for answer in answers)
    assert 0 <= answers[0].min() <= answers[0].max() < len(model.legend(saved.target))


def _with_neighbours(model, rows):
    if not model.radius:
        return model.score(rows)
    scores = model.finish(model.planes(rows).reshape(-1, 7, 9), np.ones((7, 9), bool), (0, 0))
    return scores.reshape(*scores.shape[:-2], -1)
