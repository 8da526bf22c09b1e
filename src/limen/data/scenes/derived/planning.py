"""Work out a scene's derivation: its categories' levels, its typical courses through the dates, and its steps."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from msgspec import structs

from limen.core.features import MAX_FEATURES, Features
from limen.core.records import Array, require
from limen.core.threads import map_threads
from limen.data.scenes.bands import Recipe
from limen.data.scenes.derived.derivation import Derivation
from limen.data.scenes.derived.gaps import learn_gaps
from limen.data.scenes.derived.indices import RADAR, needs_reflectance
from limen.data.scenes.derived.season import (
    FARTHEST,
    LEAST_CLEAR,
    Season,
    blend_for,
    in_year_of,
    series_note,
    steps_for,
)
from limen.data.scenes.grid import Piece, fit_tiling
from limen.data.scenes.read.dates import as_date
from limen.data.scenes.read.layers import Layer
from limen.data.scenes.read.nodata import has_value
from limen.data.scenes.read.placement import Placement
from limen.data.scenes.scene import Scene
from limen.errors import InputError

MOST_LEVELS = 1_000
PLOTS, PLOT_PIXELS = 24, 128 * 128
MOST_PIXELS, MOST_VALUES = 12_000, 2_000_000  # of the sample
BRIGHTEST = 2.0  # of reflectances; snow in a low sun passes 1


class Learned(NamedTuple):
    """What a model needs of a scene. `codes` has the levels of each band that is a category."""

    recipe: Recipe
    codes: Mapping[int, Array]
    force: bool

    @classmethod
    def of(cls, features: Features, recipe: Recipe | None, force: bool) -> "Learned":
        for feature in features:
            is_coded = recipe is not None and all(level.lstrip("-").isdecimal() for level in feature.levels)
            require(
                feature.kind == "number" or (is_coded and bool(feature.levels)),
                f"the model needs the {feature.kind} {feature.name!r}; apply it to a table",
            )
        recipe, codes, start = recipe or Recipe(), {}, 0
        for band in range(len(features)):
            if start < len(features) and features[start].levels:
                codes[band] = np.array(features[start].levels, float)
            start += 1 if band in recipe.layers else max(len(recipe.steps), 1)
        return cls(recipe, codes, force)


def derive(scene: Scene, recipe: Recipe, coded: list[int], has_calendar: bool, learned: Learned | None) -> Scene:
    """From a scene whose features are still the bands that it reads."""
    time = (learned.recipe.time or "median") if learned else scene.options.time or "series"
    has_dates = len(scene.dates) > 1 or bool(learned and learned.recipe.steps)
    if not (has_dates or coded or recipe.indices or recipe.layers):
        return scene
    codes = learned.codes if learned else {band: _levels(scene, scene.names[band]) for band in coded}
    dtype = np.result_type(scene.dtype, np.float32, *[scene.layers.dtype] if scene.layers else ())
    derivation = Derivation(scene.names, recipe, codes)
    scene = replace(scene, dtype=dtype, derivation=derivation, features=derivation.features)
    notes = [f"Added the index {index.name}, {index.formula}." for index in recipe.indices if not learned]
    _check_units(scene, recipe)
    if has_dates:
        require(
            time == "median" or (has_calendar and None not in scene.dates),
            f"the model needs a series of dates, and {scene.name} is none; give its dates with `dates`",
        )
        season, steps, said = _season(scene, time, has_calendar, learned)
        derivation = Derivation(derivation.names, structs.replace(recipe, time=time, steps=steps), codes, season)
        notes += said
    require(derivation.starts[-1] <= MAX_FEATURES, f"{scene.name} has too many bands for a series; give `time` median")
    return replace(scene, derivation=derivation, features=derivation.features, notes=(*scene.notes, *notes))


def _season(
    scene: Scene, time: str, has_calendar: bool, learned: Learned | None
) -> tuple[Season, tuple[float, ...], list[str]]:
    days, (values, clear) = np.array(list(scene.dates), float), _sample(scene)
    shares = clear.mean(axis=1)
    used = np.flatnonzero(shares >= LEAST_CLEAR * shares.max())
    names = [str(as_date(day)) if has_calendar else f"image {day + 1:g}" for day in days]
    gaps = learn_gaps(values, clear, days) if len(days) > 1 else None
    notes = [
        f"Of the {len(days)} dates, {names[0]} to {names[-1]}, a pixel has about {shares.sum():.1f} that are clear. "
        "The others are filled in from those, and from pixels like it."
    ] * bool(shares.sum() < len(days) - 0.05)
    for what, is_so in (("no clear pixel", shares == 0), ("few clear pixels", shares > 0)):
        if cloudy := [names[date] for date in np.flatnonzero(is_so) if date not in used]:
            notes.append(f"A sample showed {what} on {', '.join(cloudy)}, which served only to fill other dates.")
    if time == "median":
        return Season(gaps, used, None), (), [f"Each band is the median of {len(used)} dates.", *notes]
    steps = learned.recipe.steps if learned else steps_for(days[used])
    moved, distances = in_year_of(steps, days[used])
    blend = blend_for(moved, days[used])
    if learned is None:
        said = series_note(steps)
    else:
        said = (
            f"The dates were interpolated to the model's steps from {as_date(moved[0])} to {as_date(moved[-1])}, "
            f"which lie up to {distances.max():.0f} days from one."
        )
        if beyond := np.count_nonzero(~blend.any(axis=0)):
            notes.append(f"{beyond} of the dates are near no step, and served only to fill others.")
        require(
            learned.force or distances.max() <= max(FARTHEST, np.diff(steps).max(initial=0) / 2),
            f"the model learned a series with a step on {as_date(moved[distances.argmax()])}, and the nearest clear "
            f"date of {scene.name} is {distances.max():.0f} days off; add dates of that season, learn with "
            "`time` median, or give `force`",
        )
    return Season(gaps, used, blend), steps, [said, *notes]


def _sample(scene: Scene) -> tuple[Array, Array]:
    """The dates of pairs of neighbours that have any, from well-spread plots. No seed changes them."""
    assert scene.derivation is not None
    tiling = scene.cut(scene.block, PLOT_PIXELS)
    most = min(MOST_PIXELS, max(MOST_VALUES // (len(scene.dates) * scene.derivation.varying), 500))
    order, parts = tiling.spread_order(), []
    read = partial(_thinned, scene, max(most // min(PLOTS, len(order)), 1))
    for start in range(0, len(order), PLOTS):
        parts += [
            part for part in map_threads(read, map(tiling.__getitem__, order[start : start + PLOTS])) if part[1].size
        ]
        if len(parts) >= PLOTS // 2:
            break
    require(bool(parts), f"{scene.name} has {scene.emptiness}")
    return np.concatenate([values for values, _ in parts], axis=-1), np.hstack([clear for _, clear in parts])


def _thinned(scene: Scene, count: int, plot: Piece) -> tuple[Array, Array]:
    values, clear = scene.read_dates(plot)
    seen = np.logical_or.reduce(clear)
    pairs = np.flatnonzero(seen[: len(seen) // 2 * 2].reshape(-1, 2).all(axis=1))
    drawn = np.sort(np.random.default_rng(0).choice(pairs, min(count // 2 + 1, len(pairs)), replace=False))
    kept = (2 * drawn[:, None] + [0, 1]).ravel() if len(pairs) else np.flatnonzero(seen)[:count].repeat(2)
    return values[..., kept], clear[:, kept]


def _check_units(scene: Scene, recipe: Recipe) -> None:
    """Stored whole numbers would give an index such as EVI another meaning, and decibels a constant; but no error."""
    for index in recipe.indices:
        for symbol, band in zip(index.symbols, index.bands, strict=True):
            name = scene.catalogue.names[scene.positions[band]]
            if symbol in RADAR:
                require(
                    (typical := _typical(name, scene)) >= 0,
                    f"`index` {index.name} needs backscatter as power, and {name} is about {typical:.3g}; "
                    "convert decibels by 10 ** (dB / 10)",
                )
            elif symbol[0] != "T" and needs_reflectance(index) and (typical := _typical(name, scene)) > BRIGHTEST:
                raise InputError(
                    f"`index` {index.name} needs reflectances from 0 to 1, and {name} is about {typical:.4g}; "
                    "give the `scale` and `offset` that convert it, such as 0.0001"
                )


def _typical(name: str, scene: Scene) -> float:
    tile = scene.tiles[0]
    for number in scene.tiling.spread_order():
        if (part := scene.tiling[number].overlap(tile.extent)) and (block := tile.read(part, scene.dtype)).valid.any():
            return float(np.median(block.values[tile.names.index(name)][block.valid]))
    return 0.0


def _levels(scene: Scene, name: str) -> Array:
    """Every code that the band holds over the scene, from one reading of it on its own grid."""
    found = np.empty(0)
    for tile in (tile for tile in (*scene.tiles, scene.layers) if tile and name in tile.names):
        places = [
            (run, band, markers) for run in tile.runs for band, markers in zip(run.bands, run.markers, strict=True)
        ]
        run, band, markers = places[tile.names.index(name)]
        for raster in run.raster.tiles if isinstance(run.raster, Layer) else [run.raster]:
            reach = Placement(scene.grid, raster.grid).reach(scene.grid.whole)
            for piece in fit_tiling(raster.grid, raster.block, 8).touched_by([reach] if reach else []):
                values = np.unique(raster.read([band], piece.overlap(reach or piece) or piece))
                declared = [raster.bands[band].nodata] * (scene.options.nodata != "none")
                found = np.union1d(found, values[has_value(values, [*markers, *declared])])
                _check_levels(found, name)
    require(len(found) > 0, f"{name} has no value in {scene.name}; leave it out")
    return found


def _check_levels(codes: Array, name: str) -> None:
    remedy = "leave it out of `categories`"
    require(len(codes) <= MOST_LEVELS, f"{name} has over {MOST_LEVELS:,} values, too many for categories; {remedy}")
    for code in codes[codes % 1 != 0][:1]:
        raise InputError(f"{name} holds {code:g}, and the codes of categories are whole numbers; {remedy}")
