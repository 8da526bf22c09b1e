"""How many units to draw from each stratum, and drawing them in one pass."""

from dataclasses import dataclass

import numpy as np

from limen.assess.accuracy import Z
from limen.core.records import Array, Doubles

FEWEST = 50  # in a stratum, as Olofsson et al. (2014, section 5.1.2) advise for rare classes


@dataclass(frozen=True)
class Planner:
    """Neyman's allocation for the sizes of the `wanted` classes, under a guess at the mistakes.

    The strata are the map's classes, with these `shares` of it and so many `units`; `populations` is as for
    `Stratified`. The guess is that any two classes lose equally much to each other, the more the larger they are, and
    that none loses over `1 - accuracy` of itself.
    """

    shares: Doubles
    units: Array
    populations: Doubles
    wanted: Array
    accuracy: float

    def margins(self, counts: Array) -> Doubles:
        """The expected 95% margin of each class's size, as a fraction of that size."""
        undrawn = 1 - counts / self.populations
        return Z * np.sqrt((self.shares**2 * undrawn / (counts - 1).clip(1)) @ self._variances) / self.shares

    def for_precision(self, precision: float) -> Array:
        """The fewest units that bring the margin of every wanted class down to this."""
        low, high = 0.0, 1e18
        for _ in range(100):
            middle = (low + high) / 2
            enough = self.margins(self._allocate(middle, FEWEST))[self.wanted].max() <= precision
            low, high = (low, middle) if enough else (middle, high)
        return self._allocate(high, FEWEST)

    def for_size(self, size: int) -> Array:
        """Exactly so many units, or all there are."""
        fewest = min(FEWEST, size // len(self.shares))
        low, high = 0.0, 1e18
        for _ in range(100):
            middle = (low + high) / 2
            low, high = (middle, high) if self._allocate(middle, fewest).sum() <= size else (low, middle)
        counts = self._allocate(low, fewest)
        tied = np.flatnonzero(self._allocate(high, fewest) > counts)
        counts[tied[: size - counts.sum()]] += 1
        return counts

    def _allocate(self, scale: float, fewest: int) -> Array:
        relative = (self._variances / self.shares**2)[:, self.wanted].sum(axis=1)
        need = self.shares * np.sqrt(relative)
        return np.minimum(np.maximum(scale * need / need.sum(), fewest), self.units).astype(np.int64)

    @property
    def _variances(self) -> Doubles:
        """Of being truly of each class (column) within each stratum (row)."""
        if len(self.shares) == 1:
            return np.array([[self.accuracy * (1 - self.accuracy)]])
        rest = 1 - np.minimum.outer(self.shares, self.shares)
        rates = (1 - self.accuracy) * self.shares / rest * (1 - np.eye(len(self.shares)))
        rates += np.diag(1 - rates.sum(axis=1))
        return rates * (1 - rates)


class StratifiedDraw:
    """Keeps so many of each stratum's units as they go by: those with the lowest random keys.

    A key is exponential and divided by the unit's size, so that larger units are drawn in proportion.
    """

    def __init__(self, counts: Array, seed: int) -> None:
        self._counts, self._rng = counts, np.random.default_rng(seed)
        self._limits = np.where(counts > 0, np.inf, -np.inf)
        self._keys, self._strata, self._numbers = np.empty(0), np.empty(0, np.int64), np.empty(0, np.int64)
        self._passed = 0

    def add(self, strata: Array, sizes: Doubles | None = None) -> None:
        """Units are numbered from 0 in the order in which they come."""
        keys = self._rng.standard_exponential(len(strata))
        if sizes is not None:
            keys /= sizes.clip(1e-300)
        new = np.flatnonzero(keys < self._limits[strata])
        if len(new):
            self._keep(np.r_[self._keys, keys[new]], np.r_[self._strata, strata[new]], new + self._passed)
        self._passed += len(strata)

    def drawn(self) -> tuple[Array, Array]:
        """The units' numbers and strata, shuffled, so that any first few are a random sample too."""
        order = self._rng.permutation(len(self._numbers))
        return self._numbers[order], self._strata[order]

    def _keep(self, keys: Doubles, strata: Array, new_numbers: Array) -> None:
        order = np.lexsort((keys, strata))
        keys, strata, numbers = keys[order], strata[order], np.r_[self._numbers, new_numbers][order]
        places_left = self._counts[strata] - (np.arange(len(strata)) - np.searchsorted(strata, strata))
        self._limits[strata[places_left == 1]] = keys[places_left == 1]
        self._keys, self._strata, self._numbers = (values[places_left > 0] for values in (keys, strata, numbers))
