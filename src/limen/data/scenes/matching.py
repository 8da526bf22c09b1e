"""Give a model the bands that it learned from, in its order and on its scale, or refuse."""

from collections import Counter
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from limen.core.features import Features, numbered_features
from limen.core.records import Array, Doubles, require
from limen.core.sample import Map
from limen.data.scenes.bands import LEVELS, MOST_CORRELATED, BandSet, BandStatistics, Recipe
from limen.data.scenes.derived.planning import Learned
from limen.data.scenes.inputs import Inputs, open_inputs, open_plain
from limen.data.scenes.opening import assemble, usable_bands
from limen.data.scenes.options import AS_DECLARED, SceneOptions
from limen.data.scenes.pixels import Coverage, draw_uniform
from limen.data.scenes.products.opening import incomplete
from limen.data.scenes.read.catalogue import Catalogue, placeholder
from limen.data.scenes.read.series import UnevenDates
from limen.data.scenes.scene import Scene
from limen.errors import InputError, listing

PIXELS = 4_000
COVERAGE = Coverage(share=0.0, least_plots=8, small_bytes=10_000_000)
SCALE_OF_ALL, SCALE_OF_ONE = 8, 300  # factors that season, haze and land cover do not reach
BETTER_FIT = 0.7  # of the misfit, that another order may leave and be believed
CHANCE_GAIN = 0.05  # what exchanging two bands that are alike may gain by the luck of the draw
SHIFT_OF_ALL = 0.5  # of a narrow band's spread
UNEVEN_SHIFT = 0.35  # of the shift; haze and cloud move some bands and quantiles far more than others
PAIR_FIT, PAIR_GAIN = 0.6, 0.1  # as BETTER_FIT and CHANCE_GAIN, for the misfit of two bands alone


def draw_pixels(scene: Scene, map: Map) -> tuple[Array, bool]:
    """Rows for a few random pixels, and whether they come from all parts of the scene."""
    rows = np.ascontiguousarray(draw_uniform(scene, PIXELS, 1, COVERAGE, 0, map).chips.rows)
    return rows, scene.grid.height * scene.grid.width * scene.pixel_bytes <= COVERAGE.small_bytes


def band_statistics(rows: Array) -> BandStatistics:
    values = rows.T
    ordered = np.sort(values)
    quantiles = np.ascontiguousarray(ordered[:, (np.array(LEVELS) * values.shape[1]).astype(int)], np.float64)
    if len(values) > MOST_CORRELATED:
        return BandStatistics(quantiles, np.zeros(0))
    ranks = np.array([np.searchsorted(known, band) for known, band in zip(ordered, values, strict=True)], float)
    ranks -= ranks.mean(axis=1, keepdims=True)
    ranks /= np.linalg.norm(ranks, axis=1, keepdims=True).clip(min=1e-9)
    return BandStatistics(quantiles, (ranks @ ranks.T).round(3).ravel())


def check_scale(found: Doubles, learned: Doubles, scene: Scene) -> None:
    """Refuse quantiles that are many times the learned ones, that share no range with them, or that all moved alike."""
    sizes, known = (np.abs(quantiles[:, 1:-1]).max(axis=1) for quantiles in (found, learned))
    comparable = np.flatnonzero((sizes > 0) & (known > 0) & (learned[:, 1] < learned[:, -2]))
    if not len(comparable):
        return
    ratios = np.log10(known[comparable] / sizes[comparable])
    band = comparable[np.abs(ratios).argmax()]
    if ratios.min() > np.log10(SCALE_OF_ALL) or ratios.max() < -np.log10(SCALE_OF_ALL):
        used = scene.tiles[0].scaling
        factor = 10 ** np.round(np.median(ratios)) * (1 if used is None else np.median(used[0]))
        remedy = f"give the `scale` that converts it, perhaps {factor:g}"
    elif np.abs(ratios).max() > np.log10(SCALE_OF_ONE):
        remedy = "convert that band, or give `force` if the units agree"
    elif shift := _common_shift(found[comparable], learned[comparable]):
        size = float(f"{shift:.2g}")
        remedy = f"every band is off by about {size:g}; undo that with `offset` or `scale`, or give `force`"
    elif ((found[:, 0] > learned[:, -1]) | (found[:, -1] < learned[:, 0]))[comparable].all():
        remedy = "give the `scale` and `offset` that convert it, or `force`"
    else:
        return
    raise InputError(
        f"{scene.name} seems to be on another scale than the model: {scene.names[scene.band_features[band]]} runs "
        f"from {found[band, 0]:.5g} to {found[band, -1]:.5g}, "
        f"and the model learned {learned[band, 0]:.5g} to {learned[band, -1]:.5g}; {remedy}"
    )


