"""STAC items of version 1.0 and 1.1, with the eo and raster extensions, alone or as the result of a search."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from limen.core.records import require
from limen.data.scenes.grid import fit_tiling
from limen.data.scenes.products import landsat, sentinel2
from limen.data.scenes.products.packages import Metadata, is_address
from limen.data.scenes.products.product import SURFACE, TOP, Meaning, Member, Product, parsing
from limen.data.scenes.read.dates import date_in
from limen.data.scenes.read.flags import LEGENDS
from limen.data.scenes.read.rasters import REMOTE

_PICTURES = {"thumbnail", "overview", "visual", "preview", "graphic", "rendered_preview", "tci", "browse"}
_QUALITY_ROLES = {"cloud", "cloud-shadow", "snow-ice", "data-mask", "water-mask", "saturation", "metadata", "quality"}
_LANDSAT_FILE = re.compile(r"(L[COTEM]0\d_L[12]\w\w)_\w+?_((?:S[RT]_)?B\d+)\.TIF$", re.IGNORECASE)
_SENTINEL_BANDS = {name: band for band, name in sentinel2.NAMES.items()}
_HLS_S30 = sentinel2.NAMES | {"B8A": "nir", "B08": "nir_broad"}  # it is the narrow band that is matched to Landsat's
_INHERITED = ("nodata", "raster:scale", "raster:offset", "eo:common_name", "eo:center_wavelength")
_DARKEST = 900  # of a stored value that still has the offset of 1,000: a reflectance of -0.01


def read_items(metadata: Metadata, document: Any = None) -> list[Product]:
    """`document` is the file's contents, where they are in memory already."""
    with parsing(metadata, "STAC item"):
        document = document or json.loads(metadata.read())
        require(
            document["type"] in ("Feature", "FeatureCollection"),
            f"{metadata.name} is a STAC {str(document['type']).lower()}; give its items, or the result of a search",
        )
        require(
            not any(link.get("rel") == "next" for link in document.get("links", ()) if "features" in document),
            f"{metadata.name} is only the first page of a search; raise its limit, or save all its items in one file",
        )
        items = document.get("features", [document])
        require(bool(items), f"{metadata.name} holds no items; widen the search")
        return [_product(item, metadata) for item in items]


def _product(item: dict[str, Any], metadata: Metadata) -> Product:
    name, properties = str(item["id"]), item["properties"]
    own = next((link["href"] for link in item.get("links", ()) if link.get("rel") == "self"), "")
    base = metadata if metadata.member else Metadata(own)
    family = " ".join(str(each) for each in (*map(properties.get, ("platform", "constellation")), name)).lower()
    is_hls = name.startswith("HLS.")
    is_sentinel = not is_hls and bool(re.search(r"sentinel-?2|\bs2[a-d]_", family))
    found: dict[tuple[str, ...], Member] = {}
    spectral = set()
    assets = [(key, asset, _bands(asset, properties)) for key, asset in _rasters(item["assets"])]
    _keep_apart([band for _, _, bands in assets for band in bands])
    for key, asset, bands in assets:
        file = _located(asset["href"], base)
        meanings = tuple(_meaning(f"{key}_{n}" if bands[1:] else key, asset, band) for n, band in enumerate(bands, 1))
        known = meanings if bands[1:] else (_of_mission(meanings[0], key, file, properties, is_sentinel, is_hls),)
        names, is_named = tuple(each.name for each in known), known != meanings and known[0].use != "quality"
        found.setdefault(names, Member(file, known))
        if any("common_name" in band or "center_wavelength" in band for band in bands) or is_named:
            spectral.add(names)
    members = [member if not spectral or names in spectral else _set_aside(member) for names, member in found.items()]
    require(
        any(band.use == "feature" for member in members for band in member.bands),
        f"{metadata.name}: the item {name} has no asset that is a GeoTIFF or JPEG 2000 of measurements",
    )
    members.sort(key=_spectral_order)
    notes: tuple[str, ...] = ()
    if properties.get("earthsearch:boa_offset_applied") is False and _has_lost_offset(members):
        members = [each._replace(bands=tuple(band._replace(offset=0) for band in each.bands)) for each in members]
        notes = (f"{name} states an offset that its pixels no longer have, so that was not applied.",)
    level = re.search(r"(?<![a-z])(?:msi)?l([12])(?:[a-z]{1,2})(?![a-z])", f"{name} {item.get('collection')}".lower())
    is_known = level and (is_sentinel or "landsat" in family)
    date = date_in(properties.get("datetime") or properties.get("start_datetime") or "")
    measure = (TOP if level[1] == "1" else SURFACE) if level and is_known else ""
    return Product(name, "STAC item", measure, date, tuple(members), notes)


