"""What a model remembers of the columns that it learned from, and how far new rows lie from that, column by column.

A batch may be small, or all of one class, and is then still ordinary. So gross change is judged against the learned
range and against every class, and a change of distribution within those is only measured.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from limen.core.features import UNSEEN, Features
from limen.core.phrases import number
from limen.core.records import Array, Doubles, Integers, Record, require
from limen.errors import listing
from limen.maths.applicability import Applicability

_EDGES = np.linspace(0, 1, 11)
_LEARNED_ROWS, _COMPARED_ROWS = 2_000, 1_000  # of the training rows, and of each block
_REACH = 0.75  # of the way from the mean to an extreme: how far beyond it the next few rows may well lie
_FEWEST = 10  # rows that show a batch's typical size
_OTHER_UNITS, _NEAR_UNITS = np.log(5), np.log(1.4)  # factors: for a column within the learned range, and outside it
_CODE = re.compile(r"-?9{2,}[78]?(\.9+)?|-[19]|-?3276[78]|65535|-?214748364[78]|-?[\d.]+e\+[3-9]\d+")


class Profile(Record, frozen=True):
    """A row for each of `columns`.

    `edges` are the least value, the deciles and the greatest. `shares` are those of the rows below the least, up to
    each further edge, above the greatest, and missing. `fences` enclose what new rows may plausibly hold: the lowest
    and highest value, and the least size. `sizes` are the lowest and highest of the classes' means of `log |x|`, and
    its deviation. A model of a scene also has `applicability`.
    """

    columns: Integers
    edges: Doubles
    shares: Doubles
    fences: Doubles
    sizes: Doubles
    applicability: Applicability | None = None

    def __post_init__(self) -> None:
        count = self.columns.size
        shapes = [array.shape for array in (self.columns, self.edges, self.shares, self.fences, self.sizes)]
        wanted = [(count,), (count, len(_EDGES)), (count, len(_EDGES) + 2), (count, 3), (count, 3)]
        require(shapes == wanted and (self.columns >= 0).all(), "the profile's arrays have the wrong shape")


def check_profile(profile: Profile | None, features: Features) -> None:
    if profile is not None:
        require((profile.columns < len(features)).all(), "the profile is of a feature that does not exist")
        area = profile.applicability
        require(area is None or len(area.means) == len(features), "the profile is of another number of bands")


def learn_profile(rows: Array, columns: Array | None, labels: Array) -> Profile:
    """Of these columns, or of all. Labels are positions."""
    columns = np.arange(rows.shape[1]) if columns is None else columns
    low, high = (np.nan_to_num(end.reduce(rows)[columns].astype(np.float64)) for end in (np.fmin, np.fmax))
    order = np.random.default_rng(0).permutation(len(rows))
    some = _values(rows, order[:_LEARNED_ROWS], columns)
    ordered, known = np.sort(some), np.isfinite(some).sum(axis=1, keepdims=True)
    edges = np.nan_to_num(np.take_along_axis(ordered, (_EDGES * (known - 1).clip(0)).astype(int), axis=1))
    edges[:, 0], edges[:, -1] = low, high
    mean = np.nansum(some, axis=1) / known[:, 0].clip(1)
    logs = _logs(some)
    size, deviation = _moments(_log_sums(logs))
    # Below a column of positive amounts lies little room on its own scale, and as much as above on that of ratios.
    least = np.fmin(np.fmin.reduce(logs, axis=1), np.log(np.where(low > 0, low, np.inf)))
    smallest = np.where(np.isfinite(least), np.exp(least - np.maximum(_REACH * (size - least), np.log(2))), 0)
    lowest = np.maximum(low - _REACH * (mean - low), np.where(low > 0, smallest, -np.inf))
    fences = np.c_[lowest, high + _REACH * (high - mean), smallest]
    of_classes = (order[labels[order] == label][: _LEARNED_ROWS // 10] for label in np.unique(labels))
    sums = [_log_sums(_logs(_values(rows, members, columns))) for members in of_classes]
    means = np.array([np.where(each[0] > 0, _moments(each)[0], size) for each in sums])
    sizes = np.c_[means.min(axis=0), means.max(axis=0), deviation]
    return Profile(columns.astype(np.int32), edges, _histograms(some, edges) / some.shape[1], fences, sizes)


class Seen(NamedTuple):
    """What rows showed in each column. `sums` add up over blocks; `extremes` and `codes` are kept from the first."""

    sums: Doubles  # the counts that match `Profile.shares`, the count beyond the fences, and the sums of `_log_sums`
    extremes: Doubles
    codes: Doubles  # a usual code for no value that lies beyond the fences, or NaN

    def joined(self, other: "Seen") -> "Seen":
        extremes = np.array(
            [np.fmin(self.extremes[0], other.extremes[0]), np.fmax(self.extremes[1], other.extremes[1])]
        )
        return Seen(self.sums + other.sums, extremes, np.where(np.isnan(self.codes), other.codes, self.codes))


def look_at(profile: Profile, rows: Array) -> Seen:
    """The extremes of all rows, and the distribution of a few that stand for them."""
    picked = np.random.default_rng(0).choice(len(rows), min(len(rows), _COMPARED_ROWS), replace=False)
    some, (lowest, highest, smallest) = _values(rows, picked, profile.columns), profile.fences.T[:, :, None]
    far = (some < lowest) | (some > highest) | ((some != 0) & (np.abs(some) < smallest))
    sums = np.c_[_histograms(some, profile.edges), far.sum(axis=1), _log_sums(_logs(some)).T]
    extremes = np.array([[end.reduce(rows[:, at]) for at in profile.columns] for end in (np.fmin, np.fmax)], float)
    codes = np.full(len(profile.columns), np.nan)
    never_negative = profile.edges[:, 0] >= 0
    lowest = np.where(never_negative, lowest[:, 0].clip(0), lowest[:, 0])
    for at in np.flatnonzero((extremes[0] < lowest) | (extremes[1] > highest[:, 0])):
        column = rows[:, profile.columns[at]]
        odd = np.unique(column[(column < lowest[at]) | (column > highest[at])]).tolist()
        found = (value for value in odd[:50] + odd[-50:] if _CODE.fullmatch(repr(value).removesuffix(".0")))
        codes[at] = next((value for value in found if never_negative[at] or value not in (-1, -9)), np.nan)
    return Seen(sums * len(rows) / len(picked), extremes, codes)


def is_mostly_new(seen: Seen, at: int) -> bool:
    """Of a column of categories."""
    known = seen.sums[at, :-5].sum()
    return bool(seen.extremes[0, at] == UNSEEN and seen.sums[at, 0] > 0.8 * known and known >= _FEWEST)


def gross_changes(profile: Profile, seen: Seen, features: Features) -> Iterator[str]:
    """For each column that the model knows nothing of, what is wrong with it and the remedy."""
    counts, far, (sizes, deviations) = seen.sums[:, :-4], seen.sums[:, -4], _moments(seen.sums[:, -3:].T)
    for at, column in enumerate(profile.columns):
        name, kind, rows = repr(features[column].name), features[column].kind, counts[at].sum()
        known, was_missing = rows - counts[at, -1], profile.shares[at, -1]
        (low, high), (least, most, deviation) = seen.extremes[:, at], profile.sizes[at]
        # Where half of the values were missing anyway, a batch of one kind may well have none.
        if known <= rows / 50 and rows >= 3 and was_missing < 0.5 and was_missing**rows < 1e-4:
            yield f"{name} is empty, though {1 - was_missing:.0%} of the training rows had a value; fill it in"
        elif kind == "category" and is_mostly_new(seen, at):
            yield f"{name} holds new categories; spell them as learned: {listing(features[column].levels)}"
        elif kind == "number" and not np.isnan(code := seen.codes[at]):
            yield f"{name} holds {code:.10g}, far from all that was learned; if it is no value, declare it missing"
        elif kind == "number" and known:
            factor = sizes[at] - np.clip(sizes[at], least, most) if seen.sums[at, -3] >= _FEWEST else 0
            # Other units keep the spread of ratios; a batch that was picked for its high values narrows it.
            is_scaled = abs(factor) > _OTHER_UNITS and deviation / 2 <= deviations[at] + 1e-6 <= 2 * deviation + 2e-6
            is_outside = abs(factor) > _NEAR_UNITS and counts[at, 0] + counts[at, -2] > known / 2
            if is_scaled or is_outside or far[at] >= min(max(3, known / 20), rows):
                learned = " to ".join(f"{value:.5g}" for value in profile.edges[at, [0, -1]])
                typical = f", and is typically {number(np.exp(sizes[at] - (least + most) / 2), 2)} times as large"
                yield (
                    f"{name} runs from {low:.5g} to {high:.5g} where the model learned {learned}"
                    f"{typical * bool(is_scaled or is_outside)}; convert it to the same units"
                )


def stability(profile: Profile, seen: Seen) -> Doubles:
    """The population stability index of each column over its learned deciles, less what chance would give."""
    counts = seen.sums[:, :-4]
    rows = counts.sum(axis=1, keepdims=True).clip(max=_COMPARED_ROWS)
    new, old = ((part * rows + 0.5) / rows for part in (counts / counts.sum(axis=1, keepdims=True), profile.shares))
    chance = (np.count_nonzero(profile.shares, axis=1) - 1) * (1 / rows[:, 0] + 1 / _LEARNED_ROWS)
    return (((new - old) * np.log(new / old)).sum(axis=1) - chance).clip(0)


def _values(rows: Array, chosen: Array, columns: Array) -> Doubles:
    """A row for each column."""
    return np.ascontiguousarray(rows[chosen][:, columns].T, np.float64)


def _histograms(values: Doubles, edges: Doubles) -> Array:
    up_to = [(values < edges[:, :1]).sum(axis=1), *((values <= edge[:, None]).sum(axis=1) for edge in edges.T[1:])]
    return np.diff([0 * up_to[0], *up_to, (values == values).sum(axis=1), 0 * up_to[0] + values.shape[1]], axis=0).T


def _logs(values: Doubles) -> Doubles:
    return np.log(np.where(values == 0, np.nan, np.abs(values)))


def _log_sums(logs: Doubles) -> Doubles:
    return np.array([(logs == logs).sum(axis=1), np.nansum(logs, axis=1), np.nansum(logs**2, axis=1)])


def _moments(sums: Doubles) -> tuple[Doubles, Doubles]:
    mean, square = sums[1:] / sums[0].clip(1e-9)
    return mean, np.sqrt((square - mean**2).clip(0))
