"""From the files and options that a user gives to a scene: which bands are read, under which masks, on what scale."""

import re
from collections.abc import Collection, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from limen.core.features import MAX_FEATURES, Feature
from limen.core.records import require
from limen.data.scenes.bands import Recipe
from limen.data.scenes.derived.indices import find_indices
from limen.data.scenes.derived.planning import Learned, derive
from limen.data.scenes.inputs import Inputs, open_inputs
from limen.data.scenes.masks import Mask, Masking, RasterMask, layer_in, masks_by_date, open_mask, read_masking
from limen.data.scenes.options import AS_DECLARED, SceneOptions
from limen.data.scenes.products.opening import incomplete
from limen.data.scenes.read.catalogue import WAVELENGTH
from limen.data.scenes.read.dates import as_date, date_in, without_dates
from limen.data.scenes.read.flags import LEGENDS
from limen.data.scenes.read.mosaic import common_block
from limen.data.scenes.read.nodata import UNMISTAKABLE, is_transparency
from limen.data.scenes.scene import Scene
from limen.data.scenes.tiles import Tiles, undeclared_fills
from limen.data.scenes.wording import band_notes, cloud_notes, emptiness, layer_notes, product_notes
from limen.errors import InputError

QUALITY_LAYER = re.compile(r"(AOT|CLD|SCL|SNW|WVP), ")  # as GDAL's driver for Sentinel-2 describes them
QUALITY_ASSET = re.compile(r"aot|wvp|visual|cloud|snow|fmask|cdist|atmos_opacity|(\w+_)?qa(\d+|_\w+)?", re.IGNORECASE)


def open_scene(data: Any, options: SceneOptions = AS_DECLARED) -> Scene:
    """Open products, raster files (a stack, a file per band, tiles, dates, layers) or xarray objects as one scene."""
    return assemble(open_inputs(data, options), options)


def assemble(inputs: Inputs, options: SceneOptions, learned: Learned | None = None) -> Scene:
    """Choose the bands and the masks. For a model that was `learned`, `bands` holds all that it reads."""
    catalogue, masking = inputs.catalogue, read_masking(options, inputs.catalogue)
    _check_whole(inputs, options, masking)
    is_stackable = len(inputs.dates) > 1 and not inputs.products
    chosen = catalogue.choose(options.bands, "`bands`" + " (of one date, without `time` stack)" * is_stackable)
    alphas = [each for each in range(inputs.image_bands) if each not in chosen and _is_alpha(inputs, each)]
    chosen = chosen or usable_bands(inputs, options)
    coded = _categories(inputs, options, chosen) if learned is None else [chosen[band] for band in learned.codes]
    if learned is None:
        indices, extras = find_indices(options.index, catalogue, chosen)
        chosen, recipe = chosen + extras, Recipe(tuple(indices), len(extras))
    else:
        recipe = learned.recipe
    _check_bands(inputs, chosen, coded, recipe)
    image, beside = ([each for each in chosen if (each < inputs.image_bands) == own] for own in (True, False))
    clouds = _own_clouds(inputs, masking, chosen)
    masks, daily = _mask_files(inputs, masking)
    builder = Tiles(inputs, options, masking, coded)
    tiles = [
        builder.tile(number, image, [*builder.masks(number, alphas, clouds), *daily.get(stack.time, ())])
        for number, stack in enumerate(inputs.stacks)
    ]
    layers = builder.tile(None, beside, []) if beside else None
    masks += [builder.mask(each, None, words) for each, words in masking.bands if each >= inputs.image_bands]
    dtype = np.result_type(*(tile.dtype for tile in tiles))
    fills = sorted({fill for tile in tiles if tile.seeks_fills for fill in undeclared_fills(tile, dtype)})
    notes = [
        *product_notes(inputs, image, options),
        *cloud_notes(inputs, masking, clouds, len({stack.date for stack in inputs.stacks if stack.time in daily})),
        *([] if options.bands else band_notes(inputs, _left_out(inputs, masking), chosen, options.time)),
        *layer_notes(layers),
        *(
            f"A border of {fill:g} is not declared as nodata. Pixels with that value in every band were left out; "
            "`nodata` none keeps them."
            for fill in fills
        ),
    ]
    if tiles[0].seeks_fills and dtype.kind != "u" and len(image) > 1:
        fills = list({*fills, *UNMISTAKABLE})
    areas = tuple(open_mask(path, inputs.grid, True) for path in options.area)
    rasters = [*(raster for stack in inputs.stacks for raster in stack.rasters), *inputs.layers]
    sources = [*rasters, *(mask.source for mask in (*areas, *masks, *(each for tile in tiles for each in tile.masks)))]
    scene = Scene(
        name=catalogue.source,
        grid=inputs.grid,
        block=common_block([run.raster for run in tiles[0].runs], inputs.grid),
        dtype=dtype,
        features=tuple(Feature(catalogue.names[position]) for position in chosen),
        positions=tuple(chosen),
        masking=masking,
        tiles=tuple(replace(tile, fills=tuple(fills)) for tile in tiles),
        masks=tuple(masks),
        areas=areas,
        files=tuple(dict.fromkeys([*inputs.metadata, *(file for source in sources for file in source.files)])),
        notes=tuple(notes),
        options=options,
        catalogue=catalogue,
        emptiness=emptiness(clouds, len(inputs.dates)),
        from_products=bool(inputs.products),
        level=next((product.level for product in inputs.products if product.level), ""),
        layers=layers,
    )
    recipe = Recipe(recipe.indices, recipe.unlearned, layers=tuple(map(chosen.index, beside)))
    return derive(scene, recipe, [*map(chosen.index, coded)], inputs.has_calendar, learned)