def _rasters(assets: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    """A band that is offered several times comes first at its finest, and as a GeoTIFF."""

    def rank(pair: tuple[str, Any]) -> tuple[int, bool]:
        metres = re.search(r"_(\d\d)m$", pair[0])
        return int(metres[1]) if metres else 0, "jp2" in pair[1].get("type", "") + pair[0]

    for key, asset in sorted(assets.items(), key=rank):
        kind = asset.get("type") or asset["href"].partition("?")[0].rpartition(".")[2]
        is_picture = _PICTURES & {*asset.get("roles", ()), re.sub(r"[-_](jp2|\d\dm)$", "", key.lower())}
        if re.search(r"tif|jp2", kind, re.IGNORECASE) and not is_picture:
            yield key, asset


def _located(href: str, base: Metadata) -> Metadata:
    """An item from a server may name only what is on a server."""
    file = Metadata(href) if re.match(r"\w\w+://", href) else base.beside(href)
    is_local = not REMOTE.match(file.member)
    require(not (is_local and is_address(base.member)), f"{base.name} names the local file {href}; download the item")
    return file


def _bands(asset: dict[str, Any], properties: dict[str, Any]) -> list[dict[str, Any]]:
    """Version 1.1 has one list of bands, whose keys may stand in the asset or the item; 1.0 has one an extension."""
    lists = [asset.get(key) or [] for key in ("eo:bands", "raster:bands", "bands")]
    shared = {key: part[key] for part in (properties, asset) for key in _INHERITED if key in part}
    merged = [
        [shared, *(each[number] for each in lists if number < len(each))] for number in range(max(1, *map(len, lists)))
    ]
    return [{key.rpartition(":")[2]: value for part in parts for key, value in part.items()} for parts in merged]


def _keep_apart(bands: list[dict[str, Any]]) -> None:
    """Different bands may share a common name, such as rededge, and then go by their own."""
    kinds = {
        (band["common_name"], band.get("center_wavelength") or band.get("name"))
        for band in bands
        if band.get("common_name")
    }
    counts = Counter(name for name, own in kinds if own)
    for band in bands:
        if counts[band.get("common_name")] > 1:
            band["common_name"] = None


def _meaning(key: str, asset: dict[str, Any], band: dict[str, Any]) -> Meaning:
    names = [name for name in dict.fromkeys([band.get("common_name"), band.get("name"), key]) if name]
    is_quality = bool(_QUALITY_ROLES & {*asset.get("roles", ())}) or "bitfields" in band
    numbers = (None if band.get(name) is None else float(band[name]) for name in ("scale", "offset", "nodata"))
    return Meaning(names[0], tuple(names[1:]), "quality" if is_quality else "feature", *numbers)


def _of_mission(
    meaning: Meaning, key: str, file: Metadata, properties: dict[str, Any], is_sentinel: bool, is_hls: bool
) -> Meaning:
    """The names that the mission's own products have, and their scale where the catalogue leaves it out."""
    plain = re.sub(r"[-_](JP2|\d\dM)$", "", key.upper())
    if (layer := "HLS_FMASK" if is_hls and plain == "FMASK" else plain) in LEGENDS:
        return Meaning(layer, (key,), "quality")
    if is_hls and re.fullmatch(r"B\d[\dA]", plain):  # not all of whose files declare their scale
        name = _HLS_S30[plain] if ".S30." in file.file_name else landsat.common_name("LC08", int(plain[1:]))
        is_spare = name in (*landsat.SPARE, "nir09", "nir_broad")
        aliases, scale = (plain, *["nir08"] * (name == "nir")), 0.01 if "lwir" in name else 1e-4
        return Meaning(name, aliases, "spare" if is_spare else "feature", scale, 0, -9999)
    if is_sentinel and (band := plain if plain in sentinel2.NAMES else _SENTINEL_BANDS.get(plain.lower())):
        baseline = properties.get("s2:processing_baseline") or properties.get("processing:version") or 0
        offset = (-0.1 if float(baseline) >= 4 else 0) if meaning.scale is None else meaning.offset or 0
        is_applied = any(value is True for name, value in properties.items() if name.endswith(":boa_offset_applied"))
        has_lost_it = is_applied and not file.file_name.endswith(".jp2")
        return sentinel2.meaning_of(band, meaning.scale or 1e-4, 0 if has_lost_it else offset)
    if match := _LANDSAT_FILE.search(file.file_name):
        product, band = match[1].upper(), match[2].upper()
        scaling = {"SR": landsat.REFLECTANCE, "ST": landsat.TEMPERATURE}.get(band[:2])
        require(bool(scaling), f"{file.file_name} is of Level-1, whose reflectance only its MTL file gives; name that")
        return landsat.meaning_of(product, band, *scaling or ())
    return meaning._replace(use="spare") if meaning.use == "feature" and meaning.name in landsat.SPARE else meaning


def _set_aside(member: Member) -> Member:
    """What stands beside spectral bands, such as angles and aerosols, describes them."""
    return member._replace(bands=tuple(band._replace(use="quality") for band in member.bands))


def _spectral_order(member: Member) -> tuple[int, str]:
    """JSON keeps no order, and catalogues differ in it."""
    name = member.bands[0].name
    return list(_SENTINEL_BANDS).index(name) if name in _SENTINEL_BANDS else len(_SENTINEL_BANDS), name


def _has_lost_offset(members: list[Member]) -> bool:
    """Earth Search took the offset out of some COGs whose items deny it. With it, few values lie under 1,000."""
    visible = [each for each in members if each.bands[0].name in ("blue", "green", "red") and each.bands[0].offset]
    if not visible or not visible[0].file.exists():
        return False
    raster = visible[0].open(False, None)
    tiling = fit_tiling(raster.grid, raster.block, 2)
    values = np.concatenate([raster.read([0], tiling[number]).ravel() for number in tiling.spread_order()[:6]])
    return bool(np.count_nonzero((values > 0) & (values < _DARKEST)) > 0.05 * np.count_nonzero(values))
