"""Give a model the bands that it learned from, in its order and on its scale, or refuse."""

from dataclasses import replace
from typing import Any

from limen.data.drawing import Map
from limen.data.scenes.bands import BandSet
from limen.data.scenes.catalogue import Catalogue, placeholder
from limen.data.scenes.opening import Inputs, assemble, open_inputs, usable_bands
from limen.data.scenes.options import AS_DECLARED, SceneOptions
from limen.data.scenes.scene import Scene
from limen.data.scenes.sketches import better_order, check_scale, sketch
from limen.errors import InputError, listing
from limen.maths.features import Features, numbered_features
from limen.maths.records import require


def describe_bands(scene: Scene, map: Map = map) -> BandSet:
    options = scene.options
    masks = tuple((position, scene.catalogue.names[position]) for position in scene.mask_bands)
    return BandSet(
        names=scene.names,
        naming=scene.catalogue.naming,
        positions=scene.positions,
        band_count=len(scene.catalogue.names),
        sketch=sketch(scene, map),
        nodata=None if options.nodata is None else str(options.nodata),
        mask=masks[0] if masks else None,
        more_masks=masks[1:],
        mask_values=tuple(float(value) for value in options.mask_values) if masks else (),
        scale=options.scale,
        offset=options.offset,
        had_mask_file=bool(scene.screens),
    )


def open_matching(
    data: Any,
    features: Features,
    bands: BandSet | None,
    options: SceneOptions = AS_DECLARED,
    map: Map = map,
    force: bool = False,
) -> Scene:
    """Open a scene for a model. `--bands` vouches for the order, and `--scale` or `--offset` for the scale.

    `force` does for both.
    """
    for feature in features:
        require(feature.kind == "number", f"the model needs the {feature.kind} {feature.name!r}; apply it to a table")
    inputs, names = open_inputs(data), tuple(feature.name for feature in features)
    merged = options if bands is None else _with_remembered(options, bands, inputs)
    positions, by_name = _positions(inputs, features, bands, merged)
    scene = assemble(inputs, replace(merged, bands=tuple(position + 1 for position in positions)))
    by_position = not (options.bands or by_name)
    notes = ["The bands were matched to the model's by position, not by name."] * (by_position and len(names) > 1)
    if bands is not None:
        _check_values(
            scene, bands, by_position and not force, options.scale is None and options.offset is None and not force, map
        )
        if (bands.had_mask_file and not scene.screens) or len(scene.mask_bands) < len(bands.masks):
            notes.append("The model was learned under a --mask or --area that is not in force here.")
    return replace(scene, names=names, notes=(*scene.notes, *notes))


def _check_values(scene: Scene, bands: BandSet, order: bool, scale: bool, map: Map) -> None:
    if not (order or scale):
        return
    found = sketch(scene, map)
    better = better_order(found, bands.sketch) if order else None
    if scale:
        check_scale(found.quantiles if better is None else found.quantiles[better], bands.sketch.quantiles, scene)
    if better is not None:
        numbers = ",".join(str(scene.positions[position] + 1) for position in better[:30]) + ",..." * (len(better) > 30)
        raise InputError(
            f"{scene.name}: its bands cannot be matched by name, and their values fit the model better in the order "
            f"{numbers}; state the right order with --bands"
        )


def _with_remembered(options: SceneOptions, bands: BandSet, inputs: Inputs) -> SceneOptions:
    """The options of the learning run, where the user gives none. A mask band counts only if this scene has it."""
    catalogue = inputs.catalogue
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
        if masks := [str((old if new is None else new) + 1) for new, old in found if in_place or new is not None]:
            options = replace(options, mask=tuple(masks), mask_values=bands.mask_values)
    if options.scale is None and options.offset is None:
        options = replace(options, scale=bands.scale, offset=bands.offset)
    return replace(options, nodata=bands.nodata_option()) if options.nodata is None else options


def _find_again(catalogue: Catalogue, name: str, position: int) -> int | None:
    """A learned band that had only its number is not the band that another scene calls B4."""
    return None if name == placeholder(position) and name not in catalogue.names else catalogue.find(name)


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
        places = [-1] * len(names) if bands is None else bands.positions
        found = [_find_again(catalogue, name, place) for name, place in zip(names, places, strict=True)]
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
