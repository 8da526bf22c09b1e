"""Landsat Collection 2, Level-1 and Level-2, after the USGS's Data Format Control Books."""

import json
import math
import re
from xml.etree import ElementTree

from limen.core.records import require
from limen.data.scenes.products.packages import Metadata
from limen.data.scenes.products.product import SURFACE, TOP, Meaning, Member, Product, parsing
from limen.data.scenes.read.dates import date_in

_OLI = ("coastal", "blue", "green", "red", "nir", "swir16", "swir22", "pan", "cirrus", "lwir11", "lwir12")
_TM = ("blue", "green", "red", "nir", "swir16", "lwir", "swir22", "pan")
_MSS = ("green", "red", "nir07", "nir")
SPARE = ("coastal", "pan", "cirrus", "lwir", "lwir11", "lwir12")  # of other sensors, other resolutions, or of the air
QUALITY = ("QA_PIXEL", "QA_RADSAT")
REFLECTANCE, TEMPERATURE = (2.75e-5, -0.2), (0.00341802, 149.0)  # the scale and offset of every Level-2 product


def common_name(product: str, band: int) -> str:
    """A product's name begins with L, its sensor and its satellite, as in LC08. The first three count from band 4."""
    satellite = int(product[2:4])
    if product[1] == "M":
        return _MSS[band - (4 if satellite <= 3 else 1)]
    return (_OLI if satellite >= 8 else _TM)[band - 1]


def meaning_of(product: str, band: str, scale: float, offset: float) -> Meaning:
    """Of a band as its file's name ends: B4, SR_B4 or ST_B10."""
    number = int(band.rpartition("B")[2])
    name = common_name(product, number)
    aliases = dict.fromkeys([band, f"B{number}", *["nir08"] * (name == "nir")])
    return Meaning(name, tuple(aliases), "spare" if name in SPARE else "feature", scale, offset, 0)


def read_landsat(metadata: Metadata) -> Product:
    """A Level-2 file repeats the keys of the Level-1 product that it was made from, so groups must be kept apart."""
    with parsing(metadata, "Landsat MTL file"):
        groups = _groups(metadata)
        require(
            "PRODUCT_METADATA" not in groups,
            f"{metadata.name} is older than Landsat Collection 2; download the scene again, or name its band files",
        )
        name = groups["PRODUCT_CONTENTS"]["LANDSAT_PRODUCT_ID"]
        if is_surface := name[5:7] == "L2":
            bands = _scaling(groups["LEVEL2_SURFACE_REFLECTANCE_PARAMETERS"], "REFLECTANCE", "SR_B")
            bands |= _scaling(groups.get("LEVEL2_SURFACE_TEMPERATURE_PARAMETERS", {}), "TEMPERATURE", "")
        else:
            factors, sun = groups["LEVEL1_RADIOMETRIC_RESCALING"], float(groups["IMAGE_ATTRIBUTES"]["SUN_ELEVATION"])
            bands = _scaling(factors, "RADIANCE", "B")
            if sun > 0:
                bands |= _scaling(factors, "REFLECTANCE", "B", math.sin(math.radians(sun)))
        meanings = {band: meaning_of(name, band, *scaling) for band, scaling in bands.items()}
        meanings |= {layer: Meaning(layer, use="quality") for layer in QUALITY}
        members = tuple(Member(_file(metadata, f"{name}_{band}"), (meaning,)) for band, meaning in meanings.items())
        kind = f"Landsat {int(name[2:4])} Level-{name[6]}"
        level = SURFACE if is_surface else TOP if sun > 0 else "radiance"
    return Product(name, kind, level, date_in(name), members)


def _file(metadata: Metadata, stem: str) -> Metadata:
    usual, lowered = metadata.beside(f"{stem}.TIF"), metadata.beside(f"{stem}.tif")
    return lowered if lowered.exists() and not usual.exists() else usual


def _scaling(keys: dict[str, str], quantity: str, prefix: str, sine: float = 1) -> dict[str, tuple[float, float]]:
    """Landsat 7's thermal band at Level-1 comes in two gains, under other keys, and is passed over."""
    found = (re.fullmatch(rf"{quantity}_MULT_BAND_((?:ST_B)?\d+)", key) for key in keys)
    return {
        prefix + match[1]: (float(keys[match[0]]) / sine, float(keys[f"{quantity}_ADD_BAND_{match[1]}"]) / sine)
        for match in found
        if match and keys[match[0]] != "NULL"
    }


def _groups(metadata: Metadata) -> dict[str, dict[str, str]]:
    content, suffix = metadata.read(), metadata.file_name.lower().rpartition(".")[2]
    if suffix == "json":
        return next(iter(json.loads(content).values()))
    if suffix == "xml":
        return {group.tag: {key.tag: key.text or "" for key in group} for group in ElementTree.fromstring(content)}
    groups: dict[str, dict[str, str]] = {}
    keys: dict[str, str] = {}
    for key, value in re.findall(r'(\w+)[ \t]*=[ \t]*"?([^"\r\n]*)', text := content.decode("latin-1")):
        if key == "GROUP":
            keys = groups.setdefault(value.strip(), {})
        else:
            keys[key] = value.strip()
    if not re.search(r"END_GROUP\s*=\s*\w+_METADATA_FILE", text):
        raise ValueError("its last line is missing")
    return groups
