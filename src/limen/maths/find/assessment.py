"""What find says of its own result, and when it says nothing."""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from limen.core.records import Array, Record

Interval: TypeAlias = tuple[float, float]

_FIRM = 0.15  # how much less than its estimate a rate may credibly be; beyond that only its range is given

UNLIKE = (
    "These data score unlike those that the model learned from, so its estimates do not carry over and the result may "
    "be poor. Run find on them, or measure the result with `limen sample` and `limen check`."
)


class Assessment(Record, frozen=True):
    """Figures for the unlabelled rows. One that the examples cannot support is None, and `caveats` says why.

    The share's interval is a 90% one, and may be open at 0 or 1. Where a rate is withheld, its range gives the extremes
    that remain credible, unless those are 0 and 1.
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


class Confusion(NamedTuple):
    """The sizes of the four outcomes, in any one unit. Every figure is read off such a table, so none contradict."""

    hits: float
    misses: float
    false_alarms: float
    rejections: float

    @classmethod
    def of(cls, found: float, share: float, miss_rate: float) -> "Confusion":
        """The fractions nearest to a miss rate that the found fraction and the share allow (equation 3.b)."""
        hits = min(max(share * (1 - miss_rate), found + share - 1, 0), found, share)
        return cls(hits, share - hits, found - hits, max(1 - found - share + hits, 0.0))

    def resized(self, found: float, other: float) -> "Confusion":
        """With other totals for the two decisions, each holding as much of the class per unit as before."""
        among_found, among_other = self.precision, _part(self.misses, self.rejections)
        hits = found * (self.share if among_found is None else among_found)
        misses = other * (self.share if among_other is None else among_other)
        return Confusion(hits, misses, found - hits, other - misses)

    @property
    def share(self) -> float:
        return (self.hits + self.misses) / sum(self)

    @property
    def miss_rate(self) -> float | None:
        return _part(self.misses, self.hits)

    @property
    def false_alarm_rate(self) -> float | None:
        return _part(self.false_alarms, self.rejections)

    @property
    def precision(self) -> float | None:
        return _part(self.hits, self.false_alarms)


class Output(NamedTuple):
    """What was written: the fraction of rows found, and the found and other hectares where rows have an area.

    `gain` is the part of the class that it holds beyond what the threshold accepts.
    """

    found: float
    hectares: tuple[float, float] | None = None
    gain: float = 0.0


class Rates(Record, frozen=True):
    """The fractions of members and of sampled rows that reach a cut."""

    cut: float
    members: float
    rows: float


class Evidence(Record, frozen=True):
    """What the sample showed, at the threshold, at the members' median (`core`) and at the total criterion's threshold.

    `miss_range` is set where the examples give no miss rate. If they are `bounded` they give no estimate of the share
    either, only its interval. `doubt` is the reason why no figure can be given.
    """

    share: float
    interval: Interval
    chosen: Rates
    core: Rates
    total: Rates
    miss_range: Interval | None
    doubt: str | None
    caveats: tuple[str, ...]
    bounded: bool = False

    def fits(self, accepted: float, in_core: float) -> bool:
        """Whether data that were not sampled score so much like the sample that its figures carry over.

        More or less of the class would change those fractions, but so would cloud, another season or another sensor.
        """
        return np.allclose([accepted, in_core], [self.chosen.rows, self.core.rows], rtol=0.25, atol=0.001)

    def assess(self, output: Output, in_core: float, by_total: float) -> Assessment:
        """The figures for an output, of whose rows these fractions reach the other two cuts."""
        if self.doubt:
            return Assessment(caveats=(self.doubt, *self.caveats))
        # Few but members reach the core, so what all rows show there beyond the sample is more or less of the class.
        is_given = self.interval[0] == self.interval[1]
        shift = 0.0 if is_given else (in_core - self.core.rows) / max(self.core.members, 0.1)
        shares = [value if value in (0, 1) else _fraction(value + shift) for value in (self.share, *self.interval)]

        def table(share: float, miss_rate: float) -> Confusion:
            described = Confusion.of(output.found, share, miss_rate - output.gain)
            described = described if output.hectares is None else described.resized(*output.hectares)
            found = (described.hits + described.false_alarms) / sum(described)
            return Confusion.of(found, share, described.miss_rate or 0) if is_given else described

        if not is_given:  # the examples show the miss rate directly, and no more can be hit than was found
            shares[0] = min(shares[0], output.found / max(self.chosen.members + output.gain, 1e-9) or shares[0])
        middle, *ends = (table(share, 1 - self.chosen.members) for share in shares)
        if self.miss_range:  # a gain is a guess, and only widens the range
            extremes_of_miss = self.miss_range[0] + min(output.gain, 0), self.miss_range[1] + max(output.gain, 0)
            ends = [table(share, miss_rate) for share in shares[1:] for miss_rate in extremes_of_miss]
        figures: dict = {"share": self.share, "share_interval": self.interval}
        if not is_given:
            credible = [each.share for each in (ends if self.bounded else (middle, *ends))]
            # However small the least share is, it is the size of a rare class.
            interval = (min(credible), max(credible)) if min(credible) > 0 else _informative(credible)
            figures = {"share": None if self.bounded else middle.share, "share_interval": interval}
        if self.miss_range:
            # The least share leaves the most room for any miss rate.
            rates = [table(max(shares[1], 1e-9), miss_rate).miss_rate for miss_rate in extremes_of_miss]
            figures["miss_rate_range"] = _informative(rates)
        else:  # random examples show it whatever the share
            figures["miss_rate"] = middle.miss_rate
        for name in ("false_alarm_rate", "precision"):
            estimate, extremes = getattr(middle, name), _informative([getattr(each, name) for each in ends])
            if not self.bounded and (estimate is None or (extremes and estimate - extremes[0] <= _FIRM)):
                figures[name] = estimate
            elif shares[2] < 1:
                figures[f"{name}_range"] = extremes
        by_total_if_known = None if figures["share"] is None else by_total
        return Assessment(**figures, accepted_by_total=by_total_if_known, caveats=self.caveats)


def credible_miss_rates(members: Array, count: int, threshold: float) -> Interval:
    """From the held-out scores of `count` independent examples."""
    miss = float(np.mean(members < threshold))
    # None of n examples missed still leaves a miss rate of up to about 3.5 / n credible.
    margin = 1 - 0.03 ** (1 / count)
    return max(miss - margin, 0.0), miss + margin * (1 - miss)


def _informative(values: Sequence[float | None]) -> Interval | None:
    known = [value for value in values if value is not None]
    return (min(known), max(known)) if known and max(known) - min(known) < 0.99 else None


def _part(one: float, other: float) -> float | None:
    return _fraction(one / (one + other)) if one + other > 0 else None


def _fraction(value: float) -> float:
    """Rounding errors must not turn none or all into nearly so."""
    return 0.0 if value < 1e-12 else 1.0 if value > 1 - 1e-12 else float(value)
