"""Decisions paired with the truth, from a map or a table alike; and the fields by which a sample finds its way back."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from limen.assess.accuracy import Observations
from limen.core.records import Array, Doubles, require
from limen.data.options import STRATUM_SIZE

# No name is longer than the ten letters that a shapefile allows.
TRUTH, STRATUM = "truth", "stratum"


@dataclass(frozen=True)
class Classes:
    """What a result decided: the classes that occur in it, and how much there is of each.

    A map has `codes`, which are also the `names` if it has no `legend`.
    """

    names: tuple[str, ...]
    units: Array
    hectares: Doubles | None = None
    codes: tuple[int, ...] | None = None
    legend: Mapping[int, str] | None = None
    colours: Mapping[int, tuple[int, int, int]] | None = None

    @property
    def unit(self) -> str:
        return "row" if self.codes is None else "pixel"

    @property
    def sizes(self) -> Doubles:
        return self.units.astype(np.float64) if self.hectares is None else self.hectares

    @property
    def populations(self) -> Doubles:
        """A table can be labelled to its last row. A map, as in Olofsson et al., counts as endless."""
        return self.sizes if self.codes is None else np.full(len(self.names), np.inf)


@dataclass(frozen=True)
class Pairs:
    """`seen` holds positions in `strata_sizes`, `labels` and `decided.names`.

    Only a sample that limen drew has `strata_sizes`. `left_out` counts the truth that could not be paired, by cause.
    """

    decided: Classes
    labels: tuple[str, ...]
    seen: Observations
    unit: Literal["point", "pixel", "row"]
    strata_sizes: Doubles | None
    left_out: Mapping[str, int]
    notes: tuple[str, ...] = ()
    overview: Any = None  # of a map


def number_strata(read: Callable[[str], Doubles], where: str) -> tuple[Array, Doubles]:
    """Each unit's position among the strata, and their sizes, from the two fields of a sample."""
    strata, sizes = read(STRATUM), read(STRATUM_SIZE)
    require(
        np.isfinite(strata).all() and (sizes > 0).all() and np.isfinite(sizes).all(),
        f"{where} has labels without a {STRATUM} and {STRATUM_SIZE}; a sample is random only as it was drawn, so "
        "remove what was added to it",
    )
    _, firsts, positions = np.unique(strata, return_index=True, return_inverse=True)
    require(
        np.allclose(sizes, sizes[firsts][positions], rtol=1e-4, atol=0),
        f"{where} gives one {STRATUM} several values of {STRATUM_SIZE}; do not join the samples of different results",
    )
    return positions, sizes[firsts]
