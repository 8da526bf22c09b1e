"""What each column of a matrix of rows means.

Every model reads one matrix of any real dtype and memory layout, with a column per feature. A number stands as it is,
a date as days since 1970-01-01, and a category as the position of its level, or `UNSEEN`. Missing values are NaN.
"""

from typing import Literal, TypeAlias

from limen.core.records import Record, require

UNSEEN = -1
MAX_FEATURES = 20_000
MAX_LEVELS = 10_000


class Feature(Record, frozen=True, eq=True, omit_defaults=True):
    """A column or band, under the user's name for it."""

    name: str
    kind: Literal["number", "category", "date"] = "number"
    levels: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        require(self.kind == "category" or not self.levels, f"{self.name!r} is a {self.kind} and can have no levels")
        require(len(self.levels) <= MAX_LEVELS, f"{self.name!r} has over {MAX_LEVELS:,} categories; leave it out")


Features: TypeAlias = tuple[Feature, ...]


def numbered_features(count: int) -> Features:
    """Name the columns of a bare array as scikit-learn does."""
    return tuple(Feature(f"x{position}") for position in range(count))