def _common_shift(found: Doubles, learned: Doubles) -> float:
    """What was added to every band, as 1,000 is to Sentinel-2's since 2022, or else 0."""
    moved = found - learned
    shift = float(np.median(moved[:, :4]))  # the dark pixels vary least from scene to scene
    if len(moved) < 3 or abs(shift) <= SHIFT_OF_ALL * np.quantile(learned[:, -2] - learned[:, 1], 0.25):
        return 0.0
    is_even = np.median(np.abs(moved / shift - 1)) < UNEVEN_SHIFT and (moved / shift).max(axis=1).min() > 0.5
    return shift if is_even else 0.0


def better_order(found: BandStatistics, learned: BandStatistics) -> Array | None:
    """An order of the found bands that fits the learned statistics much better than the one that they have."""
    count = len(found.quantiles)
    profile, known = _profile(found.quantiles), _profile(learned.quantiles)

    def misfit(orders: Array) -> Array:
        total = np.abs(profile[orders] - known).mean(axis=(-2, -1))
        if count > MOST_CORRELATED:
            return total
        correlations = found.correlations[orders[..., :, None] * count + orders[..., None, :]]
        return total + 2 * np.abs(correlations - learned.correlations.reshape(count, count)).mean(axis=(-2, -1))

    def improved(order: Array) -> Array:
        """Exchange two bands for as long as that helps."""
        one, other = np.triu_indices(count)  # the first of these exchanges nothing
        orders, each = np.tile(order, (len(one), 1)), np.arange(len(one))
        orders[each, one], orders[each, other] = order[other], order[one]
        best = misfit(orders).round(9).argmin()
        return improved(orders[best]) if best else order

    given = np.arange(count)
    by_brightness = profile.mean(axis=1).argsort()[known.mean(axis=1).argsort().argsort()]
    starts = (given, given[::-1], by_brightness)
    best = min((improved(start) if count <= MOST_CORRELATED else start for start in starts), key=misfit)
    before, after = misfit(given), misfit(best)
    is_same_scene = after < 1e-3 < before
    if is_same_scene or after < min(BETTER_FIT * before, before - CHANCE_GAIN):
        return best
    return _exchanged_pair(found, learned) if count <= MOST_CORRELATED else None


def _exchanged_pair(found: BandStatistics, learned: BandStatistics) -> Array | None:
    """Among many bands two misplaced ones hardly raise the mean misfit, so each pair is also judged by its own."""
    count = len(found.quantiles)
    order, others = np.arange(count), 1 - np.eye(count)
    # [a, b] is for found band a in the place of learned band b, and [a, b, c] for its correlation with a third band.
    values = np.abs(_profile(found.quantiles)[:, None] - _profile(learned.quantiles)).mean(axis=-1)
    links = np.abs(found.correlations.reshape(count, 1, count) - learned.correlations.reshape(count, count))
    third = 2 * others[:, None] * others / max(count - 2, 1)
    kept = values.diagonal()[:, None] + (links[order, order][:, None] * third).sum(axis=-1)
    moved = values + (links * third).sum(axis=-1)
    before, after = kept + kept.T, moved + moved.T
    margins = np.minimum(PAIR_FIT * before, before - PAIR_GAIN - np.median(before) / 2) - after
    one, other = np.unravel_index(margins.argmax(), margins.shape)
    order[[one, other]] = other, one
    return order if margins.max() > 0 else None


def _profile(quantiles: Doubles) -> Doubles:
    """The quantiles without the brightness and contrast that all bands share, which change from day to day."""
    centred = quantiles - quantiles[:, 2:-2].mean()
    return centred / (np.abs(centred).mean() or 1)


def describe_bands(scene: Scene, rows: Array) -> BandSet:
    options, names, masks = scene.options, scene.catalogue.names, scene.masking.bands
    return BandSet(
        names=tuple(names[position] for position in scene.positions),
        naming=scene.catalogue.naming,
        positions=scene.positions,
        band_count=len(names),
        statistics=band_statistics(rows[:, scene.band_features]),
        nodata=None if options.nodata is None else str(options.nodata),
        masks=tuple((position, names[position]) for position, _ in masks),
        mask_values=options.mask_values if any(not words for _, words in masks) else (),
        scale=options.scale,
        offset=options.offset,
        had_mask_file=bool(scene.masking.files or scene.areas),
        mask_flags=tuple(words for _, words in masks),
        keeps_clouds=scene.masking.is_own_off,
        from_products=scene.from_products,
        recipe=scene.derivation.recipe if scene.derivation else None,
        level=scene.level,
    )


