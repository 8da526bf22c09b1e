"""From the files and options that a user gives to a scene."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from limen.core.features import MAX_FEATURES
from limen.core.records import Array, require
from limen.data.scenes.grid import Grid, Piece
from limen.data.scenes.masks import RasterMask, open_mask
from limen.data.scenes.options import AS_DECLARED, SceneOptions
from limen.data.scenes.read.arrays import array_rasters
from limen.data.scenes.read.catalogue import WAVELENGTH, Catalogue, list_bands
from limen.data.scenes.read.mosaic import arrange, common_block
from limen.data.scenes.read.nodata import UNMISTAKABLE, corners, fill_value, is_transparency
from limen.data.scenes.read.placement import Placement
from limen.data.scenes.read.rasters import Band, Raster, RasterFile
from limen.data.scenes.scene import BandRun, Scene, Tile
from limen.data.staging import SIDECARS
from limen.errors import listing

MOST_OPEN_FILES = 48  # each thread holds a handle on each; beyond this, files are opened for every read
NO_BANDS = (*SIDECARS, ".tfw", ".prj")  # a shell pattern brings these along, and GDAL finds them by itself
MASK_NAME = re.compile(r"(?<![a-z])(c?f?mask|qa\d*|scl|cloud)(?![a-z])", re.IGNORECASE)
QUALITY_LAYER = re.compile(r"(AOT|CLD|SCL|SNW|WVP), ")
PICTURE = re.compile(r"SENTINEL2\w+:.*:(TCI|PREVIEW):EPSG_\d+$")  # three bands again, stretched to 8 bits for display


@dataclass(frozen=True)
class Inputs:
    """The rasters of a scene, arranged, before any band is chosen."""

    grid: Grid
    stacks: list[tuple[Piece, list[Raster]]]
    catalogue: Catalogue

    def band(self, position: int, tile: int = 0) -> tuple[Raster, int]:
        """The raster that holds a band of the catalogue, and the band's position in it."""
        for raster in self.stacks[tile][1]:
            if position < len(raster.bands):
                break
            position -= len(raster.bands)
        return raster, position

    def declared(self, position: int) -> Band:
        raster, band = self.band(position)
        return raster.bands[band]


def open_scene(data: Any, options: SceneOptions = AS_DECLARED) -> Scene:
    """Open raster files (a stack, a file per band, tiles of a mosaic) or an xarray object as one scene."""
    return assemble(open_inputs(data), options)


def open_inputs(data: Any) -> Inputs:
    rasters: Sequence[Raster] = array_rasters(data) if hasattr(data, "dims") else _open_files(data)
    name = rasters[0].name if len(rasters) == 1 else f"{rasters[0].name} and {len(rasters) - 1} more"
    grid, stacks = arrange(rasters)
    catalogue = list_bands(name, stacks[0][1])
    for _, stack in stacks[1:] if catalogue.naming == "files" else ():
        names = list_bands(name, stack).names
        require(
            names == catalogue.names,
            f"the tile of {stack[0].name} has the bands {listing(names)}, and the first tile "
            f"{listing(catalogue.names)}; give every tile the same bands in the same order",
        )
    return Inputs(grid, stacks, catalogue)


def assemble(inputs: Inputs, options: SceneOptions) -> Scene:
    """Choose the bands and the masks."""
    catalogue = inputs.catalogue
    mask_bands, mask_files = _masks(catalogue, options)
    chosen = catalogue.choose(options.bands, "`bands`")
    alphas = [
        position for position in range(len(catalogue.names)) if position not in chosen and _is_alpha(inputs, position)
    ]
    chosen = chosen or usable_bands(inputs, options)
    notes = [] if options.bands else _band_notes(inputs, mask_bands, chosen)
    _check_bands(inputs, chosen)
    tiles = [_tile(inputs, number, chosen, alphas, mask_bands, options) for number in range(len(inputs.stacks))]
    dtype = np.result_type(
        *(run.dtype for tile in tiles for run in tile.runs), *(np.float32 for tile in tiles if tile.scaling is not None)
    )
    fills = () if options.nodata == "none" else tuple(sorted({fill for tile in tiles for fill in _fills(tile, dtype)}))
    notes += [
        f"A border of {fill:g} is not declared as nodata. Pixels with that value in every band were left out; "
        "`nodata` none keeps them."
        for fill in fills
    ]
    if options.nodata != "none" and dtype.kind != "u" and len(chosen) > 1:
        fills = tuple({*fills, *UNMISTAKABLE})
    areas = tuple(open_mask(path, inputs.grid, True) for path in options.area)
    masks = tuple(open_mask(path, inputs.grid, False, options.mask_values) for path in mask_files)
    require(
        bool(mask_bands) or not options.mask_values or any(isinstance(mask, RasterMask) for mask in masks),
        f"`mask_values` is for rasters, and {', '.join(map(str, mask_files))} holds shapes",
    )
    files = [file for _, stack in inputs.stacks for raster in stack for file in raster.files]
    return Scene(
        name=catalogue.source,
        grid=inputs.grid,
        block=common_block([run.raster for run in tiles[0].runs], inputs.grid),
        dtype=dtype,
        names=tuple(catalogue.names[position] for position in chosen),
        positions=tuple(chosen),
        mask_bands=tuple(mask_bands),
        tiles=tuple(replace(tile, fills=fills) for tile in tiles),
        masks=masks,
        areas=areas,
        files=(*files, *(file for mask in (*areas, *masks) for file in mask.source.files)),
        notes=tuple(notes),
        options=options,
        catalogue=catalogue,
    )


