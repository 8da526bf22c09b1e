"""The map and the rasters of scores, written as the pieces arrive."""

import math
import tempfile
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from limen.core.records import Bytes, require
from limen.data.scenes.grid import Grid, Piece
from limen.data.scenes.maps.class_map import NODATA, Tally, Totals, open_map
from limen.data.scenes.maps.colours import Colour, colours_of
from limen.data.scenes.maps.geotiff import BandWriter, Sink
from limen.data.scenes.maps.legends import CLASS_TAG
from limen.data.scenes.maps.sieve import Sieve
from limen.errors import InputError


class ScoreSink(BandWriter):
    """A float32 raster with a band for each name, and NaN as nodata."""

    def __init__(self, path: str | Path, grid: Grid, *names: str) -> None:
        super().__init__(Path(path), grid, "float32", math.nan, len(names))
        self.dataset.descriptions = names


class MapSink(Sink):
    """A map of class codes with its colours, names and overviews. Once closed, `totals` describes the final map."""

    def __init__(
        self,
        path: str | Path,
        grid: Grid,
        classes: Mapping[int, str],
        min_area_ha: float | None = None,
        min_pixels: int | None = None,
        colours: Mapping[int, Colour] | None = None,
    ) -> None:
        self._path, self._grid, self._classes = Path(path), grid, classes
        self._tally, self._colours = Tally(grid), colours or colours_of(classes)
        self._least = self._least_pixels(min_area_ha, min_pixels)
        self._drafts = tempfile.TemporaryDirectory(prefix=".limen-", dir=self._path.parent) if self._least > 1 else None
        self._writer = self._draft(0) if self._drafts else self._final()

    @property
    def totals(self) -> Totals:
        return self._tally.totals

    def write(self, piece: Piece, codes: Bytes) -> None:
        self._writer.write(piece, codes)
        if self._writer.path == self._path:
            self._tally.add(piece, np.ascontiguousarray(codes, np.uint8))

    def abandon(self) -> None:
        self._writer.abandon()
        if self._drafts:
            self._drafts.cleanup()

    def finish(self) -> None:
        """Merge small patches into their neighbours, from draft to draft, until one more round gives the final map."""
        rounds = 0
        while self._writer.path != self._path:
            self._writer.finish(overviews=False)
            sieve = Sieve(open_map(self._writer.path), self._least)
            rounds += 1
            self._writer = self._final() if sieve.is_last_round else self._draft(rounds % 2)
            for piece, codes in sieve.strips():
                self.write(piece, codes)
            del sieve  # and with it the handle on the draft, which the next round replaces
        self._writer.finish()

    def _draft(self, number: int) -> BandWriter:
        assert self._drafts is not None
        return BandWriter(Path(self._drafts.name, f"{number}.tif"), self._grid, "uint8", NODATA)

    def _final(self) -> BandWriter:
        writer = BandWriter(self._path, self._grid, "uint8", NODATA)
        writer.dataset.write_colormap(1, {**self._colours, NODATA: (0, 0, 0, 0)})
        writer.dataset.update_tags(1, **{CLASS_TAG.format(code): name for code, name in self._classes.items()})
        writer.dataset.set_band_description(1, "class")
        return writer

    def _least_pixels(self, hectares: float | None, pixels: int | None) -> int:
        require(hectares is None or pixels is None, "`min_area` and `min_pixels` say the same thing; give only one")
        if hectares is None:
            require(pixels is None or pixels >= 1, f"`min_pixels` is {pixels}; give a whole number from 1 up")
            return pixels or 1
        require(0 <= hectares < math.inf, f"`min_area` is {hectares}; give hectares, from 0 up")
        if self._tally.area is None:
            raise InputError("`min_area` needs a scene with a CRS; give `min_pixels` instead")
        lattice = self._tally.area.hectares
        # A projection's scale error must not turn a round 100 pixels into 101.
        return math.ceil(hectares / np.median(lattice[lattice > 0]) * (1 - 2e-3))