def open_matching(
    data: Any,
    features: Features,
    bands: BandSet | None,
    options: SceneOptions = AS_DECLARED,
    map: Map = map,
    force: bool = False,
) -> tuple[Scene, tuple[Array, bool]]:
    """A scene for a model, and `draw_pixels` of it.

    The option `bands` vouches for the order, `scale` or `offset` for the scale, and `force` for both.
    """
    learned = Learned.of(features, bands.recipe if bands else None, force)
    masks = options.mask or tuple(name for _, name in (bands.masks if bands else ()))
    inputs = _open_like(
        data, replace(options, mask=masks), learned.recipe, bands.band_count if bands else len(features)
    )
    if bands and not bands.from_products and not options.bands:
        inputs = _as_gdal_stacks(inputs, bands.band_count) or inputs
    merged = options if bands is None else _with_remembered(options, bands, inputs)
    positions, by_name = _positions(inputs, features, bands, merged)
    scene = assemble(inputs, replace(merged, bands=tuple(position + 1 for position in positions)), learned)
    require(
        len(scene.features) == len(features),
        f"{scene.name} has other bands on several dates than the model had; give its images and layers as they were",
    )
    scene, by_position = replace(scene, features=features), not (options.bands or by_name)
    notes = ["The bands were matched to the model's by position, not by name."] * (by_position and len(positions) > 1)
    pixels = draw_pixels(scene, map)
    if bands is not None:
        given = [scene.catalogue.names[position] for position in positions]
        renamed = [band for band in learned.recipe.layers if given[band] != bands.names[band] and not options.bands]
        notes += [f"The layer {given[band]} was taken for the model's {bands.names[band]}." for band in renamed]
        if not force:
            require(
                not (bands.level and scene.level) or bands.level == scene.level,
                f"{scene.name} holds {scene.level}, and the model learned from {bands.level}; give that, or `force`",
            )
            is_scale_own = options.scale is None and options.offset is None
            _check_values(scene, bands, by_position or len(renamed) > 1, is_scale_own, pixels[0])
        has_file, flags = bool(scene.masking.files or scene.areas), Counter(words for _, words in scene.masking.bands)
        if (bands.had_mask_file and not has_file) or Counter(bands.mask_flags or [""] * len(bands.masks)) - flags:
            notes.append("The model was learned under a `mask` or `area` that is not in force here.")
        elif bands.level and not (bands.keeps_clouds or inputs.products or inputs.cloud_layers or options.mask):
            notes.append("The model was learned without clouds, and this data has no cloud layer. Give one as `mask`.")
    taken = {*positions, *dict(scene.masking.bands)}
    if idle := [name for at, name in enumerate(inputs.catalogue.names) if at >= inputs.image_bands and at not in taken]:
        notes.append(f"The model did not learn from {listing(idle)}, which had no effect.")
    return replace(scene, notes=(*scene.notes, *notes)), pixels


def _open_like(data: Any, options: SceneOptions, recipe: Recipe, band_count: int) -> Inputs:
    """Plain files are dates or a stack, as they were for the model. The count of their bands tells which."""
    try:
        inputs = open_inputs(data, options)
    except UnevenDates:
        if recipe.time is not None or options.dates:
            raise
        return open_inputs(data, replace(options, time="stack"))
    if inputs.products or options.dates:
        return inputs
    count, dates = len(inputs.catalogue.names), len(inputs.dates)
    if recipe.time is None and dates > 1 and band_count >= count + inputs.image_bands:
        return open_inputs(data, replace(options, time="stack"))
    beside = band_count - len(inputs.stacks[0].rasters[0].bands)
    is_each_a_date = count > band_count and beside in (len(recipe.layers), count - inputs.image_bands)
    if recipe.time == "median" and dates == 1 and is_each_a_date:
        return open_inputs(data, replace(options, time="median"))
    return inputs


def _as_gdal_stacks(inputs: Inputs, band_count: int) -> Inputs | None:
    """A model may have learned from Sentinel-2 as GDAL's driver shows it: more bands, unscaled, in another order."""
    is_one = [product.kind.startswith("Sentinel") for product in inputs.products] == [True] and not inputs.layers
    if is_one and band_count > inputs.image_bands:
        with suppress(InputError):
            plain = open_plain(list(inputs.metadata), AS_DECLARED)
            return plain if len(plain.catalogue.names) == band_count else None
    return None


def _check_values(scene: Scene, bands: BandSet, order: bool, scale: bool, rows: Array) -> None:
    found = band_statistics(rows[:, scene.band_features])
    better = better_order(found, bands.statistics) if order else None
    if scale:
        check_scale(found.quantiles if better is None else found.quantiles[better], bands.statistics.quantiles, scene)
    if better is not None:
        numbers = ",".join(str(scene.positions[position] + 1) for position in better[:30]) + ",..." * (len(better) > 30)
        raise InputError(
            f"{scene.name}: its bands cannot be matched by name, and their values fit the model better in the order "
            f"{numbers}; state the right order with `bands`"
        )


