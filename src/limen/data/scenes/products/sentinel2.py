"""Sentinel-2 Level-1C and Level-2A in the compact SAFE format, after ESA's Products Specification Document."""

import re
from collections.abc import Sequence
from pathlib import PurePosixPath
from xml.etree import ElementTree

import numpy as np

from limen.core.records import Array
from limen.data.scenes.grid import Grid, Piece
from limen.data.scenes.products.packages import Metadata
from limen.data.scenes.products.product import SURFACE, TOP, Meaning, Member, Product, parsing
from limen.data.scenes.read.dates import date_in
from limen.data.scenes.read.rasters import Band, Raster, View

# In the order of the metadata's band_id. The common names are those of STAC's catalogues.
NAMES = {
    "B01": "coastal",
    "B02": "blue",
    "B03": "green",
    "B04": "red",
    "B05": "rededge1",
    "B06": "rededge2",
    "B07": "rededge3",
    "B08": "nir",
    "B8A": "nir08",
    "B09": "nir09",
    "B10": "cirrus",
    "B11": "swir16",
    "B12": "swir22",
}
OF_THE_AIR = ("B01", "B09", "B10")  # 60 m bands, which serve atmospheric correction
SCL = Meaning("SCL", use="quality")
CLASSI = Meaning("CLASSI", use="quality")
_BITS: tuple[Band, ...] = (Band("uint8", CLASSI.name, use="quality"),)
_FILE = re.compile(r"_(B\d[\dA]|SCL)(?:_(\d\d)m)?$")


def meaning_of(band: str, scale: float, offset: float) -> Meaning:
    return Meaning(NAMES[band], (band,), "spare" if band in OF_THE_AIR else "feature", scale, offset, 0)


def read_sentinel2(metadata: Metadata) -> Product:
    """Reflectance is (value + offset) / quantification, with an offset since processing baseline 04.00."""
    with parsing(metadata, "Sentinel-2 product"):
        root = ElementTree.fromstring(metadata.read())
        elements: dict[str, list[ElementTree.Element]] = {}
        for element in root.iter():  # early Level-2A products mark their keys
            elements.setdefault(re.sub(r"^L2A_|_2A$", "", element.tag), []).append(element)
        texts = {key: [(element.text or "").strip() for element in found] for key, found in elements.items()}
        is_surface, name = "Level-2A" in root.tag, texts["PRODUCT_URI"][0].removesuffix(".SAFE")
        unit = float(texts["BOA_QUANTIFICATION_VALUE" if is_surface else "QUANTIFICATION_VALUE"][0])
        stated = elements.get("BOA_ADD_OFFSET" if is_surface else "RADIO_ADD_OFFSET", [])
        offsets = {list(NAMES)[int(each.attrib["band_id"])]: float(each.text or "") for each in stated}
        is_tiff = any(each.get("imageFormat") == "GeoTIFF" for each in elements.get("Granule", []))
        listed = [(match[2] or "", match[1], file) for file in texts["IMAGE_FILE"] if (match := _FILE.search(file))]
        finest = {band: file for _, band, file in sorted(listed, reverse=True)}
        meanings = {band: meaning_of(band, 1 / unit, offsets.get(band, 0) / unit) for band in NAMES} | {"SCL": SCL}
        members = [
            Member(metadata.beside(finest[band] + (".tif" if is_tiff else ".jp2")), (meaning,))
            for band, meaning in meanings.items()
            if band in finest
        ]
        quality = PurePosixPath(listed[0][2]).parent.parent / "QI_DATA"
        if not is_surface:
            file = metadata.beside(f"{quality}/MSK_CLASSI_B00.jp2")
            older = metadata.beside(f"{quality}/MSK_CLOUDS_B00.gml")
            is_older = float(texts.get("PROCESSING_BASELINE", ["4"])[0]) < 4
            members.append(_Clouds(older if is_older else file, (CLASSI,)))
        date = date_in(texts.get("PRODUCT_START_TIME", [name])[0])
    kind = f"Sentinel-2 Level-{'2A' if is_surface else '1C'}"
    return Product(name, kind, SURFACE if is_surface else TOP, date, tuple(members))


class _Clouds(Member):
    def open(self, keep_open: bool, grid: Grid | None) -> Raster:
        if self.file.file_name.endswith(".gml") and grid:
            return _CloudOutlines(self.file, grid)
        return _CloudBands(Member(self.file, (CLASSI,) * 3).open(keep_open, grid))


class _CloudBands(View):
    """Level-1C's bands of opaque cloud, cirrus and snow, as the bits of one."""

    def __init__(self, file: Raster) -> None:
        super().__init__(file, _BITS)

    def read(self, bands: Sequence[int], piece: Piece, out: Array | None = None) -> Array:
        return np.packbits(self.source.read(range(3), piece) != 0, axis=0, bitorder="little")


class _CloudOutlines:
    """The same from the polygons that stood for it before baseline 04.00."""

    bands, block = _BITS, (1, 1)

    def __init__(self, file: Metadata, grid: Grid) -> None:
        import shapely

        self.name, self.grid, self._outlines = file.name, grid, []
        self.files: tuple[str, ...] = (file.name,)
        with parsing(file, "cloud mask"):
            for feature in ElementTree.fromstring(file.read()).iterfind(".//{*}MaskFeature"):
                shell, *holes = (
                    np.array((ring.text or "").split(), float).reshape(-1, int(ring.get("srsDimension", 2)))[:, :2]
                    for ring in feature.iterfind(".//{*}posList")
                )
                bit = 2 if feature.findtext("{*}maskType") == "CIRRUS" else 1
                self._outlines.append((shapely.Polygon(shell, holes), bit))
        self._tree = shapely.STRtree([outline for outline, _ in self._outlines])

    def read(self, bands: Sequence[int], piece: Piece, out: Array | None = None) -> Array:
        import shapely
        from rasterio.features import rasterize

        part, bits = self.grid.part(piece), np.zeros((1, *piece.shape), np.uint8)
        if near := [self._outlines[number] for number in np.sort(self._tree.query(shapely.box(*part.bounds)))]:
            rasterize(near, out=bits[0], transform=part.transform)
        return bits

    def read_mask(self, bands: Sequence[int], piece: Piece) -> Array:
        return np.ones(piece.shape, bool)
