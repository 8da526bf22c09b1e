"""The files that deciding writes, and the totals that it brings back."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from limen.data.staging import PathLike
from limen.data.tables.options import check_output
from limen.jobs.drift import Drift
from limen.jobs.reading import Reading
from limen.maths.records import Array, require

_GEOTIFF = (".tif", ".tiff", ".gtif", ".gtiff")


@dataclass(frozen=True)
class Outputs:
    """The arguments of these names that find, fit and apply share."""

    output: Any
    scores: PathLike | None = None
    probabilities: PathLike | None = None
    regions: PathLike | None = None
    min_area: float | None = None
    min_pixels: int | None = None
    p_values: bool = False

    @property
    def paths(self) -> dict[str, PathLike]:
        named = {name: getattr(self, name) for name in ("output", "scores", "probabilities", "regions")}
        return {name: path for name, path in named.items() if path is not None}

    def check(self, reading: Reading) -> None:
        """Refuse what does not suit the data."""
        of_maps = {name: value for name, value in vars(self).items() if name not in ("output", "p_values")}
        reading.refuse(on_tables=of_maps, on_scenes={"p_values": self.p_values})
        if self.output is None:
            require(not any(of_maps.values()), "the options for a map need the map itself; name it with -o")
        elif reading.is_table:
            check_output(self.output)
        else:
            self._check_map()

    def _check_map(self) -> None:
        for name, path in self.paths.items():
            kind, suffixes = ("a GeoPackage", (".gpkg",)) if name == "regions" else ("a GeoTIFF", _GEOTIFF)
            require(Path(path).suffix.lower() in suffixes, f"{path} will be {kind}; end its name with {suffixes[0]}")


@dataclass(frozen=True)
class Decided:
    """Totals by decision: "other" and "found" for find, and the model's classes for fit."""

    counts: Array
    tally: Array | None = None  # for `Finder.assess`
    hectares: Array | None = None
    nodata: int | None = None  # None for a table
    codes: list[int] = field(default_factory=list)  # of the decisions in a map
    examples_found: int = 0  # of the rows marked as examples in a table
    regions: int | None = None
    notes: tuple[str, ...] = ()
    undecided: int = 0  # pixels unlike all that the model learned from, which count as nodata too
    drift: Drift | None = None
