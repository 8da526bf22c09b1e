"""Spectral indices, by their names in the catalogue Awesome Spectral Indices (Montero and others, 2023)."""

import ast
import difflib
import operator
import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from limen.core.records import Array, require
from limen.data.scenes.bands import Index
from limen.data.scenes.products.sentinel2 import NAMES as SENTINEL_NAMES
from limen.data.scenes.read.catalogue import Catalogue
from limen.errors import InputError, listing

DARKEST = 1e-4  # atmospheric correction leaves water and shadow at 0 or below, where ratios have no bound
RADAR = ("HH", "HV", "VH", "VV")
# The catalogue's symbols, each with the names that its band may have.
BANDS = {
    "A": ("coastal",),
    "B": ("blue",),
    "G1": ("green05",),
    "G": ("green",),
    "Y": ("yellow",),
    "R": ("red",),
    "RE1": ("rededge1", "rededge071"),
    "RE2": ("rededge2", "rededge075"),
    "RE3": ("rededge3", "rededge078"),
    "N": ("nir", "nir08", "near infrared"),
    "N2": ("nir08",),
    "WV": ("nir09",),
    "S1": ("swir16", "swir1"),
    "S2": ("swir22", "swir2"),
    "T": ("lwir", "lwir11"),
    "T1": ("lwir11",),
    "T2": ("lwir12",),
    **{name: (name.lower(),) for name in RADAR},
}
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
    ast.USub: operator.neg,
}


def find_indices(choices: Sequence[str], catalogue: Catalogue, chosen: list[int]) -> tuple[list[Index], list[int]]:
    """The indices, and the bands that they need beyond the chosen ones. A choice such as nir=4 names a band."""
    if not choices:
        return [], []
    import spyndex

    known = {name.lower(): name for name in sorted(spyndex.indices, reverse=True)}
    stated = dict(choice.lower().replace(" ", "").split("=", 1) for choice in choices if "=" in choice)
    unused, read, indices = set(stated), list(chosen), []
    for name in dict.fromkeys(choice for choice in choices if "=" not in choice):
        if name.lower() not in known:
            near = listing(difflib.get_close_matches(name.lower(), known, 4, 0.4) or ["ndvi", "ndwi", "evi", "nbr"])
            raise InputError(f"`index`: Awesome Spectral Indices has no {name!r}; perhaps one of {near}")
        entry = spyndex.indices[name if name in spyndex.indices else known[name.lower()]]
        formula, symbols = entry.formula, [symbol for symbol in entry.bands if symbol in BANDS]
        for symbol in set(entry.bands) - set(symbols):
            value = spyndex.constants[symbol].default if symbol in spyndex.constants else None
            if value is None:
                raise InputError(f"`index`: {name} needs {symbol}, which has no usual value; choose another")
            formula = re.sub(rf"\b{symbol}\b", f"({value:g})" if value < 0 else f"{value:g}", formula)
        positions = [_band(BANDS[symbol], stated, catalogue, name) for symbol in symbols]
        unused -= {alias for symbol in symbols for alias in BANDS[symbol]}
        read += [position for position in dict.fromkeys(positions) if position not in read]
        own = name.lower() + "_index" * (name.lower() in (catalogue.names[position] for position in chosen))
        indices.append(Index(own, formula, tuple(symbols), tuple(map(read.index, positions))))
    require(not unused, f"`index` names the bands {listing(sorted(unused))}, which no index given uses; leave them out")
    return list({index.name: index for index in indices}.values()), read[len(chosen) :]


def _band(names: tuple[str, ...], stated: dict[str, str], catalogue: Catalogue, index: str) -> int:
    """B4 is red only on some satellites, and only Sentinel-2 has a B8A."""
    for name in (name for name in names if name in stated):
        first, *more = catalogue.choose([stated[name]], "`index`")
        require(not more, f"`index`: {name}={stated[name]} names several bands; give one")
        return first
    own = [band for band, name in SENTINEL_NAMES.items() if name in names and catalogue.find("B8A") is not None]
    for position in map(catalogue.find, (*names, *own)):
        if position is not None:
            return position
    raise InputError(
        f"`index` {index} needs a {names[0]} band, and {catalogue.source} has {listing(catalogue.names)}; "
        f"say which it is, as in `index` {index},{names[0]}=4"
    )


def compute(index: Index, bands: Sequence[Array]) -> Array:
    """From the bands of its symbols. Where it is undefined it is 0, so that an index costs no pixel."""
    with np.errstate(all="ignore"):
        inputs = {symbol: np.maximum(band, DARKEST) for symbol, band in zip(index.symbols, bands, strict=True)}
        try:
            values = _value(_parsed(index.formula), inputs) + np.zeros_like(bands[0])
        except (SyntaxError, LookupError, TypeError, ValueError, RecursionError, MemoryError) as error:
            raise InputError(f"the formula of the index {index.name} is no arithmetic on its bands") from error
        return np.where(np.isfinite(values), values, 0)


def needs_reflectance(index: Index) -> bool:
    """Whether the bands' unit changes more than the index's own, as where a constant is added to them."""
    bands = np.random.default_rng(0).uniform(0.05, 0.6, (len(index.bands), 16))
    plain, scaled = compute(index, list(bands)), compute(index, list(bands * 1000))
    return bool(np.abs(np.outer(plain, scaled) - np.outer(scaled, plain)).max() > 1e-6 * np.abs(plain @ scaled))


@lru_cache(maxsize=64)
def _parsed(formula: str) -> ast.expr:
    return ast.parse(formula, mode="eval").body


def _value(node: ast.expr, inputs: dict[str, Array]) -> Any:
    """A model file may come from anyone, so its formula is never run as code."""
    if isinstance(node, ast.BinOp):
        return _OPERATORS[type(node.op)](_value(node.left, inputs), _value(node.right, inputs))
    if isinstance(node, ast.UnaryOp):
        return _OPERATORS[type(node.op)](_value(node.operand, inputs))
    if isinstance(node, ast.Constant) and isinstance(node.value, int | float):
        return np.float32(node.value)
    if isinstance(node, ast.Name):
        return inputs[node.id]
    raise TypeError(node)
