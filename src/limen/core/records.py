"""Fitted models are records: frozen, plain data."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol, TypeAlias

import msgspec
import numpy as np
from numpy.typing import NDArray

from limen.errors import InputError

Doubles: TypeAlias = NDArray[np.float64]
Floats: TypeAlias = NDArray[np.float32]
Integers: TypeAlias = NDArray[np.int32]
Bytes: TypeAlias = NDArray[np.uint8]
Mask: TypeAlias = NDArray[np.bool_]
Array: TypeAlias = NDArray[Any]
Label: TypeAlias = str | int | float | bool

UNDECIDED = 255  # in place of a class's position


class Record(msgspec.Struct, frozen=True, eq=False, forbid_unknown_fields=True):
    """Base of everything that a model file holds.

    Compiled kernels do not check bounds, so each record proves in `__post_init__` that its shapes and indices agree.
    """


class Scorer(Protocol):
    def score(self, rows: Array, /) -> Array:
        """A score for each row, or a row of those for each of several classes."""


class Results(NamedTuple):
    """What a model makes of rows: the position of each one's class, the layers asked for, and any scores to tally."""

    decisions: Array
    layers: dict[str, Array]
    scores: Array | None = None


def map_codes(classes: Sequence[Label], least: int = 0) -> Sequence[int]:
    """Classes that are whole numbers from `least` up keep them as their codes in a map; others count from 1."""
    own = [label for label in classes if type(label) is int and least <= label < UNDECIDED]
    return own if len(own) == len(classes) else range(1, len(classes) + 1)


def settle(layers: dict[str, Array], where: Any, decisions: Array | int = 0) -> None:
    """Make the probabilities say that these rows are certainly of these decisions."""
    if "probabilities" in layers:
        layers["probabilities"][:, where] = np.arange(len(layers["probabilities"]))[:, None] == decisions
    if "probability" in layers:  # of the one class or, among several, of the decision
        layers["probability"][where] = 1 if "probabilities" in layers else decisions


def require(holds: bool | np.bool_, otherwise: str) -> None:
    """Raise `InputError` with the message unless the condition holds."""
    if not holds:
        raise InputError(otherwise)
