"""Coordinates from one CRS to another."""

from functools import lru_cache

from pyproj import CRS, Transformer
from pyproj.exceptions import CRSError, ProjError

from limen.errors import InputError

LONGITUDE_LATITUDE = "OGC:CRS84"


@lru_cache(maxsize=16)
def transformer(start: str, end: str) -> Transformer:
    """Takes and gives x before y, as files store them, whatever order the CRS defines."""
    try:
        return Transformer.from_crs(parse_crs(start), parse_crs(end), always_xy=True)
    except ProjError as error:
        names = f"{parse_crs(start).name} to {parse_crs(end).name}"
        raise InputError(f"coordinates cannot be converted from {names}; give both files a known CRS") from error


def parse_crs(text: str) -> CRS:
    try:
        return CRS.from_user_input(text)
    except CRSError as error:
        raise InputError(f"the CRS {text[:60]!r} is unknown; give one such as EPSG:4326") from error