def usable_bands(inputs: Inputs, options: SceneOptions) -> list[int]:
    """Every band but the masks, true alpha bands, those listed as bad, and a product's spare and quality layers."""
    masking = read_masking(options, inputs.catalogue)
    left_out = {*dict(masking.bands), *_left_out(inputs, masking), *inputs.cloud_layers}
    return [
        position
        for position in range(len(inputs.catalogue.names))
        if position not in left_out
        and (band := inputs.declared(position)).use == "feature"
        and not (band.is_bad or _is_alpha(inputs, position))
    ]


def _left_out(inputs: Inputs, masking: Masking) -> list[int]:
    """The quality layers that GDAL's driver and the catalogues put among spectral bands, unless they mask."""
    texts, masks = inputs.catalogue.descriptions, {*dict(masking.bands), *inputs.cloud_layers}
    is_product = any(map(WAVELENGTH.search, texts))
    is_cube = bool(inputs.cloud_layers) and not inputs.products
    return [
        at
        for at, text in enumerate(texts[: inputs.image_bands])
        if (is_product and QUALITY_LAYER.search(text)) or (is_cube and QUALITY_ASSET.fullmatch(text))
        if at not in masks
    ]


def _is_alpha(inputs: Inputs, position: int) -> bool:
    return inputs.declared(position).tagged_alpha and is_transparency(*inputs.band(position))


def _categories(inputs: Inputs, options: SceneOptions, chosen: list[int]) -> list[int]:
    """A colour table marks a band of codes, where there are measurements beside it."""
    named = inputs.catalogue.choose(options.categories, "`categories`")
    for position in named:
        name = inputs.catalogue.names[position]
        require(position in chosen, f"`categories` names {name}, which is not learned from; add it to `bands`")
    coloured = [position for position in chosen if inputs.declared(position).has_palette]
    return [each for each in chosen if each in named or (each in coloured and len(coloured) < len(chosen))]


def _check_whole(inputs: Inputs, options: SceneOptions, masking: Masking) -> None:
    """A user may have downloaded only some bands, but must say so."""
    if lacks := [lack for lack in inputs.lacks if lack.band not in LEGENDS and not options.bands]:
        raise InputError(f"{incomplete(lacks)}, or name the bands that you have with `bands`")
    if lacks := [lack for lack in inputs.lacks if lack.band in LEGENDS and not masking.is_own_off]:
        raise InputError(f"{incomplete(lacks)}, or give `mask` none to leave its clouds in")


def _check_bands(inputs: Inputs, chosen: list[int], coded: list[int], recipe: Recipe) -> None:
    source, names = inputs.catalogue.source, inputs.catalogue.names
    require(
        any(each < inputs.image_bands for each in chosen), f"{source} has no band left to use; name some with `bands`"
    )
    require(len(chosen) <= MAX_FEATURES, f"{source} has over {MAX_FEATURES:,} bands; choose some with `bands`")
    for position in chosen:
        require(
            position in coded or not inputs.declared(position).has_palette,
            f"{inputs.band(position)[0].name} holds codes for a colour table, not measurements; name it in "
            "`categories`, or convert it with gdal_translate -expand rgb",
        )
        require(
            inputs.declared(position).use != "quality",
            f"`bands`: {names[position]} is a quality layer and no measurement; it may serve as `mask`",
        )
        require(
            position not in coded or position >= inputs.image_bands or len(inputs.dates) == 1,
            f"{names[position]} is a category, and cannot be blended over dates; give it as one file without a date",
        )
    for index in recipe.indices:
        for position in (chosen[band] for band in index.bands):
            is_measured = position < inputs.image_bands and position not in coded
            require(is_measured, f"`index` {index.name} needs bands of the image, and {names[position]} is none")


