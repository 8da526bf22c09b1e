"""Which of fit's settings go with a scorecard."""

from numbers import Real
from typing import Any

from msgspec.structs import force_setattr

from limen.core.records import require


def check_card_settings(settings: Any) -> None:
    """Also makes `scaling` a tuple of plain numbers, as a model file needs it."""
    given = () if settings.scaling is None else settings.scaling
    scaling = tuple(given) if hasattr(given, "__len__") else (given,)
    if scaling:
        require(settings.basis == "scorecard", "`scaling` sets the points of a scorecard; choose that `basis` too")
        require(
            len(scaling) == 3
            and all(isinstance(value, Real) and abs(float(value)) <= 1e6 for value in scaling)
            and scaling[1] > 0
            and scaling[2] >= 1,
            f"`scaling` is {given!r}; give a score, the odds at that score, and the points (from 1 up) that double "
            "the odds, such as (600, 50, 20)",
        )
    force_setattr(settings, "scaling", tuple(map(float, scaling)))
    if settings.basis == "scorecard":
        require(settings.solver != "paper", "the solver 'paper' gives no whole points; leave out `solver`")
        require(
            settings.screen is None, "a scorecard chooses its own features; limit it with `max_terms`, not `screen`"
        )
