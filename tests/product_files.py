"""Small products for tests. All show the same ground, 48 x 48 pixels with a lake in the west, as reflectances."""

import json
import math
from pathlib import Path

import numpy as np
from scene_files import cells, shifted, write_raster, write_shapes

SIDE = 48
LAKE = np.tile(np.arange(SIDE) < 18, (SIDE, 1))
LAND = {"blue": 0.05, "green": 0.08, "red": 0.07, "nir": 0.35, "swir16": 0.2, "swir22": 0.12}
SENTINEL = {"B02": "blue", "B03": "green", "B04": "red", "B08": "nir", "B11": "swir16", "B12": "swir22", "B01": "blue"}
LOSSLESS = {"driver": "JP2OpenJPEG", "quality": 100, "reversible": True}


def reflectance(name, seed=0):
    noise = np.random.default_rng([seed, list(LAND).index(name)]).normal(0, 0.004, LAKE.shape)
    return np.where(LAKE, 0.03, LAND[name]) + noise


def rows(start, stop):
    return np.tile(((start <= np.arange(SIDE)) & (np.arange(SIDE) < stop))[:, None], SIDE)


CLEAR = rows(0, 0)


def lake_examples():
    return write_shapes("lake.gpkg", [cells(row, 3, 3, 10) for row in range(1, SIDE - 3, 6)])


def _write(path, values, step=1, columns=0, **profile):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    return write_raster(path, values[..., ::step, ::step], transform=shifted(0, columns, 10 * step), **profile)


def sentinel(day="20230601", level="2A", baseline="05.09", cloud=CLEAR, scl=None):
    root = Path(f"S2B_MSIL{level}_{day}T100000_N{baseline.replace('.', '')}_R022_T33TWK_{day}T130000.SAFE")
    offset, files = 1000 * (baseline >= "04"), []

    def add(band, values, step):
        place = f"R{step}0m/T33TWK_{band}_{step}0m" if level == "2A" else f"T33TWK_{band}"
        files.append(f"GRANULE/G/IMG_DATA/{place}")
        _write(root / f"{files[-1]}.jp2", values, step, **LOSSLESS)

    for band, name in SENTINEL.items():
        stored = (np.where(cloud, 0.7, reflectance(name)) * 10_000 + offset).round().astype("u2")
        add(band, stored, {"B11": 2, "B12": 2, "B01": 6}.get(band, 1))
    add("TCI", np.ones((3, SIDE, SIDE), "u1"), 1)
    if level == "2A":
        add("B02", np.ones(LAKE.shape, "u2"), 2)
        add("SCL", (np.where(cloud, 9, 4) if scl is None else scl).astype("u1"), 2)
    elif offset:
        _write(root / "GRANULE/G/QI_DATA/MSK_CLASSI_B00.jp2", np.array([CLEAR, cloud, LAKE], "u1"), 6, **LOSSLESS)
    else:
        top, bottom = 5_000_000 - 10 * (np.flatnonzero(cloud[:, 0])[[0, -1]] + [0, 1])
        ring = f"500000 {top} 500480 {top} 500480 {bottom} 500000 {bottom} 500000 {top}"
        (root / "GRANULE/G/QI_DATA").mkdir()
        (root / "GRANULE/G/QI_DATA/MSK_CLOUDS_B00.gml").write_text(
            '<e:Mask xmlns:e="e" xmlns:g="g"><e:MaskFeature><e:maskType>OPAQUE</e:maskType>'
            f'<g:posList srsDimension="2">{ring}</g:posList></e:MaskFeature></e:Mask>'
        )
    added, unit = ("BOA_ADD_OFFSET", "BOA_") if level == "2A" else ("RADIO_ADD_OFFSET", "")
    (root / f"MTD_MSIL{level}.xml").write_text(
        f'<n1:Level-{level}_User_Product xmlns:n1="n"><PRODUCT_URI>{root}</PRODUCT_URI>'
        f"<PROCESSING_BASELINE>{baseline}</PROCESSING_BASELINE>"
        + "".join(f"<IMAGE_FILE>{file}</IMAGE_FILE>" for file in files)
        + f"<{unit}QUANTIFICATION_VALUE>10000</{unit}QUANTIFICATION_VALUE>"
        + "".join(f'<{added} band_id="{number}">-1000</{added}>' for number in range(13) if offset)
        + f"</n1:Level-{level}_User_Product>"
    )
    return root


