"""Several dates, with their gaps filled, as features that another year's dates can give too."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from limen.core.kernels import kernel
from limen.core.records import Array, Mask
from limen.data.scenes.derived.gaps import Gaps
from limen.data.scenes.read.dates import YEAR, as_date

MOST_STEPS = 24
LEAST_CLEAR = 0.25  # of the clearest date's share; a date with less only helps to fill the others
FARTHEST = 60  # days from a step to the nearest date, beyond which the season is not the one that was learned
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_RUN = 256  # pixels


@dataclass(frozen=True)
class Season:
    """The features are the median of the `used` dates, or else `blend @ those`, which has a row for each step."""

    gaps: Gaps | None
    used: Array
    blend: Array | None

    def combine(self, values: Array, clear: Mask, ids: Array) -> Array:
        """From (dates, bands, pixels), whose gaps are filled in place, to (bands, steps, pixels)."""
        if self.gaps is not None and not clear.all():
            self.gaps.fill(values, clear, ids)
        out = np.empty((values.shape[1], 1 if self.blend is None else len(self.blend), values.shape[2]), values.dtype)
        if self.blend is None:
            _median(values, self.used, out[:, 0])
        else:
            _blend(values, self.used, self.blend.astype(values.dtype), out)
        return out


def steps_for(days: Array) -> tuple[float, ...]:
    """The dates themselves, which loses nothing; or, of very many, even steps."""
    return tuple((days if len(days) <= MOST_STEPS else np.linspace(days[0], days[-1], MOST_STEPS).round(3)).tolist())


def in_year_of(steps: Sequence[float], days: Array) -> tuple[Array, Array]:
    """The steps, moved by the whole years that bring them nearest to these dates; and how far each is from one."""
    first, last = np.floor((days[0] - steps[-1]) / YEAR), np.ceil((days[-1] - steps[0]) / YEAR)
    moved = np.array(steps) + np.round(np.arange(first, last + 1) * YEAR)[:, None]
    distances = np.abs(moved[..., None] - days).min(axis=-1)
    best = distances.mean(axis=1).argmin()
    return moved[best], distances[best]


def blend_for(steps: Array, days: Array) -> Array:
    """Linear interpolation. Where even steps stand for more dates, each averages over as much as would be lost."""
    within = int(np.count_nonzero((steps[0] <= days) & (days <= steps[-1])))
    width = np.ptp(steps) / (MOST_STEPS - 1) * (1 - MOST_STEPS / within) if len(steps) == MOST_STEPS < within else 0
    times = steps[:, None] + width * np.linspace(-0.5, 0.5, 9)
    return np.array([np.interp(times, days, unit).mean(axis=1) for unit in np.eye(len(days))]).T.copy()


def step_names(steps: Sequence[float]) -> list[str]:
    """Without the year, since the model serves in others."""
    names = [f"{_MONTHS[date.month - 1]}{date.day:02}" for date in map(as_date, steps)]
    is_plain = len(set(names)) == len(names) and steps[-1] - steps[0] < YEAR
    return names if is_plain else [f"t{number}_{name}" for number, name in enumerate(names, 1)]


def series_note(steps: Sequence[float]) -> str:
    names = step_names(steps)
    return (
        f"Each band is a series of {len(names)} steps, {names[0]} to {names[-1]}."
        if names[1:]
        else "Each band has one step."
    )


@kernel
def _blend(values: Array, used: Array, blend: Array, out: Array) -> None:
    out[:] = 0
    for band in range(len(out)):
        for step in range(len(blend)):
            for number, date in enumerate(used):
                source, target, weight = values[date, band], out[band, step], blend[step, number]
                for at in range(len(target) if weight else 0):
                    target[at] += weight * source[at]


@kernel
def _median(values: Array, used: Array, out: Array) -> None:
    """Sorts a run of pixels at once by odd-even transposition, which has no branches."""
    count, size = len(used), values.shape[2]
    run = np.zeros((count, _RUN), values.dtype)
    for band in range(len(out)):
        for start in range(0, size, _RUN):
            width = min(_RUN, size - start)
            for number, date in enumerate(used):
                source = values[date, band, start:]
                for at in range(width):
                    run[number, at] = source[at]
            for sweep in range(count):
                for number in range(sweep % 2, count - 1, 2):
                    low, high = run[number], run[number + 1]
                    for at in range(_RUN):
                        low[at], high[at] = min(low[at], high[at]), max(low[at], high[at])
            for at in range(width):
                out[band, start + at] = (run[(count - 1) // 2, at] + run[count // 2, at]) / 2
