"""Recognise geometries and other keys of a place, from which a model would learn only where its examples lie.

Coordinates are not among them: they are measurements, and a trend along them holds for new places too.
"""

import re
from collections import Counter
from collections.abc import Callable

from limen.core.text import fold
from limen.data.tables.parse.names import words
from limen.data.tables.parse.numbers import MISSING

_SHAPES = "(multi)?(point|linestring|linearring|polygon|curve|surface)|geometrycollection|feature(collection)?"
_KEYS = (
    rf"(srid=\d+; ?)?({_SHAPES}) ?z?m? ?(\( ?[-+.(\dplm].*|empty)",  # WKT
    r"(\\x|0x)?(010[1-7]0000[02468ace]0|01[0-9a-f]{2}0[37b]0000|00[02468ace]000000[1-7])[0-9a-f]{32,}",  # WKB
    rf"""\{{.*["'](({_SHAPES})|coordinates|rings|paths|spatialreference)["'].*""",  # GeoJSON and Esri JSON
    rf"<(gml:)?({_SHAPES}|multigeometry)[ >].*",  # GML and KML
    r"(c?\(|\[)* ?-?\d+\.\d{3,}(, ?|; ?| )-?\d+\.\d{3,}([]), ].*)?",  # two coordinates in one cell
    r"8[0-9a-c][0-9a-f]{12}f",  # H3
    r"[2-9cfghjmpqrvwx]{2}[02-9cfghjmpqrvwx]{6}\+[2-9cfghjmpqrvwx]*",  # plus code
    r"t?\d\d? ?[c-hj-np-x] ?[a-hj-np-z][a-hj-np-v] ?\d{2,5} ?\d{2,5}",  # MGRS
)
_KEY = re.compile("|".join(f"({key})" for key in _KEYS), re.DOTALL)
# These look like any other code, so the name must agree with the cells: s2 and h3 are also names of measurements.
_NAMED_KEYS = {
    r"system index": r".+",
    r"(.* )?(geo ?hash|quad ?key|quadbin|mgrs|usng|plus ?code|maidenhead)(\d*| .*)": r"[^.,]{3,}|\d{3,}\.0",
    r"(.* )?(h3|s2)(cell|index|token|id)?( .*)?": r"-?\d{15,}(\.0)?|-?\d\.\d+e\+1\d|(?=.*[a-f])[0-9a-f]{4,16}",
    r"(.* )?s2 ?(cell|token|tile)( id)?": r"[0-9a-z]{3,16}",
    r"(polygon|parcel) ?(id|no|nr|num|number|code|key|name|index)?|polyid|tile ?(id|name)": r"[^.,]*\d[^.,]*|\d+\.0",
}


def is_named_as_place(name: str, counts: Callable[[], Counter[str]]) -> bool:
    """The cells are counted only if the name fits."""
    spaced = " ".join(words(name))
    keys = (re.compile(key) for names, key in _NAMED_KEYS.items() if re.fullmatch(names, spaced))
    return any(holds_places(counts(), key) for key in keys)


def holds_places(counts: Counter[str], key: re.Pattern[str] = _KEY) -> bool:
    texts = [text for text in map(fold, list(counts)[:200]) if text not in MISSING]
    return sum(key.fullmatch(text) is not None for text in texts) > 0.8 * len(texts)
