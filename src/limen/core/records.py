"""Fitted models are records: frozen, plain data."""

from typing import Any, NamedTuple, TypeAlias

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


class Results(NamedTuple):
    """What a model makes of rows: the position of each one's class, the layers asked for, and any scores to tally."""

    decisions: Array
    layers: dict[str, Array]
    scores: Array | None = None


def rule_out(layers: dict[str, Array], where: Mask) -> None:
    """Make the probabilities say that these rows are of no class that is sought."""
    if "probabilities" in layers:
        layers["probabilities"][:, where] = 0
        layers["probabilities"][0, where] = 1
    if "probability" in layers:  # of the one class or, among several, of the decision
        layers["probability"][where] = "probabilities" in layers


def require(holds: bool | np.bool_, otherwise: str) -> None:
    """Raise `InputError` with the message unless the condition holds."""
    if not holds:
        raise InputError(otherwise)
