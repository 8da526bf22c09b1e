"""The colours of a map's classes: those that the user set, else those usual for their names, else distinct ones."""

import colorsys
import math
import re
from collections.abc import Iterator, Mapping
from itertools import count
from typing import Any, TypeAlias

from limen.core.records import require
from limen.core.text import label_key
from limen.data.tables.parse.names import words
from limen.errors import InputError, listing

Colour: TypeAlias = tuple[int, int, int]

_REST = (230, 230, 224)
_NAMES_OF_THE_REST = ("other", "none of these")
# The first kind with a word in the name decides, so "forested wetland" is wetland and "sea ice" is ice. Each kind has
# further shades for further classes.
_KINDS = (
    (r"cloud(s|y)?", "a594e6 d3cbf0"),  # white would show neither on the cloud itself nor beside the rest
    (r"shadows?", "3c3c46"),
    (r"snow|ice|glaciers?|firn", "7fe3f2 b8ecf5"),
    (r"burn(t|ed|s)?|fires?", "5a2a27 8c3b2b"),
    (r"deforest\w*|clear(cut|ing|ed)s?|logg(ed|ing)", "e8742c b5541c"),
    (r"mangroves?", "00a884"),
    (r"wetlands?|marsh(es)?|swamps?|bogs?|fens?|peat\w*|reeds?", "4fb3a9 2a7f7a 8fd3c7"),
    (r"roads?|highways?|asphalt|railways?|parking", "55555a 8a8a90"),
    (
        r"urban|built(up)?|buildings?|developed|settlements?|residential|industrial|commercial|impervious|artificial"
        r"|city|towns?|villages?|roofs?",
        "d1342f f08a80 8e1b1b e0609a",
    ),
    (r"sand[sy]?|beach(es)?|dunes?|deserts?|sediments?", "ead9a6 d1b970"),
    (r"bare(land|soil)?|barren|soils?|rock[sy]?|gravel|quarry|mines?|mining", "b39b82 80695a d6c6b4"),
    (r"orchards?|vineyards?|plantations?", "a05aa8 cf9bd4"),
    (
        r"crop(land)?s?|agricultur(e|al)|arable|cultivated|farm(land)?s?|fallow|maize|corn|wheat|barley|rice|paddy"
        r"|soy(bean)?s?|cotton",
        "f2c53d d98e1f f7e58b a8741a",
    ),
    (r"shrub(land)?s?|scrub(land)?|bush(es|land)?|heath(land)?|savannah?s?|cerrado", "a3963c 6f6a28 cfc27a"),
    (r"grass(es|lands?)?|herbaceous|meadows?|pastures?|rangelands?|prairies?|steppe|lawns?", "a8d66b d3e8a0 74b043"),
    (
        r"(rain)?forest(s|ed)?|trees?|wood(s|ed|y|lands?)?|conifer(s|ous)?|deciduous|evergreen|broadlea(f|ved)",
        "1e7a3c 0d4a2a 56a85c 86c48a",
    ),
    (r"vegetat(ion|ed)", "56a85c a8d66b"),
    (r"water(body|bodies|s)?|lakes?|rivers?|seas?|oceans?|ponds?|reservoirs?|flood(s|ed)?", "2a72c9 7db8ec 16407f"),
)
_DENIALS = {"no", "non", "not"}
# Okabe and Ito's colours, which colour-blind readers can tell apart, then Tol's wine.
_DISTINCT = "009e73 e69f00 0072b2 d55e00 cc79a7 f0e442 56b4e9 882255"
_APART = 60  # in red, green and blue: nearer colours pass for one another


def read_colours(given: str | Mapping[Any, Any] | None) -> dict[str, Colour]:
    """From a mapping, or from text such as "water=navy, forest=#1e7a3c"."""
    if given is None:
        return {}
    from matplotlib.colors import to_rgb

    if isinstance(given, str):
        entry = r"\s*(.+?)\s*=\s*(#?\w+)\s*(?:[,;]|$)"
        is_read = bool(given.strip()) and not re.sub(entry, "", given).strip()
        require(is_read, f'`colours` is {given!r}; give CLASS=COLOUR, as in "water=navy, forest=#1e7a3c"')
        pairs = re.findall(entry, given)
    else:
        require(isinstance(given, Mapping), "`colours` needs the name of each class, as in {'water': 'navy'}")
        pairs = list(given.items())
    colours: dict[str, Any] = {}
    for name, colour in pairs:
        require(label_key(name) not in map(label_key, colours), f"`colours` names {name!r} twice; give it once")
        try:
            colours[str(name)] = tuple(round(255 * part) for part in to_rgb(colour))
        except ValueError:
            raise InputError(f"`colours`: {colour!r} is no colour; give a name such as navy, or #rrggbb") from None
    return colours


def colours_of(legend: Mapping[int, str], given: Mapping[str, Colour] | None = None) -> dict[int, Colour]:
    """For each code. The user may name a class or its code."""
    codes = {str(code): code for code in legend} | {label_key(name): code for code, name in legend.items()}
    colours = {code: _REST for code, name in legend.items() if code == 0 and name in (*_NAMES_OF_THE_REST, "0")}
    for name, colour in (given or {}).items():
        require(
            label_key(name) in codes, f"`colours`: the map has no class {name!r}; it has {listing(legend.values())}"
        )
        colours[codes[label_key(name)]] = colour
    for code, name in legend.items():
        if code not in colours and (free := [shade for shade in _usual(name) if shade not in colours.values()]):
            colours[code] = free[0]
    taken, spare = list(colours.values()), _spare()
    for code in (code for code in legend if code not in colours):
        # Beside very many classes nothing stands apart, so the demand is for the first few only.
        colours[code] = next(each for each in spare if all(math.dist(each, other) > _APART for other in taken[:20]))
    return {code: colours[code] for code in legend}


def as_hex(colour: Colour) -> str:
    return f"#{bytes(colour).hex()}"


def _usual(name: str) -> list[Colour]:
    said = words(name)
    said = said[: next((place for place, word in enumerate(said) if word in _DENIALS), None)]
    return next((_parsed(shades) for kind, shades in _KINDS if any(re.fullmatch(kind, word) for word in said)), [])


def _spare() -> Iterator[Colour]:
    """After the fixed colours, hues a golden angle apart."""
    yield from _parsed(_DISTINCT)
    for step in count(9):
        parts = colorsys.hsv_to_rgb(step * 0.381966 % 1, 0.6 + step // 30 % 2 * 0.4, 0.95 - step % 3 * 0.2)
        red, green, blue = (round(255 * part) for part in parts)
        yield red, green, blue


def _parsed(shades: str) -> list[Colour]:
    return [(red, green, blue) for red, green, blue in map(bytes.fromhex, shades.split())]
