"""The map and the rasters of scores, written as the pieces arrive."""

import colorsys
import math
import tempfile
from collections.abc import Mapping
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from limen.core.records import Bytes, require
from limen.data.scenes.grid import Grid, Piece
from limen.data.scenes.maps.class_map import CLASS_TAG, NODATA, Tally, Totals, open_map
from limen.data.scenes.maps.geotiff import BandWriter, Sink
from limen.data.scenes.maps.sieve import Sieve
from limen.errors import InputError

OTHER = (230, 230, 224)
# Okabe and Ito's colours, which colour-blind readers can tell apart, then Tol's wine.
COLOURS = [
    (0, 158, 115),
    (230, 159, 0),
    (0, 114, 178),
    (213, 94, 0),
    (204, 121, 167),
    (240, 228, 66),
    (86, 180, 233),
    (136, 34, 85),
]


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
    ) -> None:
        self._path, self._grid, self._classes = Path(path), grid, classes
        self._tally = Tally(grid)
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
        writer.dataset.write_colormap(1, {code: colour(code) for code in self._classes} | {NODATA: (0, 0, 0, 0)})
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


def colour(code: int) -> tuple[int, int, int]:
    """Grey for 0; after the fixed colours, hues a golden angle apart."""
    if code <= len(COLOURS):
        return COLOURS[code - 1] if code else OTHER
    red, green, blue = (
        round(255 * part) for part in colorsys.hsv_to_rgb(code * 0.381966 % 1, 0.6, 0.95 - code % 3 * 0.2)
    )
    return red, green, blue


def legend_xml(classes: Mapping[int, str]) -> str:
    """The sidecar MAP.aux.xml, the only place where GDAL, and so QGIS, looks for the names of a GeoTIFF's classes."""
    root = ElementTree.Element("PAMDataset")
    names = ElementTree.SubElement(ElementTree.SubElement(root, "PAMRasterBand", band="1"), "CategoryNames")
    for code in range(max(classes) + 1):
        ElementTree.SubElement(names, "Category").text = classes.get(code, "")
    return ElementTree.tostring(root, encoding="unicode")
