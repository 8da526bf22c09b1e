"""Numbers as people type them. A missing one reads as NaN, and one that cannot be read as `UNREADABLE`."""

import math
import re
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

from limen.core.arrow import as_doubles, holds_any
from limen.core.records import Doubles
from limen.core.text import BOOLEANS, fold
from limen.data.tables.options import DECIMALS

UNREADABLE = math.inf
MISSING = frozenset(
    {"", "na", "n/a", "n.a.", "nan", "nat", "<na>", "null", "(null)", "\\n", "none", "nil", "missing", "?", "."}
    | {"-", "--", "\N{EN DASH}", "\N{EM DASH}", "#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}
)


def _grammar(decimal: str, thousands: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?:[{thousands}]\d{{2,3}})*[{thousands}]\d{{3}}"  # pairs are India's lakhs and crores
    return re.compile(
        rf"(?P<before>[-+(]?)[$€£¥₹]? ?(?P<inside>-?)(?=[{decimal}]?\d)(?P<whole>\d*|{grouped})"
        rf"(?:[{decimal}](?P<fraction>\d*))?(?:e(?P<power>[-+]?\d{{1,4}}))? ?(?P<unit>[%$€£¥₹]?)(?P<after>[-)]?)",
        re.ASCII,
    )


_SPACERS = " '\N{RIGHT SINGLE QUOTATION MARK}"
_GRAMMARS = {"point": _grammar(".", "," + _SPACERS), "comma": _grammar(",", "." + _SPACERS)}
_SIGNS = {"": "", "+": "", "-": "-", "()": "-"}


def read_number(text: str, decimal: str) -> float:
    """One cell, given whether its decimal mark is the "point" or the "comma"."""
    if not text.isascii() and not all(map(str.isdecimal, filter(str.isdigit, text))):
        return UNREADABLE  # folding would turn a power or a footnote mark into one more digit
    text = fold(text).replace("\N{MINUS SIGN}", "-")
    if text in MISSING:
        return math.nan
    parts = _GRAMMARS[decimal].fullmatch(text)
    sign = _SIGNS.get(parts["before"] + parts["inside"] + parts["after"]) if parts else None
    if parts is None or sign is None:
        return BOOLEANS.get(text, UNREADABLE)
    whole = "".join(filter(str.isdigit, parts["whole"]))
    power = int(parts["power"] or 0) - (2 if parts["unit"] == "%" else 0)
    return float(f"{sign}0{whole}.{parts['fraction'] or 0}e{power}")


def looks_like_number(text: str) -> bool:
    return any(math.isfinite(read_number(text, decimal)) for decimal in DECIMALS)


def is_infinity(text: str) -> bool:
    return fold(text).lstrip("+-") in ("inf", "infinity", "\N{INFINITY}")


def cast_numbers(texts: pa.Array, decimal: str) -> Doubles | None:
    """A whole column at Arrow's speed, or None if it holds more than bare numbers and missing values."""
    if decimal == "comma":
        if holds_any(texts, "."):
            return None
        texts = pc.replace_substring(texts, ",", ".")
    with suppress(pa.ArrowInvalid):
        return as_doubles(texts.cast(pa.float64()))
    texts = pc.ascii_lower(pc.ascii_trim_whitespace(texts))
    missing = pc.is_in(texts, pa.array(sorted(MISSING)))
    with suppress(pa.ArrowInvalid):
        return as_doubles(pc.if_else(missing, None, texts).cast(pa.float64()))
    return None
