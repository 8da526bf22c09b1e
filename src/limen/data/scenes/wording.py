"""What the summary says of how a scene was opened."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from limen.data.scenes.inputs import Inputs
from limen.data.scenes.masks import Masking, layer_in
from limen.data.scenes.options import SceneOptions
from limen.data.scenes.read.flags import LEGENDS
from limen.data.scenes.read.layers import Layer
from limen.data.scenes.read.mosaic import layout
from limen.data.scenes.scene import Tile
from limen.errors import listing

MASK_NAME = re.compile(r"(?<![a-z])(c?f?mask|qa\d*|scl|cloud)(?![a-z])", re.IGNORECASE)


def product_notes(inputs: Inputs, used: list[int], options: SceneOptions) -> Iterator[str]:
    if not inputs.products:
        return
    names, aliases, first = inputs.catalogue.names, inputs.catalogue.aliases, inputs.products[0]

    def shown(positions: Sequence[int]) -> str:
        return ", ".join(names[each] + f" ({''.join(aliases[each][:1])})" * bool(aliases[each]) for each in positions)

    kinds = " and ".join(dict.fromkeys(product.kind for product in inputs.products))
    is_own = options.scale is None and options.offset is None
    yield f"Read as {kinds}{f', in {first.level}' * bool(first.level and is_own)}: {shown(used)}."
    spare = [each for each in range(inputs.image_bands) if each not in used and inputs.declared(each).use == "spare"]
    if spare and not options.bands:
        yield f"Left out {shown(spare)}, which `bands` can name."
    own = {band.name for each in inputs.products for one in each.members for band in one.bands if band.use == "feature"}
    if (unshared := sorted(own - set(names))) and not options.bands:
        yield f"Left out {listing(unshared)}, which only some of the products have."
    if len(inputs.dates) == 1 < len({product.date for product in inputs.products}):
        yield "The products lie side by side, so they were joined as one image although their dates differ."
    yield from (note for product in inputs.products for note in product.notes)


def cloud_notes(inputs: Inputs, masking: Masking, clouds: list[str], daily: int) -> Iterator[str]:
    for layer in clouds:
        yield f"Masked by its own layer {layer}: {_words(LEGENDS[layer].usual)}. `mask` none turns that off."
    known = inputs.cloud_layers
    bands = [(inputs.catalogue.names[position], words, known.get(position)) for position, words in masking.bands]
    for name, words, kind in (*bands, *((str(file), words, layer_in(file)) for file, words in masking.files)):
        if words := words or (LEGENDS[kind].usual if kind and not masking.values else ""):
            yield f"Masked by {name}: {_words(words)}."
    if daily:
        yield f"{daily} of the {len(inputs.dates)} dates have masks of their own."
    is_optical = any(product.level for product in inputs.products)
    if is_optical and not masking.is_own_off and not all(stack.clouds for stack in inputs.stacks):
        yield "Not every product has a cloud layer that limen knows, so clouds may be left in. Give one as `mask`."


def _words(flags: str) -> str:
    return ", ".join(word.strip() for word in flags.split(","))


def emptiness(clouds: list[str], dates: int) -> str:
    if clouds:
        return (
            f"no clear pixel{' on any date' * (dates > 1)} once {' and '.join(clouds)} has masked cloud, shadow and "
            "fill; choose another date, or check `mask` and `area`"
        )
    return "no pixel with data in every band; check `bands`, `nodata`, `mask` and `area`"


def band_notes(inputs: Inputs, quality: list[int], used: list[int], time: str | None) -> Iterator[str]:
    names, files = inputs.catalogue.names, inputs.stacks[0].rasters
    is_alike = len({tuple(layout([file])) for file in files}) == 1 < min(len(files), len(files[0].bands))
    if is_alike and len(inputs.dates) == 1 and time is None:
        yield (
            f"The {len(files)} files were stacked, so a pixel needs them all. If they are dates, give `dates`, or "
            "`time` median, and a pixel is decided from those that it has."
        )
    if bad := sum(inputs.declared(position).is_bad for position in range(len(names))):
        yield f"The header lists {bad} of the {len(names)} bands as bad; they were left out."
    if layers := sorted({names[position].partition(",")[0] for position in quality}):
        yield f"The quality layers {listing(layers)} are no measurements, and were left out. They may serve as `mask`."
    for position in (position for position in used if MASK_NAME.search(names[position])):
        yield (
            f"Band {position + 1} ({names[position]}) was used as a measurement. "
            f"If it is a mask, give `mask` {position + 1}."
        )


def layer_notes(tile: Tile | None) -> Iterator[str]:
    for layer in (run.raster for run in (tile.runs if tile else ())):
        assert isinstance(layer, Layer)
        name = layer.name + f" and {len(layer.tiles) - 1} more" * (len(layer.tiles) > 1)
        note = f"The layer {name} was laid on the image{f' by {layer.method}' * (not layer.is_aligned)}."
        if layer.cover < 1:
            note += f" It covers about {max(layer.cover, 0.01):.0%} of it, and the rest is nodata."
        if not layer.of_codes and np.dtype(layer.tiles[0].bands[0].dtype).kind != "f":
            note += " If its numbers are codes, name it in `categories`."
        yield note
