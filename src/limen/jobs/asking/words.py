"""What people type for an answer, and what limen writes for one."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from limen.core.text import label_key
from limen.data.questions.population import as_text
from limen.errors import InputError, listing

Names: TypeAlias = Mapping[str, Any]
"""The classes that have been met, by their keys."""

# An answer is a class's key or one of these. A class without a name has the key `YES`.
YES, NONE, UNSURE = "yes", "\0none", "\0unsure"
NONE_OF_THESE, CANNOT_TELL = "none of these", "cannot tell"
OF_NO_CLASS = {NONE_OF_THESE: NONE, CANNOT_TELL: UNSURE}
_IT_IS = ("it is", "it is not")
_YES = {"yes", "y", "1", "true", "t", _IT_IS[0]}
_NO = {"no", "n", "0", "false", "f", _IT_IS[1]}
_NONE = {NONE_OF_THESE, "none", "other"}
_UNSURE = {UNSURE, CANNOT_TELL, "can't tell", "can\u2019t tell", "cant tell", "unsure", "unknown", "?"}


def key_of(name: Any) -> str:
    return YES if name is None else label_key(name)


def as_label(text: str) -> str | int:
    return int(text) if text.isdecimal() and text.isascii() else text


def understand(typed: Any, asked: Sequence[str], names: Names, where: str) -> str:
    """The answer to a question about the classes with these keys."""
    word, is_bool = UNSURE if typed is None else label_key(as_text(typed)), isinstance(typed, bool | np.bool_)
    fault = "is no answer"
    if len(asked) == 1 and not is_bool and _is_ambiguous(word, asked[0], names):
        fault = f"could name that class, or mean {'yes' if word in _YES else 'no'}"
    elif len(asked) == 1 and word in _YES | _NO:
        return asked[0] if word in _YES else NONE
    elif names.get(word) is not None and not is_bool:
        return word
    elif word in _UNSURE:
        return UNSURE
    elif word in _NONE | _NO - {"0"}:
        return NONE
    raise InputError(f"{where}: {as_text(typed)!r} {fault}; give one of {listing(choices(asked, names))}")


def _is_ambiguous(word: str, asked: str, names: Names) -> bool:
    """As is 0 where the class 0 is sought, or 1 where it is another class."""
    return names.get(word) is not None and word in (_NO if word == asked else _YES)


def choices(asked: Sequence[str], names: Names) -> list[str]:
    if len(asked) > 1:
        return [*(spelt(key, (), names) for key in asked), NONE_OF_THESE, CANNOT_TELL]
    is_plain = not any(_is_ambiguous(word, asked[0], names) for word in ("yes", "no"))
    return [*(("yes", "no") if is_plain else _IT_IS), CANNOT_TELL]


def spelt(answer: str | None, asked: Sequence[str], names: Names) -> str:
    """For a question about these classes or, with none, for an example."""
    if answer is None or answer == UNSURE:
        return CANNOT_TELL * bool(answer)
    if len(asked) == 1 and answer in (NONE, *asked):
        return choices(asked, names)[answer == NONE]
    return NONE_OF_THESE if answer == NONE else YES if names[answer] is None else str(names[answer])
