"""Keep a spreadsheet from running the cells of delimited text as formulas, by an apostrophe in front."""

import re

# Text that looks escaped already gets a further apostrophe, so that taking one off always restores it.
_FORMULA = re.compile(r"'*(?:[\t\r]|\s*[-=+@])")
_NUMBER = re.compile(r" *[-+][$€£]?[.,]?\d[\d.,'\s]*(?:[eE][-+]?\d+)? ?[%$€£]? *")


def escape(text: str) -> str:
    return "'" + text if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def unescape(text: str) -> str:
    return text.removeprefix("'") if _FORMULA.match(text) else text
