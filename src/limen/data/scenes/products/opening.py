"""Open products as the stacks of one scene: side by side, on several dates, or both."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from limen.core.records import require
from limen.core.threads import map_threads
from limen.data.memory import libraries_of
from limen.data.scenes.grid import Grid
from limen.data.scenes.products.landsat import read_landsat
from limen.data.scenes.products.packages import LANDSAT, SENTINEL, Metadata, find_products
from limen.data.scenes.products.product import Member, Product
from limen.data.scenes.products.sentinel2 import read_sentinel2
from limen.data.scenes.products.stac import read_items
from limen.data.scenes.read.catalogue import Catalogue
from limen.data.scenes.read.flags import LEGENDS
from limen.data.scenes.read.mosaic import Stack, extent_on, widened
from limen.data.scenes.read.rasters import MOST_OPEN_FILES, Raster
from limen.errors import listing

_LANDSAT_PART = re.compile(r"_(?:S[RT]_|QA_|B\d|ANG|GCP|VER|MD5|[SV][AZ]A\.|thumb|stac)[\w.]*$")


class Lack(NamedTuple):
    """A band or cloud layer that a product lists and does not hold."""

    product: str
    band: str
    file: str


def read_products(given: Iterable[Any]) -> tuple[list[Product], list[Any], list[str]]:
    """The products among what a user gave, in the order of their dates; all the rest; and the files that were read."""
    products: dict[str, Product] = {}
    others: list[Any] = []
    files, named = [], list(given)
    described = {LANDSAT.sub("", str(each)) for each in named if isinstance(each, str | Path)}
    for each in named:
        if not isinstance(each, str | Path):
            is_item = "pystac" in libraries_of(each)
            found = read_items(Metadata(""), each.to_dict(transform_hrefs=False)) if is_item else []
        elif (part := _LANDSAT_PART.search(str(each))) and str(each)[: part.start()] in described:
            continue  # a shell pattern gives a product's files beside its MTL
        else:
            listed = find_products(each)
            files += [metadata.name for metadata in listed]
            found = [product for metadata in listed for product in _read(metadata)]
        others += [each] * (not found)
        products = {product.name: product for product in found} | products
    return sorted(products.values(), key=lambda product: (product.date or 0, product.name)), others, files


def _read(metadata: Metadata) -> list[Product]:
    if SENTINEL.search(metadata.file_name):
        return [read_sentinel2(metadata)]
    return [read_landsat(metadata)] if LANDSAT.search(metadata.file_name) else read_items(metadata)


def set_apart(products: Sequence[Product]) -> tuple[list[Product], list[Raster]]:
    """Items without a band of the richest product, such as those of elevation, are layers beside the images."""
    bands = [{_names(each) for each in product.members if each.bands[0].use == "feature"} for product in products]
    richest = max(bands, key=lambda members: sum(map(len, members)))
    apart = [product for product, own in zip(products, bands, strict=True) if own.isdisjoint(richest)]
    members = (member for product in apart for member in product.members if member.bands[0].use == "feature")
    return [product for product in products if product not in apart], [member.open(False, None) for member in members]


def stack_products(
    products: Sequence[Product], source: str, masks: Iterable[str]
) -> tuple[Grid, list[Stack], Catalogue, list[Lack]]:
    """The scene has the bands that all products have, on the first one's finest grid.

    Each file of an item costs a request, so a further quality layer is opened only if one of the `masks` names it.
    """
    named = {mask.partition(":")[0].lower() for mask in masks} | {layer.lower() for layer in LEGENDS}

    def is_wanted(member: Member) -> bool:
        return any(band.use != "quality" or band.name.lower() in named for band in member.bands)

    levels = {product.level: product.name for product in products if product.level}
    require(
        len(levels) <= 1,
        f"{' and '.join(f'{name} holds {level}' for level, name in levels.items())}; give products of one level",
    )
    held = [
        {_names(each): each for each in filter(is_wanted, product.members) if each.file.exists()}
        for product in products
    ]
    shared = [names for names in held[0] if all(names in members for members in held)]
    lacks = [
        Lack(product.name, band.name, member.file.file_name)
        for product in products
        for member in product.members
        for band in member.bands
        if not member.file.exists() and (band.use == "feature" or band.name in LEGENDS)
    ]
    require(
        any(band.use != "quality" for names in shared for band in held[0][names].bands),
        incomplete(lacks) if lacks else f"{source} have no band in common; give products of one kind",
    )
    keep_open = len(products) * len(shared) <= MOST_OPEN_FILES
    opened = map_threads(lambda members: _open(members, shared, keep_open), held)
    own = [[raster for raster in rasters if raster.bands[0].use == "feature"] or rasters for rasters, _ in opened]
    finest = [min(rasters, key=lambda raster: abs(raster.grid.transform.determinant)).grid for rasters in own]
    stacks = [
        Stack(extent_on(finest[0], grid), rasters, product.date, clouds)
        for product, grid, (rasters, clouds) in zip(products, finest, opened, strict=True)
    ]
    return *widened(finest[0], stacks, source), _catalogue(source, stacks), lacks


def incomplete(lacks: Sequence[Lack]) -> str:
    files = listing(lack.file for lack in lacks if lack.product == lacks[0].product)
    return f"{lacks[0].product} is incomplete: it lacks {files}; download it again"


def _names(member: Member) -> tuple[str, ...]:
    return tuple(band.name for band in member.bands)


def _open(
    members: dict[tuple[str, ...], Member], shared: list[tuple[str, ...]], keep_open: bool
) -> tuple[list[Raster], tuple[Raster, int, str] | None]:
    """The shared bands, and the product's own cloud layer, which is of another kind for each mission."""
    layer = next(((name,) for name in LEGENDS if (name,) in members), None)
    rasters: dict[tuple[str, ...], Raster] = {}
    for names in dict.fromkeys([*shared, *filter(None, [layer])]):
        rasters[names] = members[names].open(keep_open, next((each.grid for each in rasters.values()), None))
    return [rasters[names] for names in shared], layer and (rasters[layer], 0, layer[0])


def _catalogue(source: str, stacks: list[Stack]) -> Catalogue:
    """B4 is red on Landsat 8 and near infrared on Landsat 7, so a band keeps only the names that all agree on."""
    bands = list(zip(*([band for raster in stack.rasters for band in raster.bands] for stack in stacks), strict=True))
    names = tuple(dates[0].description for dates in bands)
    aliases = tuple(
        tuple(name for name in dates[0].aliases if all(name in band.aliases for band in dates)) for dates in bands
    )
    return Catalogue(source, names, ("",) * len(names), names, "descriptions", aliases)