def _own_clouds(inputs: Inputs, masking: Masking, chosen: list[int]) -> list[str]:
    """The kinds of cloud layer that mask unasked. Naming one in `bands`, or in `mask` without flags, takes it over."""
    kinds = dict.fromkeys(stack.clouds[2] for stack in inputs.stacks if stack.clouds)
    require(
        not masking.is_own_off or bool(kinds or inputs.products),
        f"`mask` none turns a product's own cloud layer off, and {inputs.catalogue.source} has none; leave it out",
    )
    taken = [*chosen, *(position for position, words in masking.bands if not words)]
    layers = [kind for position, kind in inputs.cloud_layers.items() if position in taken]
    return [] if masking.is_own_off else [kind for kind in kinds if kind not in layers]


def _days_of(files: list[Path], inputs: Inputs) -> dict[Path, float | None]:
    """In a mask's name; or in its folder's, if that holds just one date's image, or is one of several with its like."""
    held = {
        (stack.date, Path(name)) for stack in inputs.stacks for raster in stack.rasters for name in raster.files[:1]
    }

    def of_folder(file: Path) -> float | None:
        within = {date for date, image in held if image.is_relative_to(file.parent)}
        is_one_of_many = not within and sum(other.name == file.name for other in files) > 1
        return date_in(file.parent.name) if len(within) == 1 or is_one_of_many else None

    return {file: date_in(file.name) or of_folder(file.absolute()) for file in files}


def _on_day(time: float | None, times: Iterable[float | None]) -> list[Any]:
    """Products and files state only their day."""
    return [each for each in times if time and each and each // 1 == time // 1]


def _same_steps(time: float | None, times: Collection[float | None]) -> list[Any]:
    """That very time, or else those on its day."""
    return [time] if time in times else _on_day(time, times)


def _check_mask_dates(inputs: Inputs, files: dict[Path, float | None]) -> None:
    """Of masks that differ only in their dates, one for a date that is not there would mask all the others."""
    days: set[float | None] = {date // 1 for date in inputs.dates if date}
    days = days or {date_in(Path(raster.name).name) for raster in inputs.stacks[0].rasters} - {None}
    daily = {without_dates(file.name) for file in files if files[file] in days}
    for file in (file for file in files if files[file] not in {None, *days}):
        require(
            without_dates(file.name) not in daily,
            f"`mask`: {file} is of a date that {inputs.catalogue.source} lacks; leave it out, or add that image",
        )


def _mask_files(inputs: Inputs, masking: Masking) -> tuple[list[Mask], dict[float | None, list[Mask]]]:
    """Those for all dates; and those for one: by the date of a file or its folder, or by an array's time."""
    common: list[Mask] = []
    daily: dict[float | None, list[Mask]] = {}
    takes_values = any(not words for _, words in masking.bands)
    named = _days_of([Path(path) for path, _ in masking.files if isinstance(path, str | Path)], inputs)
    _check_mask_dates(inputs, named)
    files = [(path, words, masking.flags(words, str(path), layer_in(path))) for path, words in masking.files]
    timed = [masks_by_date(path, inputs.grid, flags) for path, _, flags in files]
    # An array of one step may be meant for all, as one of water is. Of several on the data's days, each has its own.
    days = {date // 1 for date in inputs.times if date}
    stamped = days & {min(own) // 1 for own in timed if len(own) == 1}
    is_listed = len(stamped) > 1
    require(
        not is_listed or stamped == days,
        "the `mask` arrays are of only some of the dates; give one for each, or drop their time so that each masks all",
    )
    for (path, words, flags), own in zip(files, timed, strict=True):
        if len(own) > 1 and days:
            for date in inputs.times:
                steps = _same_steps(date, own)
                require(bool(steps), f"{path} has no step on {as_date(date or 0)}; give it the dates of the data")
                daily.setdefault(date, []).extend(own[step] for step in steps)
            takes_values = True
            continue
        mask = open_mask(path, inputs.grid, False, flags)
        require(not words or isinstance(mask, RasterMask), f"`mask`: {path} holds shapes, which have no {words}")
        takes_values |= isinstance(mask, RasterMask) and not words
        dates = _on_day(named[Path(path)], inputs.times) if isinstance(path, str | Path) else []
        for step in own if is_listed else ():
            dates = _same_steps(step, inputs.times)
            require(bool(dates), f"`mask` has a step on {as_date(step)}, and the data has none; leave it out")
        for masks in [daily.setdefault(date, []) for date in dates if len(inputs.times) > 1] or [common]:
            masks.append(mask)
    require(
        takes_values or not masking.values,
        "`mask_values` is for rasters, and every `mask` holds shapes or names its own flags; leave it out",
    )
    return common, daily
