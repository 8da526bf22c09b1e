"""The values or bits of a mask that leave a pixel out, and what they mean in the cloud layers of products."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from limen.core.records import Array, require
from limen.data.scenes.grid import fit_tiling
from limen.data.scenes.read.nodata import has_value, is_marked
from limen.data.scenes.read.rasters import Raster
from limen.errors import InputError, listing


class Flags(NamedTuple):
    """With neither values nor bits, all but 0 is flagged."""

    values: tuple[float, ...] = ()
    bits: int = 0

    def __or__(self, other: "Flags") -> "Flags":
        return Flags((*self.values, *other.values), self.bits | other.bits)

    def marks(self, stored: Array) -> Array:
        if self == ANY:
            return stored != 0
        marked = np.zeros(stored.shape, bool)
        for value in self.values:
            marked |= is_marked(stored, value)
        if self.bits:
            whole = np.nan_to_num(stored).astype(np.int64) if stored.dtype.kind == "f" else stored
            marked |= whole & np.array(self.bits).astype(whole.dtype) != 0
        return marked


ANY = Flags()
LAST_OF_SCL = 11
_ABOVE_FLAGS = 1 << 6  # from this bit on, clear pixels have some set: of confidence, or of aerosol


def _bit(number: int) -> Flags:
    return Flags(bits=1 << number)


class Legend(NamedTuple):
    """The words for a cloud layer's flags, and those that mask unless the user says otherwise."""

    words: dict[str, Flags]
    usual: str


LEGENDS = {
    "SCL": Legend(
        {
            "fill": Flags((0,)),
            "defective": Flags((1,)),
            "dark": Flags((2,)),
            "shadow": Flags((3,)),
            "vegetation": Flags((4,)),
            "bare": Flags((5,)),
            "water": Flags((6,)),
            "unclassified": Flags((7,)),
            "cloud": Flags((8, 9)),
            "cirrus": Flags((10,)),
            "snow": Flags((11,)),
        },
        "cloud,cirrus,shadow,defective,fill",
    ),
    "QA_PIXEL": Legend(
        {word: _bit(n) for n, word in enumerate(["fill", "dilated", "cirrus", "cloud", "shadow", "snow"])}
        | {"water": _bit(7)},
        "cloud,dilated,cirrus,shadow,fill",
    ),
    "CLASSI": Legend({"cloud": _bit(0), "cirrus": _bit(1), "snow": _bit(2)}, "cloud,cirrus"),
    "HLS_FMASK": Legend(
        {word: _bit(n) for n, word in enumerate(["cloud", "adjacent", "shadow", "snow", "water"], 1)},
        "cloud,adjacent,shadow",
    ),
}


def has_legend(layer: str, bands: Iterable[tuple[Raster, int]]) -> bool:
    """Whether plain bands with a cloud layer's name hold its flags, by the first piece that tells.

    Users keep the name SCL for yes-or-no masks made from it, where 0 is clear and not fill.
    """
    if layer != "SCL":
        return True
    for values in _values_by_piece(bands):
        if (values := values[(values > 1) & (values < 255)]).size:
            return bool(values.max() <= LAST_OF_SCL)
    return False


def is_bit_test(layer: str, bands: Iterable[tuple[Raster, int]]) -> bool:
    """Whether the bands are only what `& 32` or the like leaves of a layer of bits. xarray keeps the name for that."""
    seen, has_zero = 0, False
    for values in _values_by_piece(bands) if layer != "SCL" else ():
        seen, has_zero = seen | int(np.bitwise_or.reduce(values.astype(np.int64))), has_zero or 0 in values
        is_mixed, is_high = seen.bit_count() > 1, seen >= _ABOVE_FLAGS
        if (is_mixed and is_high) if layer == "QA_PIXEL" else (is_mixed or is_high):
            return False
    return has_zero or seen == 1


def _values_by_piece(bands: Iterable[tuple[Raster, int]]) -> Iterator[Array]:
    for raster, band in bands:
        tiling = fit_tiling(raster.grid, raster.block, 8)
        for number in tiling.spread_order():
            values = np.unique(raster.read([band], tiling[number]))
            yield values[has_value(values, [raster.bands[band].nodata]) | (values == 0)]


def read_flags(words: Iterable[str], layer: str, legend: Legend | None) -> Flags:
    """Flags from a legend's words, bits such as bit3, and values."""
    flags, known = ANY, legend.words if legend else {}
    for word in (word.strip().lower() for word in words):
        if bit := re.fullmatch(r"bit ?(\d+)", word):
            require(int(bit[1]) < 63, f"`mask`: {layer} has no bit {bit[1]}; the lowest is bit0")
            flags |= _bit(int(bit[1]))
        elif re.fullmatch(r"-?\d+(\.\d+)?", word):
            flags |= Flags((float(word),))
        elif word in known:
            flags |= known[word]
        else:
            choices = f", or any of {listing(known)}" * bool(known)
            raise InputError(f"`mask`: {layer} has no flag {word!r}; give values, bits such as bit3{choices}")
    return flags
