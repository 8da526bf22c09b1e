"""A map of class codes: its legend, its pixels and their totals."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from limen.core.kernels import kernel
from limen.core.records import Array, Bytes, require
from limen.data.memory import Input
from limen.data.scenes.grid import Grid, Piece, Tiling, fit_tiling
from limen.data.scenes.maps.area import GroundArea, ground_area
from limen.data.scenes.maps.colours import Colour, colours_of
from limen.data.scenes.maps.legends import Codes, open_codes
from limen.data.scenes.read.nodata import read_codes

NODATA = 255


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

    def __init__(self, raster: Codes) -> None:
        self.raster, self.grid, self.classes = raster, raster.grid, raster.class_names()
        self.tiling: Tiling = fit_tiling(raster.grid, raster.block, 8)

    def read(self, piece: Piece) -> Bytes:
        band = self.raster.bands[0]
        if band.dtype == "uint8" and band.nodata == NODATA and not band.has_mask:
            return self.raster.read([0], piece)[0]
        stored, known = read_codes(self.raster, piece)
        for value in stored[known & ((stored < 0) | (stored >= NODATA) | (stored != np.round(stored)))][:1]:
            require(False, f"{self.raster.name} holds the value {value:g}; a map has whole codes from 0 to 254")
        return np.where(known, stored, np.uint8(NODATA)).astype(np.uint8)

    def colours(self, codes: Iterable[int]) -> dict[int, Colour]:
        """The map's own, and for a map without any those that limen would give it."""
        own = self.raster.palette()
        usual = colours_of(dict(sorted(({code: str(code) for code in codes} | self.classes).items())))
        return {code: own.get(code, colour) for code, colour in usual.items()}

    def totals(self) -> Totals:
        tally = Tally(self.grid)
        for piece in self.tiling:
            tally.add(piece, self.read(piece))
        return tally.totals


def open_map(path: Input) -> ClassMap:
    raster = open_codes(path)
    require(len(raster.bands) == 1, f"{path} has {len(raster.bands)} bands; a map has one")
    return ClassMap(raster)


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