def usable_bands(inputs: Inputs, options: SceneOptions) -> list[int]:
    """Every band but the masks, true alpha bands, those that the file lists as bad and a product's quality layers."""
    left_out = {*_masks(inputs.catalogue, options)[0], *_quality_layers(inputs.catalogue)}
    return [
        position
        for position in range(len(inputs.catalogue.names))
        if position not in left_out and not inputs.declared(position).is_bad and not _is_alpha(inputs, position)
    ]


def _quality_layers(catalogue: Catalogue) -> list[int]:
    """What a Sentinel-2 product holds beside its spectral bands."""
    texts = catalogue.descriptions
    is_product = any(map(WAVELENGTH.search, texts))
    return [position for position, text in enumerate(texts) if is_product and QUALITY_LAYER.search(text)]


def _open_files(paths: Sequence[str | Path] | str | Path) -> list[RasterFile]:
    given = [paths] if isinstance(paths, str | Path) else list(paths)
    paths = [path for path in given if not str(path).lower().endswith(NO_BANDS)] or given
    require(bool(paths), "no raster was given")
    rasters: dict[str, RasterFile] = {}
    for path in paths:
        raster = RasterFile(path, keep_open=len(paths) <= MOST_OPEN_FILES)
        require(bool(raster.bands or raster.subdatasets), f"{path} holds no bands")
        for part in [RasterFile(name) for name in raster.subdatasets if not PICTURE.match(name)] or [raster]:
            rasters.setdefault(part.path, part)  # a shell pattern gives both an ENVI header and its data file
    return list(rasters.values())


def _masks(catalogue: Catalogue, options: SceneOptions) -> tuple[list[int], list[str]]:
    """The masks that are bands of the scene, and those that are files."""
    files = [mask for mask in options.mask if not isinstance(mask, str) or Path(mask).exists()]
    names = [mask for mask in options.mask if mask not in files]
    for name in names:
        require(
            not re.search(r"\.[a-z]{3,7}$", name, re.IGNORECASE) or name in catalogue.names,
            f"`mask`: {name} does not exist",
        )
    return catalogue.choose(names, "`mask`"), files


def _is_alpha(inputs: Inputs, position: int) -> bool:
    return inputs.declared(position).tagged_alpha and is_transparency(*inputs.band(position))


def _band_notes(inputs: Inputs, mask_bands: list[int], used: list[int]) -> list[str]:
    names = inputs.catalogue.names
    bad = sum(inputs.declared(position).is_bad for position in range(len(names)))
    quality = [position for position in _quality_layers(inputs.catalogue) if position not in mask_bands]
    layers = sorted({match[1] for position in quality for match in QUALITY_LAYER.finditer(names[position])})
    return [
        *[f"The header lists {bad} of the {len(names)} bands as bad; they were left out."] * bool(bad),
        *[f"The quality layers {listing(layers)} are no measurements, and were left out. They may serve as `mask`."]
        * bool(layers),
        *(
            f"Band {position + 1} ({names[position]}) was used as a measurement. "
            f"If it is a mask, give `mask` {position + 1}."
            for position in used
            if MASK_NAME.search(names[position])
        ),
    ]


def _check_bands(inputs: Inputs, chosen: list[int]) -> None:
    source = inputs.catalogue.source
    require(bool(chosen), f"{source} has no band left to use; name some with `bands`")
    require(len(chosen) <= MAX_FEATURES, f"{source} has over {MAX_FEATURES:,} bands; choose some with `bands`")
    for position in chosen:
        require(
            not inputs.declared(position).has_palette,
            f"{inputs.band(position)[0].name} holds codes for a colour table, not measurements; leave it out, "
            "or convert it with gdal_translate -expand rgb",
        )


def _tile(
    inputs: Inputs, number: int, chosen: list[int], alphas: list[int], mask_bands: list[int], options: SceneOptions
) -> Tile:
    def mask(position: int, keep_flagged: bool, values: tuple[float, ...] = ()) -> RasterMask:
        raster, band = inputs.band(position, number)
        return RasterMask(raster, band, Placement(raster.grid, inputs.grid), keep_flagged, values)

    runs = []
    located = [inputs.band(position, number) for position in chosen]
    for (raster, _), members in groupby(located, lambda place: (place[0], place[0].bands[place[1]].dtype)):
        bands = tuple(band for _, band in members)
        markers = tuple(_markers(raster.bands[band], options) for band in bands)
        runs.append(BandRun(raster, Placement(raster.grid, inputs.grid), bands, markers))
    masks = [mask(position, True) for position in alphas]
    masks += [mask(position, False, options.mask_values) for position in mask_bands]
    scaling = _scaling([raster.bands[band] for raster, band in located], options)
    return Tile(inputs.stacks[number][0], tuple(runs), tuple(masks), scaling, options.nodata != "none")


def _markers(band: Band, options: SceneOptions) -> tuple[float, ...]:
    if options.nodata == "none":
        return ()
    return tuple(marker for marker in (band.nodata, options.nodata) if marker is not None)


def _scaling(bands: list[Band], options: SceneOptions) -> Array | None:
    scales = [band.scale if options.scale is None else options.scale for band in bands]
    offsets = [band.offset if options.offset is None else options.offset for band in bands]
    return None if set(scales) == {1} and set(offsets) == {0} else np.array([scales, offsets])


def _fills(tile: Tile, dtype: np.dtype) -> set[float]:
    """Fill values that nothing declares. A border left by a swath, a rotation or a clip reaches a corner."""
    found = set()
    for piece, row, column in corners(tile.extent):
        block = tile.read_stored(piece, dtype)
        if block.valid[row, column]:
            found |= {fill_value(block.values[:, row, :]), fill_value(block.values[:, :, column])}
    return {fill for fill in found if fill is not None and (fill != 0 or not tile.black.is_usual)}
