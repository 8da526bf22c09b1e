"""The choices that a user makes for fit."""

import math
from typing import Literal, get_args

from limen.core.records import Record, require

Basis = Literal["auto", "linear", "squares", "quadratic"]
Solver = Literal["auto", "paper"]
Weighting = Literal["absolute", "squared"]

MAX_GROWN_TERMS = 200
USUAL_MAX_TERMS = 30
PAPER_SCHEDULE: tuple[float, ...] = ()  # no values given: W rises as in the paper, for as long as that helps


class RuleSettings(Record, frozen=True, eq=True):
    """See `limen.BoundaryClassifier` for the meaning of each."""

    basis: Basis = "auto"
    max_terms: int | None = None
    terms: int | None = None
    screen: int | None = None
    solver: Solver = "auto"
    weighting: Weighting = "absolute"
    schedule: tuple[float, ...] = PAPER_SCHEDULE
    seed: int = 0

    def __post_init__(self) -> None:
        for name, choices in (("basis", Basis), ("solver", Solver), ("weighting", Weighting)):
            value = getattr(self, name)
            require(value in get_args(choices), f"{name} is {value!r}; choose from {', '.join(get_args(choices))}")
        require(
            1 <= self.most_grown <= MAX_GROWN_TERMS,
            f"max_terms is {self.max_terms}; give a whole number from 1 to {MAX_GROWN_TERMS}",
        )
        if self.terms is not None:
            require(self.basis == "auto", f"terms picks the size of a grown formula; the basis {self.basis!r} is fixed")
            require(
                0 <= self.terms <= self.most_grown,
                f"terms is {self.terms}; give a number from 0 to max_terms, which is {self.most_grown}",
            )
        require(self.screen is None or self.screen >= 1, f"screen is {self.screen}; give how many features to keep")
        require(
            self.solver == "paper" or (self.weighting, self.schedule) == ("absolute", PAPER_SCHEDULE),
            "weighting and schedule steer only the published iteration; choose the solver 'paper' too",
        )
        require(all(0 < step < math.inf for step in self.schedule), "schedule must hold positive numbers, one a step")
        require(self.seed >= 0, f"the seed is {self.seed}; give a whole number from 0 up")

    @property
    def most_grown(self) -> int:
        return USUAL_MAX_TERMS if self.max_terms is None else self.max_terms
