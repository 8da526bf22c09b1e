"""Give a model the bands that it learned from, in its order and on its scale, or refuse."""

from dataclasses import replace
from typing import Any

import numpy as np

from limen.data.scenes.bands import LEVELS, BandSet
from limen.data.scenes.catalogue import listing
from limen.data.scenes.opening import Inputs, assemble, open_inputs, usable_bands
from limen.data.scenes.options import AS_DECLARED, SceneOptions
from limen.data.scenes.pixels import Map, merge
from limen.data.scenes.scene import Scene
from limen.data.scenes.uniform import Effort, draw_uniform
from limen.errors import InputError
from limen.maths.features import Features, numbered_features
from limen.maths.records import Array, Doubles, require

SKETCH_PIXELS = 4_000
EFFORT = Effort(share=0.0, least_plots=8, small_pixels=512 * 512)
SCALE_OF_ALL, SCALE_OF_ONE = 8, 300  # factors that season, haze and land cover do not reach
BETTER_FIT = 0.5  # of the misfit, that another order must leave to be believed


def describe_bands(scene: Scene, map: Map = map) -> BandSet:
    options = scene.options
    mask = None if scene.mask_band is None else scene.catalogue.names[scene.mask_band]
    return BandSet(
        names=scene.names,
        naming=scene.catalogue.naming,
        positions=scene.positions,
        band_count=len(scene.catalogue.names),
        quantiles=_quantiles(scene, map),
        nodata=None if options.nodata is None else str(options.nodata),
        mask=mask,
        mask_values=tuple(float(value) for value in options.mask_values) if mask else (),
        scale=options.scale,
        offset=options.offset,
    )


def open_matching(
    data: Any, features: Features, bands: BandSet | None, options: SceneOptions = AS_DECLARED, map: Map = map
) -> Scene:
    """Open a scene for a model. `--bands` vouches for the order, and `--scale` or `--offset` for the scale."""
    for feature in features:
        require(feature.kind == "number", f"the model needs the {feature.kind} {feature.name!r}; apply it to a table")
    inputs, names = open_inputs(data), tuple(feature.name for feature in features)
    merged = options if bands is None else _with_remembered(options, bands, inputs)
    positions, by_name = _positions(inputs, features, bands, merged)
    scene = assemble(inputs, replace(merged, bands=tuple(position + 1 for position in positions)))
    check_order, check_scale = not (options.bands or by_name), options.scale is None and options.offset is None
    if bands is not None and (check_order or check_scale):
        quantiles = _quantiles(scene, map)
        if check_scale:
            _check_scale(quantiles, bands.quantiles, scene)
        if check_order:
            _check_order(quantiles, bands.quantiles, scene)
    return replace(scene, names=names)


def _with_remembered(options: SceneOptions, bands: BandSet, inputs: Inputs) -> SceneOptions:
    """The options of the learning run, where the user gives none. A mask band counts only if this scene has it."""
    catalogue = inputs.catalogue
    if options.mask is None and bands.mask is not None:
        if bands.naming == "numbers" and len(catalogue.names) == bands.band_count:
            options = replace(options, mask=bands.mask.removeprefix("band_"), mask_values=bands.mask_values)
        elif bands.naming != "numbers" and catalogue.find(bands.mask) is not None:
            options = replace(options, mask=bands.mask, mask_values=bands.mask_values)
    if options.scale is None and options.offset is None:
        options = replace(options, scale=bands.scale, offset=bands.offset)
    return replace(options, nodata=bands.nodata_option()) if options.nodata is None else options