def landsat(day="20200601", satellite="LC08", level="L2SP", cloud=CLEAR, quality=None, columns=0):
    """With its MTL in all three forms."""
    name, is_surface = f"{satellite}_{level}_190028_{day}_20210101_02_T1", level[1] == "2"
    numbers = [2, 3, 4, 5, 6, 7] if satellite == "LC08" else [1, 2, 3, 4, 5, 7]
    for number, band in zip(numbers, LAND, strict=True):
        true = np.where(cloud, 0.7, reflectance(band, int(day)))
        stored = (true + 0.2) / 2.75e-5 if is_surface else (true * math.sin(math.radians(30)) + 0.1) / 2e-5
        _write(f"{name}/{name}_{'SR_' * is_surface}B{number}.TIF", stored.round().astype("u2"), columns=columns)
    bits = np.where(cloud, 0b1000, 0b1000000) if quality is None else quality
    _write(f"{name}/{name}_QA_PIXEL.TIF", bits.astype("u2"), columns=columns, nodata=1)

    def factors(scale, offset):
        pairs = (("MULT", scale), ("ADD", offset))
        return {f"REFLECTANCE_{kind}_BAND_{number}": str(value) for kind, value in pairs for number in numbers}

    groups = {
        "PRODUCT_CONTENTS": {"LANDSAT_PRODUCT_ID": name},
        "IMAGE_ATTRIBUTES": {"SUN_ELEVATION": "30.0"},
        **({"LEVEL2_SURFACE_REFLECTANCE_PARAMETERS": factors(2.75e-5, -0.2)} if is_surface else {}),
        "LEVEL1_PROCESSING_RECORD": {"LANDSAT_PRODUCT_ID": name.replace("L2SP", "L1TP")},
        "LEVEL1_RADIOMETRIC_RESCALING": factors(2e-5, -0.1),
    }

    def written(group, key):
        parts = (group.format(n, "".join(key.format(*pair) for pair in keys.items())) for n, keys in groups.items())
        return group.format("LANDSAT_METADATA_FILE", "".join(parts))

    Path(f"{name}/{name}_MTL.txt").write_text(written("GROUP = {0}\n{1}END_GROUP = {0}\n", '  {} = "{}"\n'))
    Path(f"{name}/{name}_MTL.xml").write_text(written("<{0}>{1}</{0}>", "<{0}>{1}</{0}>"))
    Path(f"{name}/{name}_MTL.json").write_text(json.dumps({"LANDSAT_METADATA_FILE": groups}))
    return Path(name)


def item(day="2023-06-01", offset=1000, declared=None, properties=None, cloud=CLEAR, repeat=1):
    """An item of Sentinel-2 whose COGs hold the `offset`. `declared` gives each asset's keys for its scale."""
    assets = {"visual": {"href": "absent.tif", "type": "image/tiff", "roles": ["visual"]}}
    layers = {name: reflectance(name) * 10_000 + offset for name in reversed(LAND)}
    for name, values in (layers | {"scl": np.where(cloud, 8, 5), "aot": LAKE}).items():
        _write(f"{day}/{name}.tif", values.round().astype("u2").repeat(repeat, 0).repeat(repeat, 1), driver="COG")
        assets[name] = {"href": f"./{name}.tif", "type": "image/tiff; application=geotiff", "roles": ["data"]}
        assets[name] |= (declared or {}) if name in LAND else {}
    own = {"datetime": f"{day}T10:00:00Z", "platform": "sentinel-2b", "s2:processing_baseline": "05.09"}
    content = {"type": "Feature", "stac_version": "1.0.0", "id": f"S2B_33TWK_{day}_0_L2A", "assets": assets}
    Path(f"{day}/item.json").write_text(json.dumps(content | {"properties": own | (properties or {})}))
    return Path(f"{day}/item.json")
