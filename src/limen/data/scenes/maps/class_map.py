"""A map of class codes: its legend, its pixels and their totals."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from limen.core.kernels import kernel
from limen.core.records import Array, Bytes, require
from limen.data.scenes.grid import Grid, Piece, Tiling, fit_tiling
from limen.data.scenes.maps.area import GroundArea, ground_area
from limen.data.scenes.read.nodata import read_codes
from limen.data.scenes.read.rasters import RasterFile

NODATA = 255
CLASS_TAG = "CLASS_{}"


class Totals(NamedTuple):
    """Pixels and ground area, indexed by code. There is no area without a CRS."""

    pixels: Array
    hectares: Array | None


class Tally:
    """Sums `Totals` piece by piece."""

    def __init__(self, grid: Grid) -> None:
        self.area = ground_area(grid)
        self._lattice = self.area or GroundArea(*(np.array([0, size]) for size in grid[:2]), np.zeros((2, 2)))  # type: ignore[call-arg]
        self.totals = Totals(np.zeros(256, np.int64), np.zeros(256) if self.area else None)

    def add(self, piece: Piece, codes: Bytes) -> None:
        lattice, hectares = self._lattice, self.totals.hectares
        sums = np.zeros(256) if hectares is None else hectares
        _add_codes(codes, lattice.of_rows(piece), *lattice.column_cells(piece), self.totals.pixels, sums)


class ClassMap:
    """A finished map, limen's or another's. Whatever it marks as no data reads as `NODATA`."""

    def __init__(self, raster: RasterFile) -> None:
        self.raster, self.grid, self.classes = raster, raster.grid, class_names(raster)
        self.tiling: Tiling = fit_tiling(raster.grid, raster.block, 8)

    def read(self, piece: Piece) -> Bytes:
        band = self.raster.bands[0]
        if band.dtype == "uint8" and band.nodata == NODATA and not band.has_mask:
            return self.raster.read([0], piece)[0]
        stored, known = read_codes(self.raster, piece)
        for value in stored[known & ((stored < 0) | (stored >= NODATA) | (stored != np.round(stored)))][:1]:
            require(False, f"{self.raster.name} holds the value {value:g}; a map has whole codes from 0 to 254")
        return np.where(known, stored, np.uint8(NODATA)).astype(np.uint8)

    def totals(self) -> Totals:
        tally = Tally(self.grid)
        for piece in self.tiling:
            tally.add(piece, self.read(piece))
        return tally.totals


def open_map(path: str | Path) -> ClassMap:
    raster = RasterFile(path)
    require(len(raster.bands) == 1, f"{path} has {len(raster.bands)} bands; a map has one")
    return ClassMap(raster)


def class_names(raster: RasterFile) -> dict[int, str]:
    """The legend that limen keeps in the tags of its maps."""
    with raster.handle() as dataset:
        tags = dataset.tags(1)
    codes = {
        int(match[1]): name for tag, name in tags.items() if (match := re.fullmatch(CLASS_TAG.format(r"(\d+)"), tag))
    }
    return dict(sorted(codes.items()))


@kernel
def _add_codes(codes: Bytes, row_areas: Array, cells: Array, fractions: Array, pixels: Array, hectares: Array) -> None:
    """Runs of one code are summed in registers, because repeated additions to one array cell wait for each other."""
    for row in range(codes.shape[0]):
        code, start, area = codes[row, 0], 0, 0.0
        for column in range(codes.shape[1]):
            if codes[row, column] != code:
                pixels[code] += column - start
                hectares[code] += area
                code, start, area = codes[row, column], column, 0.0
            before = row_areas[row, cells[column]]
            area += before + (row_areas[row, cells[column] + 1] - before) * fractions[column]
        pixels[code] += codes.shape[1] - start
        hectares[code] += area
