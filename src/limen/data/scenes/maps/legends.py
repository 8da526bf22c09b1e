"""The names and colours of a raster's codes, as files and arrays keep them."""

import re
from collections import Counter
from collections.abc import Mapping
from typing import Any, TypeAlias
from xml.etree import ElementTree

import rasterio.shutil
from rasterio.enums import ColorInterp
from rasterio.io import MemoryFile

from limen.core.phrases import page
from limen.core.records import require
from limen.data.memory import InMemory, Input, notebook_library
from limen.data.scenes.maps.colours import Colour, as_hex, read_colours
from limen.data.scenes.read.arrays import RasterArray, array_rasters
from limen.data.scenes.read.rasters import RasterFile
from limen.data.staging import OWN_STYLE

CLASS_TAG, COLOUR_TAG = "CLASS_{}", "COLOUR_{}"


class CodedFile(RasterFile):
    @property
    def is_envi(self) -> bool:
        with self.handle() as dataset:
            return bool(dataset.driver == "ENVI")

    def class_names(self) -> dict[int, str]:
        """From limen's tags; else GDAL's category names, which hold the class names of an ENVI header."""
        with self.handle() as dataset:
            if names := _tagged(CLASS_TAG, dataset.tags() | dataset.tags(1)):
                return names
            with MemoryFile(ext="vrt") as description:  # the only way in which rasterio shows them
                rasterio.shutil.copy(dataset, description.name, driver="VRT")
                text = description.read().decode(errors="replace")
        categories = ElementTree.fromstring(text).iterfind("VRTRasterBand[1]/CategoryNames/Category")
        names = {code: name for code, each in enumerate(categories) if (name := (each.text or "").strip())}
        uses = Counter(map(str.casefold, names.values()))
        return {code: name if uses[name.casefold()] == 1 else f"{name} ({code})" for code, name in names.items()}

    def palette(self) -> dict[int, Colour]:
        with self.handle() as dataset:
            if dataset.colorinterp[0] != ColorInterp.palette:
                return _tagged_colours(dataset.tags())
            return {code: colour[:3] for code, colour in dataset.colormap(1).items()}


class CodedArray(RasterArray):
    is_envi = False

    def __init__(self, given: InMemory) -> None:
        array = given.value
        if not hasattr(array, "dims"):
            require(array.ndim == 2, f"{given} has {array.ndim} dimensions; give rows and columns")
            array = notebook_library("xarray").DataArray(array, dims=("y", "x"))
        elif hasattr(array, "data_vars"):
            names = [name for name, variable in array.data_vars.items() if variable.ndim >= 2]
            require(len(array_rasters(array)) == 1, f"{given} has the variables {names}; select one")
            array = array.set_coords([name for name in array.data_vars if name not in names])[names[0]]
        super().__init__(array, given.value.attrs if hasattr(given.value, "data_vars") else {})
        self.name = given.name
        self._tags = {} if array.dtype == bool else array.attrs  # a comparison inherits the legend of its map

    def class_names(self) -> dict[int, str]:
        return _tagged(CLASS_TAG, self._tags)

    def palette(self) -> dict[int, Colour]:
        return _tagged_colours(self._tags)


Codes: TypeAlias = CodedFile | CodedArray


def open_codes(given: Input) -> Codes:
    return CodedArray(given) if isinstance(given, InMemory) else CodedFile(given)


def _tagged(tag: str, tags: Mapping[Any, Any]) -> dict[int, str]:
    matches = ((re.fullmatch(tag.format(r"(\d+)"), str(name)), value) for name, value in tags.items())
    return dict(sorted((int(match[1]), str(value)) for match, value in matches if match))


def _tagged_colours(tags: Mapping[Any, Any]) -> dict[int, Colour]:
    return {int(code): colour for code, colour in read_colours(_tagged(COLOUR_TAG, tags) or None).items()}


def legend_xml(classes: Mapping[int, str]) -> str:
    """The sidecar MAP.aux.xml, the only place where GDAL, and so QGIS, looks for the names of a GeoTIFF's classes."""
    root = ElementTree.Element("PAMDataset")
    names = ElementTree.SubElement(ElementTree.SubElement(root, "PAMRasterBand", band="1"), "CategoryNames")
    for code in range(max(classes) + 1):
        ElementTree.SubElement(names, "Category").text = classes.get(code, "")
    return ElementTree.tostring(root, encoding="unicode")


def qgis_style(classes: Mapping[int, str], colours: Mapping[int, Colour]) -> str:
    """The sidecar MAP.qml. A GeoTIFF's colour table has 256 entries, and without a style QGIS lists them all."""
    root = ElementTree.Element("qgis", version="3.22.0", styleCategories="Symbology")
    renderer = ElementTree.SubElement(
        ElementTree.SubElement(root, "pipe"), "rasterrenderer", type="paletted", band="1", opacity="1", alphaBand="-1"
    )
    palette = ElementTree.SubElement(renderer, "colorPalette")
    for code, name in classes.items():
        entry = {"value": str(code), "label": page(name), "color": as_hex(colours[code]), "alpha": "255"}
        ElementTree.SubElement(palette, "paletteEntry", entry)
    ElementTree.indent(root)
    return f"{OWN_STYLE}\n{ElementTree.tostring(root, encoding='unicode')}\n"