def _positions(
    inputs: Inputs, features: Features, bands: BandSet | None, options: SceneOptions
) -> tuple[list[int], bool]:
    """Which of the scene's bands each feature is, and whether their names said so."""
    catalogue, names = inputs.catalogue, [feature.name for feature in features]
    advice = f"list the bands that stand for {listing(names)} with --bands, in that order"
    if options.bands:
        chosen = catalogue.choose(options.bands, "--bands")
        require(
            len(chosen) == len(names), f"--bands gives {len(chosen)} bands and the model needs {len(names)}; {advice}"
        )
        return chosen, False
    unnamed = features == numbered_features(len(features)) if bands is None else bands.naming == "numbers"
    if not unnamed and (catalogue.naming != "numbers" or bands is None):
        found = [catalogue.find(name) for name in names]
        matched = [position for position in found if position is not None]
        if len(set(matched)) == len(names):
            return matched, True
        # File names often differ by date or site alone. Names that were chosen, or that partly agree, mean something.
        if matched or bands is None or bands.naming == catalogue.naming == "descriptions":
            missing = listing(name for name, position in zip(names, found, strict=True) if position is None)
            raise InputError(
                f"{catalogue.source} has the bands {listing(catalogue.names)}, but not {missing}; {advice}"
            )
    if bands is not None and len(catalogue.names) == bands.band_count:
        return list(bands.positions), False
    usable = usable_bands(inputs, options)
    require(
        len(usable) == len(names),
        f"{catalogue.source} has {len(usable)} bands and the model needs {len(names)}; {advice}",
    )
    return usable, False


def _quantiles(scene: Scene, map: Map) -> Doubles:
    centres, parts = draw_uniform(scene, SKETCH_PIXELS, 0, EFFORT, 0, map)
    ordered = np.sort(merge(parts, centres).rows.T.astype(np.float64))
    return np.ascontiguousarray(ordered[:, (np.array(LEVELS) * len(centres)).astype(int)])


def _check_scale(found: Doubles, learned: Doubles, scene: Scene) -> None:
    sizes, known = (np.abs(quantiles[:, 1:-1]).max(axis=1) for quantiles in (found, learned))
    comparable = np.flatnonzero((sizes > 0) & (known > 0) & (learned[:, 1] < learned[:, -2]))
    if not len(comparable):
        return
    ratios = np.log(known[comparable] / sizes[comparable])
    apart = (found[:, 0] > learned[:, -1]) | (found[:, -1] < learned[:, 0])
    all_off = (ratios > np.log(SCALE_OF_ALL)).all() or (ratios < -np.log(SCALE_OF_ALL)).all()
    if all_off or np.abs(ratios).max() > np.log(SCALE_OF_ONE):
        band = comparable[np.abs(ratios).argmax()]
        used = scene.tiles[0].scaling
        factor = 10 ** np.round(np.median(ratios) / np.log(10)) * (1 if used is None else used[0, band])
        remedy = f"give the --scale that converts it, perhaps {factor:g}" if all_off else "convert that band"
    elif apart[comparable].all():
        band, remedy = comparable[0], "give the --scale and --offset that convert it, or --offset 0 if the units agree"
    else:
        return
    raise InputError(
        f"{scene.name} seems to be on another scale than the model: {scene.names[band]} runs "
        f"from {found[band, 0]:.4g} to {found[band, -1]:.4g}, "
        f"and the model learned {learned[band, 0]:.4g} to {learned[band, -1]:.4g}; {remedy}"
    )


def _check_order(found: Doubles, learned: Doubles, scene: Scene) -> None:
    order = _better_order(found, learned)
    if order is not None:
        numbers = ",".join(str(scene.positions[position] + 1) for position in order[:30]) + ",..." * (len(order) > 30)
        raise InputError(
            f"{scene.name}: its bands cannot be matched by name, and their values fit the model better in the order "
            f"{numbers}; state the right order with --bands"
        )


def _better_order(found: Doubles, learned: Doubles) -> Array | None:
    """An order of the found bands whose quantiles lie much nearer to the learned ones, by exchanging pairs."""
    order = np.arange(len(found))
    misfits = np.array([np.abs(found - quantiles).mean(axis=1) for quantiles in learned])
    for _ in range(2 * len(order)):
        placed = misfits[:, order]
        own = placed.diagonal()
        gains = own[:, None] + own - placed - placed.T
        pair = list(np.unravel_index(gains.argmax(), gains.shape))
        if gains[tuple(pair)] <= 0:
            break
        order[pair] = order[pair[::-1]]
    return order if misfits[np.arange(len(order)), order].sum() < BETTER_FIT * misfits.trace() else None
