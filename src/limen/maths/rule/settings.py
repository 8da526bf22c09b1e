"""The choices that a user makes for fit."""

import math
from numbers import Real
from typing import Literal, get_args

from msgspec.structs import force_setattr

from limen.core.records import Record, require
from limen.maths.rule.scorecard.settings import check_card_settings

Basis = Literal["auto", "additive", "linear", "squares", "quadratic", "scorecard"]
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
    monotonic_cst: dict[str, int] | None = None
    min_recall: dict[str, float] | None = None
    scaling: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        for name, choices in (("basis", Basis), ("solver", Solver), ("weighting", Weighting)):
            value = getattr(self, name)
            require(value in get_args(choices), f"{name} is {value!r}; choose from {', '.join(get_args(choices))}")
        require(
            1 <= self.most_grown <= MAX_GROWN_TERMS,
            f"max_terms is {self.max_terms}; give a whole number from 1 to {MAX_GROWN_TERMS}",
        )
        if self.terms is not None:
            require(self.is_grown, f"terms picks the size of a grown formula; the basis {self.basis!r} is fixed")
            require(
                0 <= self.terms <= self.most_grown,
                f"terms is {self.terms}; give a number from 0 to {self.most_grown}, or raise max_terms",
            )
        require(self.screen is None or self.screen >= 1, f"screen is {self.screen}; give how many features to keep")
        require(
            self.solver == "paper" or (self.weighting, self.schedule) == ("absolute", PAPER_SCHEDULE),
            "weighting and schedule steer only the published iteration; choose the solver 'paper' too",
        )
        require(all(0 < step < math.inf for step in self.schedule), "schedule must hold positive numbers, one a step")
        require(self.seed >= 0, f"the seed is {self.seed}; give a whole number from 0 up")
        check_card_settings(self)
        for name, value in self._by_name("monotonic_cst", "{'income': -1}").items():
            require(value in (-1, 0, 1), f"`monotonic_cst` is {value!r} for {name!r}; give 1 (rising), -1 or 0 (free)")
        for name, value in self._by_name("min_recall", "{'ill': 0.95}").items():
            require(
                0 < value < 1, f"`min_recall` is {value!r} for {name!r}; give a share between 0 and 1, such as 0.95"
            )
        require(
            self.solver != "paper" or not (self.monotonic_cst or self.min_recall),
            "the solver 'paper' keeps neither `monotonic_cst` nor `min_recall`; choose 'auto'",
        )
        require(
            self.basis not in ("squares", "quadratic") or not self.monotonic_cst,
            f"the basis {self.basis!r} has squares, which `monotonic_cst` rules out; choose auto, additive or linear",
        )

    def _by_name(self, option: str, example: str) -> dict[str, float]:
        """Make the option's keys text and its values plain numbers, as a model file needs them."""
        if (given := getattr(self, option)) is None:
            return {}
        require(
            hasattr(given, "items") and all(isinstance(value, Real) for _, value in given.items()),
            f"`{option}` is {given!r}; give names with numbers, such as {example}",
        )
        plain = {str(key): int(value) if value in (-1, 0, 1) else float(value) for key, value in given.items()}
        force_setattr(self, option, plain)
        return plain

    @property
    def is_grown(self) -> bool:
        return self.basis in ("auto", "additive", "scorecard")

    @property
    def most_grown(self) -> int:
        return USUAL_MAX_TERMS if self.max_terms is None else self.max_terms