def _with_remembered(options: SceneOptions, bands: BandSet, inputs: Inputs) -> SceneOptions:
    """The options of the learning run, where the user gives none. A mask band counts only if this scene has it."""
    catalogue, replaces_masks = inputs.catalogue, bool(options.mask and bands.masks)
    if not options.mask:
        named = "numbers" not in (bands.naming, catalogue.naming)
        by_name = named and (
            bands.naming == catalogue.naming == "descriptions"
            or any(catalogue.find(name) is not None for name in bands.names)
        )
        in_place = not by_name and len(catalogue.names) == bands.band_count
        found = [
            (_find_again(catalogue, name, position) if named else None, position) for position, name in bands.masks
        ]
        masks = [
            f"{(old if new is None else new) + 1}:{words}".rstrip(":")
            for (new, old), words in zip(found, bands.mask_flags or [""] * len(found), strict=True)
            if in_place or new is not None
        ]
        values = bands.mask_values if any(":" not in mask for mask in masks) else ()
        options = replace(options, mask=tuple(masks), mask_values=values)
    # A product knows its own scale and clouds better than what was said of plain files.
    is_alike = bands.from_products or not inputs.products
    if bands.keeps_clouds and not replaces_masks and is_alike and (inputs.products or inputs.stacks[0].clouds):
        options = replace(options, mask=(*options.mask, "none"))
    if options.scale is None and options.offset is None and is_alike:
        options = replace(options, scale=bands.scale, offset=bands.offset)
    return replace(options, nodata=bands.nodata_option()) if options.nodata is None else options


def _find_again(catalogue: Catalogue, name: str, position: int) -> int | None:
    """A learned band that had only its number is not the band that another scene calls B4."""
    return None if name == placeholder(position) and name not in catalogue.names else catalogue.find(name)


def _positions(
    inputs: Inputs, features: Features, bands: BandSet | None, options: SceneOptions
) -> tuple[list[int], bool]:
    """Which of the scene's bands each of the model's is, and whether their names said so."""
    catalogue, names = inputs.catalogue, [feature.name for feature in features] if bands is None else bands.names
    advice = f"list the bands that stand for {listing(names)} with `bands`, in that order"
    if options.bands:
        chosen = catalogue.choose(options.bands, "`bands`")
        require(
            len(chosen) == len(names), f"`bands` gives {len(chosen)} bands and the model needs {len(names)}; {advice}"
        )
        return chosen, False
    unnamed = features == numbered_features(len(features)) if bands is None else bands.naming == "numbers"
    if not unnamed and (catalogue.naming != "numbers" or bands is None):
        places = [-1] * len(names) if bands is None else bands.positions
        found = [_find_again(catalogue, name, place) for name, place in zip(names, places, strict=True)]
        # Another region's layers have other files, and so other names.
        unfound = [band for band in (bands.recipe.layers if bands and bands.recipe else ()) if found[band] is None]
        spare = [each for each in usable_bands(inputs, options) if each >= inputs.image_bands and each not in found]
        for band, position in zip(unfound, spare, strict=True) if len(unfound) == len(spare) else ():
            found[band] = position
        matched = [position for position in found if position is not None]
        if len(set(matched)) == len(names):
            return matched, True
        if len(matched) + len(unfound) == len(names) > len(matched):
            lacking = listing(names[band] for band in unfound)
            raise InputError(f"the model also learned from {lacking}; give a file of each beside {catalogue.source}")
        if lacks := [lack for lack in inputs.lacks if lack.band in names]:
            raise InputError(incomplete(lacks))
        # File names often differ by date or site alone. Names that were chosen, or that partly agree, mean something.
        if matched or bands is None or bands.naming == catalogue.naming == "descriptions":
            missing = listing(name for name, position in zip(names, found, strict=True) if position is None)
            raise InputError(
                f"{catalogue.source} has the bands {listing(catalogue.names)}, but not {missing}; {advice}"
            )
    if bands is not None and len(catalogue.names) == bands.band_count:
        positions, layers = list(bands.positions), bands.recipe.layers if bands.recipe else ()
        if all(names[band] in catalogue.names[inputs.image_bands :] for band in layers):  # which have names
            for band in layers:
                positions[band] = catalogue.names.index(names[band])
        return positions, False
    usable = usable_bands(inputs, options)
    require(
        len(usable) == len(names),
        f"{catalogue.source} has {len(usable)} bands and the model needs {len(names)}; {advice}",
    )
    return usable, False
