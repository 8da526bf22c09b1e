"""Fill the dates that cloud took from a pixel, so that its features do not show where the cloud lay.

A line between a pixel's clear dates misses what happened in between: the harvest, the haze, the greening. Pixels that
were clear then saw it. So the scene's typical courses through the dates are learned from a sample. A gap is predicted
from the course that is nearest on the pixel's clear dates, and from its departure from that, interpolated in time.

A prediction is smoother than an image, and a learner whose examples all lay under one cloud would find that. So each
filled value also gets the grain that the prediction lacks, as measured between neighbours that had the date.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from limen.core.kernels import kernel
from limen.core.records import Array, Mask
from limen.core.sample import random_keys

SPLITS = 5  # which give up to 32 courses; more fill no better
_PIXELS_PER_COURSE = 20
_PRIOR = 1.0  # pixels' worth of belief that a course runs parallel to its parent between two dates
_GRAINS = 251
_RUN = 256  # pixels


@dataclass(frozen=True)
class Gaps:
    """`courses` is (courses, dates, bands), and `weights` makes the bands' squared departures comparable.

    For each date and band, `gains` has a constant and the factors of the course and of the departure. `grains` is
    (dates, draws, bands), and each course takes them at its own `coarseness`.
    """

    days: Array
    courses: Array
    weights: Array
    gains: Array | None = None
    grains: Array | None = None
    coarseness: Array | None = None

    def fill(self, values: Array, clear: Mask, ids: Array | None = None) -> Array:
        """In place, for `values` of (dates, bands, pixels), whose `ids` choose their grain. Gives their courses."""
        (dates, bands, size), count = values.shape, len(self.courses)
        gains = np.tile([0.0, 1, 1], (dates, bands, 1)) if self.gains is None else self.gains
        grains = np.zeros((dates, 1, bands)) if self.grains is None else self.grains
        coarseness = np.zeros(count) if self.coarseness is None or ids is None else self.coarseness
        draws = np.zeros(size, np.int64) if ids is None else (random_keys(ids, 0, 3) >> np.uint64(40)).view(np.int64)
        numbers = (each.astype(values.dtype) for each in (self.courses, self.weights, gains, grains, coarseness))
        nearest = np.zeros(size, np.int32)
        _fill(values, clear.view(np.uint8), self.days, *numbers, draws, nearest)
        return nearest


def learn_gaps(values: Array, clear: Mask, days: Array) -> Gaps:
    """From pixels that have some date, in pairs of neighbours.

    One course is split in two, and those again. Each starts from its parent, so that pixels which all lack one date,
    and which plain clustering would put together, keep what their nearest kin showed on it.
    """
    values, known = np.where(clear[:, None], values, 0).astype(np.float64), clear.astype(np.float64)
    common = _course(values, known, days, 1e-3)
    spreads = (np.square(values - common[..., None]) * known[:, None]).sum(axis=(0, 2)) / known.sum()
    gaps = Gaps(days, common[None], 1 / np.where(spreads > 0, spreads, np.inf))

    def refitted(groups: Iterable[tuple[Array, Array]]) -> Gaps:
        courses = [
            start + _course((values[..., own] - start[..., None]) * known[:, None, own], known[:, own], days, _PRIOR)
            for start, own in groups
            if len(own)
        ]
        return Gaps(days, np.array(courses), gaps.weights)

    def members() -> list[tuple[Array, Array]]:
        nearest = gaps.fill(values, clear)
        return [(course, np.flatnonzero(nearest == number)) for number, course in enumerate(gaps.courses)]

    for _ in range(SPLITS):
        gaps = refitted((start, half) for start, own in members() for half in _halves(values, own, gaps.weights))
        gaps = refitted(members())
    return _calibrated(gaps, values, clear)


def _calibrated(gaps: Gaps, values: Array, clear: Mask) -> Gaps:
    """Hide each date in turn from the pixels that have it and another, and see how they are best predicted."""
    dates, bands, size = values.shape
    gains, grains = np.tile([0.0, 1, 1], (dates, bands, 1)), np.zeros((dates, _GRAINS, bands))
    totals = np.zeros((2, len(gaps.courses)))
    for date in range(dates):
        tried = (clear[date] & (clear.sum(axis=0) > 1))[: size // 2 * 2].reshape(-1, 2).all(axis=1)
        own = np.flatnonzero(tried.repeat(2))
        if len(own) < _PIXELS_PER_COURSE:
            continue
        filled, hidden = values.take(own, axis=2), clear.take(own, axis=1)
        hidden[date] = False
        nearest = gaps.fill(filled, hidden)
        course, errors = gaps.courses[nearest, date].T, values[date][:, own] - filled[date]
        for band in range(bands):
            terms = np.c_[np.ones(len(own)), course[band], filled[date, band] - course[band]]
            # The ridge holds the factors at 1 where the date showed only one kind of land.
            ridge = np.diag([0, 1, 1]) * _PRIOR / (gaps.weights[band] or 1)
            change = np.linalg.solve(terms.T @ terms + ridge, terms.T @ errors[band])
            gains[date, band] += change
            errors[band] -= terms @ change
        steps = (errors[:, ::2] - errors[:, 1::2]) / np.sqrt(2)  # what neighbours share is no grain
        sizes = gaps.weights @ np.square(steps)
        if sizes.any():
            totals += [np.bincount(nearest[::2], each, len(gaps.courses)) for each in (sizes / sizes.mean(), None)]
        grains[date] = steps.T[np.arange(_GRAINS) * len(sizes) // _GRAINS] * (-1) ** np.arange(_GRAINS)[:, None]
    return replace(gaps, gains=gains, grains=grains, coarseness=np.sqrt((totals[0] + 1) / (totals[1] + 1)))


def _halves(values: Array, own: Array, weights: Array) -> list[Array]:
    """The pixels on each side of their mean, along their first principal axis."""
    if len(own) < 2 * _PIXELS_PER_COURSE:
        return [own]
    points = (values[..., own] * np.sqrt(weights)[:, None]).reshape(-1, len(own))
    points -= points.mean(axis=1, keepdims=True)
    along = points[np.square(points).sum(axis=1).argmax()]
    for _ in range(6):
        along = (points @ along) @ points
        along /= np.abs(along).max() or 1
    return [own[along > 0], own[along <= 0]]


def _course(values: Array, known: Array, days: Array, prior: float) -> Array:
    """The date effects of the least-squares fit `value = pixel + date`, at the pixels' mean level.

    Only pixels that have two dates say how those differ, so it does not matter which land was clear on which. The
    prior ties each date to the next, and gives one that nobody saw the line between its neighbours.
    """
    shares = known / known.sum(axis=0)
    means = np.einsum("tbp,tp->bp", values, shares)
    steps, spans = np.diff(np.eye(len(days)), axis=0), np.diff(days)
    ties = prior * steps.T @ (steps * (spans.mean() / spans)[:, None])
    normal = np.diag(known.sum(axis=1)) - shares @ known.T + ties + 1 / len(days)  # the last fixes their sum at 0
    effects = np.linalg.solve(normal, values.sum(axis=2) - known @ means.T)
    return effects + (means - effects.T @ shares).mean(axis=1)


@kernel
def _fill(
    values: Array,
    clear: Array,
    days: Array,
    courses: Array,
    weights: Array,
    gains: Array,
    grains: Array,
    coarseness: Array,
    draws: Array,
    nearest: Array,
) -> None:
    """A run of pixels at a time, so that the search for their courses is in vector operations."""
    dates, bands, size = values.shape
    run, seen = np.zeros((dates, bands, _RUN), values.dtype), np.zeros((dates, _RUN), values.dtype)
    least, total, part = np.empty(_RUN, values.dtype), np.empty(_RUN, values.dtype), np.empty(_RUN, values.dtype)
    for start in range(0, size, _RUN):
        count, best = min(_RUN, size - start), nearest[start:]
        for date in range(dates):
            for at in range(count):
                seen[date, at] = clear[date, start + at]
            for band in range(bands):
                source, target, has = values[date, band, start:], run[date, band], clear[date, start:]
                for at in range(count):
                    target[at] = source[at] if has[at] else 0
        least[:] = np.inf
        for course in range(len(courses)):
            total[:] = 0
            for date in range(dates):
                part[:] = 0
                for band in range(bands):
                    own, typical, weight = run[date, band], courses[course, date, band], weights[band]
                    for at in range(_RUN):
                        part[at] += weight * (own[at] - typical) * (own[at] - typical)
                for at in range(_RUN):
                    total[at] += part[at] * seen[date, at]
            for at in range(count):
                best[at] = course if total[at] < least[at] else best[at]
                least[at] = min(total[at], least[at])
        for at in range(count):
            before = -1
            for after in range(dates + 1):
                if after < dates and not seen[after, at]:
                    continue
                first, last = before if before >= 0 else after, after if after < dates else before
                for date in range(before + 1, after if last >= 0 else 0):
                    share = (days[date] - days[first]) / (days[last] - days[first]) if last > first else 0.0
                    grain = grains[date, (draws[start + at] * (2 * date + 1) >> 4) % grains.shape[1]]
                    for band in range(bands):
                        early = run[first, band, at] - courses[best[at], first, band]
                        late = run[last, band, at] - courses[best[at], last, band]
                        typical, gain = courses[best[at], date, band], gains[date, band]
                        expected = gain[0] + gain[1] * typical + gain[2] * (early + share * (late - early))
                        values[date, band, start + at] = expected + coarseness[best[at]] * grain[band]
                before = after
