"""The choices that a user makes for find."""

import math
from typing import Literal, get_args

from limen.core.records import Record, require

StatisticName = Literal["auto", "gaussian", "mixture", "rule"]
Criterion = Literal["overlap", "balanced", "total"]
Calibration = Literal["held-out", "chi2"]

_HIGHEST = 3.4028235e38  # scores have 32 bits


class FindSettings(Record, frozen=True, eq=True):
    """See `limen.SignificanceClassifier` for the meaning of each."""

    statistic: StatisticName = "auto"
    criterion: Criterion = "overlap"
    miss_cost: float = 1.0
    share: float | None = None
    acceptance: float | None = None
    calibration: Calibration = "held-out"
    false_discovery_rate: float | None = None
    seed: int = 0
    top: int | None = None
    threshold: float | None = None

    def __post_init__(self) -> None:
        for name, choices in (("statistic", StatisticName), ("criterion", Criterion), ("calibration", Calibration)):
            value = getattr(self, name)
            require(value in get_args(choices), f"{name} is {value!r}; choose from {', '.join(get_args(choices))}")
        require(0 < self.miss_cost < math.inf, f"miss_cost is {self.miss_cost}; give a positive number")
        require(
            self.miss_cost == 1 or self.criterion == "total",
            f"miss_cost has no effect on the {self.criterion} criterion; choose the criterion 'total' too",
        )
        for name in ("share", "false_discovery_rate"):
            value = getattr(self, name)
            require(value is None or 0 < value < 1, f"{name} is {value}; give a fraction between 0 and 1")
        require(
            self.acceptance is None or 0 <= self.acceptance <= 1,
            f"acceptance is {self.acceptance}; give a probability from 0 to 1",
        )
        require(
            self.acceptance is None or self.false_discovery_rate is None,
            "acceptance and false_discovery_rate each fix the threshold; give only one",
        )
        require(
            self.calibration != "chi2" or self.statistic == "gaussian",
            "the calibration 'chi2' holds only for the statistic 'gaussian'; choose that statistic too",
        )
        require(self.top is None or self.top > 0, f"`top` is {self.top}; give a whole number from 1 up")
        require(
            self.top is None or (self.acceptance, self.false_discovery_rate, self.criterion) == (None, None, "overlap"),
            "`top` fixes the threshold, so `criterion`, `acceptance` and `false_discovery_rate` would have no effect",
        )
        if self.threshold is not None:
            require(abs(self.threshold) <= _HIGHEST, f"`threshold` is {self.threshold}; give a score")
            require(
                (self.top, self.acceptance, self.false_discovery_rate, self.criterion) == (None, None, None, "overlap"),
                "with `threshold`, `criterion`, `top`, `acceptance` and `false_discovery_rate` would have no effect",
            )
        require(self.seed >= 0, f"the seed is {self.seed}; give a whole number from 0 up")
