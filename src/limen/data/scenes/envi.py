"""What GDAL leaves undone for flat binary rasters with a text header."""

import glob
from pathlib import Path
from typing import Any

import numpy as np

from limen.maths.records import require

DATA_SUFFIXES = {"", ".bil", ".bip", ".bsq", ".bin", ".dat", ".envi", ".flt", ".img", ".raw"}


def data_file(header: Path) -> Path:
    """The file that a header describes: `scene.hdr` and `scene.bil.hdr` both describe `scene.bil`."""
    if header.with_suffix("").is_file():
        return header.with_suffix("")
    beside = header.parent.glob(f"{glob.escape(header.stem)}.*")
    found = sorted(path for path in beside if path.stem == header.stem and path.suffix.lower() in DATA_SUFFIXES)
    require(bool(found), f"{header} has no data file beside it; give the data file itself")
    require(len(found) == 1, f"{header} could describe {' or '.join(path.name for path in found)}; give one of them")
    return found[0]


def check_size(dataset: Any) -> None:
    """Refuse a file that disagrees with its header. GDAL would read the missing part as zeros."""
    path, header = Path(dataset.name), dataset.tags(ns="ENVI")
    if dataset.driver != "ENVI" or not path.is_file() or header.get("file_compression", "0") != "0":
        return
    band_bytes = dataset.height * dataset.width * np.dtype(dataset.dtypes[0]).itemsize
    expected, size = int(header.get("header_offset", 0)) + dataset.count * band_bytes, path.stat().st_size
    sizes = f"it has {size:,} bytes and its header describes {expected:,}"
    require(size >= expected, f"{path} is cut short: {sizes}; copy it again")
    require(
        size < expected + band_bytes, f"{path} does not fit its header: {sizes}; check the size and data type there"
    )


def bad_bands(dataset: Any) -> set[int]:
    """The positions that an ENVI header's bad band list marks with 0."""
    listed = dataset.tags(ns="ENVI").get("bbl", "").strip("{} ").replace(",", " ").split()
    require(
        len(listed) in (0, dataset.count),
        f"{dataset.name}: its bad band list has {len(listed)} entries for {dataset.count} bands; mend its header",
    )
    return {position for position, flag in enumerate(listed) if not flag.lower().partition("e")[0].strip("0.")}
