"""Numbers, lists and small tables as a person would write them."""

import math
import re
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

Summary: TypeAlias = Mapping[str, Any]

_WIDTH = 100
_MOST_CLASSES_IN_A_GRID = 20
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def number(value: float, digits: int = 3) -> str:
    """At least that many significant digits, with thousands separated and no exponent."""
    decimals = digits - 1 - math.floor(math.log10(abs(value))) if value else 0
    return f"{value:z,.{max(decimals, 0) if abs(value) > 1e-9 else 0}f}"


def percent(fraction: float) -> str:
    """Never 0% or 100% for what is merely close."""
    if 0 < fraction < 0.00001 or 0.999 < fraction < 1:
        return "under 0.001%" if fraction < 0.5 else "over 99.9%"
    return f"{number(100 * fraction, 3 if 0.99 < fraction < 1 else 2)}%"


def counted(count: float, noun: str) -> str:
    return f"{count:,.0f} {noun}{'' if round(count) == 1 else 's'}"


def listed(items: Iterable[object], most: int = 12) -> str:
    """Items joined with commas and "and", the middle of a long list left out."""
    texts = [str(item) for item in items]
    if len(texts) > most:
        return ", ".join([*texts[: most // 2], "...", *texts[-2:]])
    return " and ".join(filter(None, [", ".join(texts[:-1]), *texts[-1:]]))


def paragraph(*sentences: str) -> str:
    return textwrap.fill(" ".join(filter(None, sentences)), _WIDTH, break_long_words=False, break_on_hyphens=False)


def facts(rows: Iterable[tuple[str, str]]) -> str:
    """Names down the left and their values beside them. A no-break space holds words on one line."""
    rows = list(rows)
    margin = max(len(name) for name, _ in rows) + 4
    wrap = textwrap.TextWrapper(_WIDTH, subsequent_indent=" " * margin, break_long_words=False, break_on_hyphens=False)
    return "\n".join(wrap.fill(f"  {name}".ljust(margin) + value) for name, value in rows).replace("\xa0", " ")


def grid(rows: Sequence[Sequence[object]]) -> str:
    """A table with its first column to the left and the others to the right."""
    cells = [[str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join(
        "  ".join(["", first.ljust(widths[0]), *map(str.rjust, others, widths[1:])]).rstrip()
        for first, *others in cells
    )


def confusion_grid(heading: str, summary: Summary) -> str:
    classes = summary["classes"]
    if len(classes) > _MOST_CLASSES_IN_A_GRID:
        return paragraph(f"{heading}: --json gives the confusion matrix.")
    rows = [[name, *(f"{count:,}" for count in row)] for name, row in zip(classes, summary["confusion"], strict=True)]
    return f"{heading}:\n" + grid([["true \\ decided", *summary.get("decisions", classes)], *rows])


def page(*parts: str) -> str:
    """Parts with a blank line between them. Control characters from a user's file must not reach a terminal."""
    return _CONTROL.sub("\N{REPLACEMENT CHARACTER}", "\n\n".join(filter(None, parts)))
