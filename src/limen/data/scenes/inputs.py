"""From what a user gives to rasters that are arranged: products, plain files or arrays; their dates; layers beside."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from pathlib import Path
from typing import Any

from limen.core.records import require
from limen.data.scenes.grid import MOST_PIECE_BYTES, Grid
from limen.data.scenes.options import AS_DECLARED, SceneOptions
from limen.data.scenes.products.opening import Lack, read_products, set_apart, stack_products
from limen.data.scenes.products.product import Product
from limen.data.scenes.read.arrays import array_rasters
from limen.data.scenes.read.catalogue import Catalogue, list_bands
from limen.data.scenes.read.flags import LEGENDS, has_legend
from limen.data.scenes.read.layers import Layer, arrange_with_layers, lay
from limen.data.scenes.read.mosaic import Stack, mostly_overlap
from limen.data.scenes.read.rasters import MOST_OPEN_FILES, Band, Raster, RasterFile
from limen.data.scenes.read.series import arrange_dates
from limen.data.scenes.read.spool import spooled
from limen.data.staging import SIDECARS
from limen.errors import listing, redacted

NO_BANDS = (*SIDECARS, ".tfw", ".prj")  # a shell pattern brings these along, and GDAL finds them by itself


@dataclass(frozen=True)
class Inputs:
    """The rasters of a scene, arranged, before any band is chosen. The catalogue ends with the bands of the `layers`.

    Without a calendar, the stacks' dates only count the images.
    """

    grid: Grid
    stacks: list[Stack]
    catalogue: Catalogue
    layers: Sequence[Layer] = ()
    has_calendar: bool = True
    products: Sequence[Product] = ()
    lacks: Sequence[Lack] = ()
    metadata: Sequence[str] = ()

    @property
    def dates(self) -> list[float | None]:
        return list(dict.fromkeys(stack.date for stack in self.stacks))

    @property
    def times(self) -> list[float | None]:
        """The dates, but with each granule of a cube apart."""
        return list(dict.fromkeys(stack.time for stack in self.stacks))

    @property
    def image_bands(self) -> int:
        return len(self.catalogue.names) - sum(len(layer.bands) for layer in self.layers)

    def band(self, position: int, tile: int = 0) -> tuple[Raster, int]:
        """The raster that holds a band of the catalogue, and the band's position in it."""
        for raster in (*self.stacks[tile].rasters, *self.layers):
            if position < len(raster.bands):
                break
            position -= len(raster.bands)
        return raster, position

    def declared(self, position: int) -> Band:
        raster, band = self.band(position)
        return raster.bands[band]

    @cached_property
    def cloud_layers(self) -> dict[int, str]:
        """The bands of the image that are cloud layers of a known kind."""
        found = {at: layer for layer in LEGENDS if (at := self.catalogue.find(layer)) is not None}
        return {
            at: layer
            for at, layer in found.items()
            if at < self.image_bands
            and (self.products or has_legend(layer, (self.band(at, tile) for tile in range(len(self.stacks)))))
        }


def open_inputs(data: Any, options: SceneOptions = AS_DECLARED) -> Inputs:
    """Of the options, only `time`, `dates`, whether there is an `area`, and the names in `mask` count."""
    is_one = isinstance(data, str | Path) or hasattr(data, "dims") or hasattr(data, "to_dict")
    products, others, metadata = read_products([data] if is_one else data)
    if products:
        return replace(_of_products(products, _open_rasters(others), options), metadata=metadata)
    return open_plain(others, options)


def open_plain(given: list[Any], options: SceneOptions) -> Inputs:
    """Files as GDAL shows them, and arrays."""
    rasters = _open_rasters(given)
    require(bool(rasters), "no raster was given")
    name = _name([raster.name for raster in rasters])
    if options.time != "stack" and (dated := arrange_dates(rasters, options)):
        grid, stacks, undated, has_calendar = dated
        layers = lay(undated, grid, stacks[0].rasters[0].name, bool(options.area))
    else:
        (grid, stacks, layers), has_calendar = arrange_with_layers(rasters, bool(options.area)), True
    catalogue = list_bands(name, stacks[0].rasters)
    for stack in stacks[1:] if catalogue.naming == "files" else ():
        names = list_bands(name, stack.rasters).names
        require(
            names == catalogue.names,
            f"the tile of {stack.rasters[0].name} has the bands {listing(names)}, and the first tile "
            f"{listing(catalogue.names)}; give every tile and date the same bands in the same order",
        )
    inputs = Inputs(grid, stacks, catalogue.with_layers(layers), layers, has_calendar)
    for position, layer in list(inputs.cloud_layers.items())[:1]:
        stacks[:] = [stack._replace(clouds=(*inputs.band(position, n), layer)) for n, stack in enumerate(stacks)]
    return inputs


def _of_products(products: list[Product], rasters: list[Raster], options: SceneOptions) -> Inputs:
    require(not options.dates, "`dates` is for plain files, since products state their own; leave it out")
    require(options.time != "stack", "`time` stack is for plain files; choose series or median")
    products, items = set_apart(products)
    name = _name([product.name for product in products])
    grid, stacks, catalogue, lacks = stack_products(products, name, map(str, options.mask))
    if not any(one.date != other.date and mostly_overlap(one[0], other[0]) for one, other in combinations(stacks, 2)):
        stacks = [stack._replace(date=stacks[0].date) for stack in stacks]  # a mosaic, whatever its days
    for product in products if len({stack.date for stack in stacks}) > 1 else ():
        require(product.date is not None, f"{product.name} states no date; give it alone")
    is_idle = options.time is not None and stacks[0].date == stacks[-1].date
    require(not is_idle, f"`time` needs several dates of the same ground, and {name} has one; leave it out")
    layers = lay([*items, *rasters], grid, products[0].name, bool(options.area))
    return Inputs(grid, stacks, catalogue.with_layers(layers), layers, True, products, lacks)


def _name(names: list[str]) -> str:
    return redacted(names[0]) + f" and {len(names) - 1} more" * (len(names) > 1)


def _open_rasters(given: list[Any]) -> list[Raster]:
    """Tiles are spooled if those of all files, which may be dates that are read together, would not fit in a piece."""
    kept = [each for each in given if not (isinstance(each, str | Path) and str(each).lower().endswith(NO_BANDS))]
    rasters: dict[Any, Raster] = {}
    for each in kept or given:
        if hasattr(each, "dims"):
            rasters |= {array: array for array in array_rasters(each)}
            continue
        require(isinstance(each, str | Path), f"{type(each).__name__} is no raster; give files or xarray objects")
        file = RasterFile(each, keep_open=len(kept) <= MOST_OPEN_FILES)
        require(bool(file.bands or file.subdatasets), f"{each} holds no bands")
        for part in [RasterFile(name) for name in file.subdatasets] or [file]:
            most = MOST_PIECE_BYTES / (8 * len(part.bands) * len(kept)) if kept[1:] else float("inf")
            rasters.setdefault(part.path, spooled(part, most))  # a pattern gives both an ENVI header and its data file
    return list(rasters.values())
