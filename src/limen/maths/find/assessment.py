"""What find says of its own result, and when it says nothing."""

from typing import TypeAlias

import numpy as np

from limen.maths.records import Record

Interval: TypeAlias = tuple[float, float]

_UNLIKE = (
    "These data score unlike those that the model learned from, so its estimates do not carry over and the result may "
    "be poor. Run find on them, or measure the result with `limen sample` and `limen check`."
)


class Assessment(Record, frozen=True):
    """Figures for the unlabelled rows. One that the examples cannot support is None, and `caveats` says why.

    The share's interval is a 90% one. Where a rate is withheld, its range gives the extremes that remain credible.
    """

    share: float | None = None
    share_interval: Interval | None = None
    miss_rate: float | None = None
    false_alarm_rate: float | None = None
    precision: float | None = None
    miss_rate_range: Interval | None = None
    false_alarm_rate_range: Interval | None = None
    precision_range: Interval | None = None
    accepted_by_total: float | None = None
    caveats: tuple[str, ...] = ()


class Rates(Record, frozen=True):
    """The fractions of members and of sampled rows that reach a cut."""

    cut: float
    members: float
    rows: float


class Evidence(Record, frozen=True):
    """What the sample showed, at the threshold, at the members' median (`core`) and at the total criterion's threshold.

    `miss_range` is set for examples that were not drawn at random. `doubt` is the reason why no figure can be given.
    """

    share: float
    interval: Interval
    chosen: Rates
    core: Rates
    total: Rates
    miss_range: Interval | None
    doubt: str | None
    caveats: tuple[str, ...]

    def assess_other(self, accepted: float, in_core: float, by_total: float) -> Assessment:
        """The same for data that were not sampled, if they score much like the sample.

        More or less of the class would change those fractions, but so would cloud, another season or another sensor.
        """
        if not np.allclose([accepted, in_core], [self.chosen.rows, self.core.rows], rtol=0.25, atol=0.001):
            return Assessment(caveats=(_UNLIKE,))
        return self.assess(accepted, in_core, by_total)

    def assess(self, accepted: float, in_core: float, by_total: float) -> Assessment:
        """The figures for rows of which these fractions reach the three cuts."""
        if self.doubt:
            return Assessment(caveats=(self.doubt, *self.caveats))
        # Few but members reach the core, so what all rows show there beyond the sample is more or less of the class.
        shift = (
            0.0 if self.interval[0] == self.interval[1] else (in_core - self.core.rows) / max(self.core.members, 0.1)
        )
        share, low, high = (_fraction(value + shift) for value in (self.share, *self.interval))
        common = {"share": share, "share_interval": (low, high), "accepted_by_total": by_total, "caveats": self.caveats}
        if self.miss_range is None:
            miss_rate = 1 - self.chosen.members
            false_alarm_rate, precision = _errors(accepted, share, miss_rate)
            return Assessment(miss_rate=miss_rate, false_alarm_rate=false_alarm_rate, precision=precision, **common)  # type: ignore[arg-type]
        least, most = _errors(accepted, high, self.miss_range[0]), _errors(accepted, low, self.miss_range[1])
        return Assessment(
            miss_rate_range=self.miss_range,
            false_alarm_rate_range=(least[0], most[0]),
            precision_range=None if most[1] is None or least[1] is None else (most[1], least[1]),
            **common,  # type: ignore[arg-type]
        )


def _errors(accepted: float, share: float, miss_rate: float) -> tuple[float, float | None]:
    """The false-alarm rate (equation 3.b) and the precision, which is undefined when nothing is accepted."""
    rightly = min(share * (1 - miss_rate), accepted)
    return _fraction((accepted - rightly) / max(1 - share, 1e-9)), (rightly / accepted if accepted else None)


def _fraction(value: float) -> float:
    return float(np.clip(value, 0, 1))
