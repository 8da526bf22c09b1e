"""Which bands of plain files and cubes belong to which date."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise, permutations
from pathlib import Path

from limen.core.records import Array, require
from limen.data.scenes.grid import Grid, Piece
from limen.data.scenes.options import SceneOptions
from limen.data.scenes.read.catalogue import stem
from limen.data.scenes.read.dates import as_date, date_in, without_dates
from limen.data.scenes.read.mosaic import Stack, arrange, extent_on, layout, mostly_overlap, widened
from limen.data.scenes.read.rasters import Raster, View
from limen.errors import InputError, listing

Stamps = list[tuple[float | None, str]]
"""For each band of a raster, its date and its name within that date."""

_ONE_PASS = 100 / 86_400  # days; a cube has a step for each granule, and those are the tiles of one image
_VARIES = re.compile(r"S2[A-D]|L[CO]0[89]|M[OY]D|\d")  # in the names of one series: sister satellites, and numbers


class UnevenDates(InputError):
    """A date has only some of the files of another. Stacked, a pixel would need every date to be clear."""


class OneDate(View):
    """The bands of a raster that belong to one date."""

    def __init__(self, source: Raster, names: dict[int, str]) -> None:
        super().__init__(source, tuple(replace(source.bands[band], description=name) for band, name in names.items()))
        self._positions = list(names)

    def read(self, bands: Sequence[int], piece: Piece, out: Array | None = None) -> Array:
        return self.source.read([self._positions[band] for band in bands], piece, out)

    def read_mask(self, bands: Sequence[int], piece: Piece) -> Array:
        return self.source.read_mask([self._positions[band] for band in bands], piece)


def arrange_dates(
    rasters: Sequence[Raster], options: SceneOptions
) -> tuple[Grid, list[Stack], list[Raster], bool] | None:
    """The grid, each date's stacks, the rasters without a date, and whether the dates are known or only counted.

    None unless several dates hold the same bands over the same ground. A user who said so gets the reason instead.
    """
    insists = bool(options.dates or options.time)
    stamps = _given(rasters, options.days) if options.dates else _all_stated(rasters)
    is_known = any(date is not None for own in stamps for date, _ in own)
    if not is_known and options.time == "median":
        stamps = _given(rasters, [*range(sum(_is_like(rasters[0], each) for each in rasters))])
    dates: dict[float, list[Raster]] = {}
    for raster, own in zip(rasters, stamps, strict=True):
        for date in dict.fromkeys(date for date, _ in own if date is not None):
            names = {band: name for band, (day, name) in enumerate(own) if day == date}
            dates.setdefault(date, []).append(OneDate(raster, names))
    if len(dates) < 2 - bool(options.dates):
        require(not insists, f"`time` needs several dates, and {rasters[0].name} shows no more than one; give `dates`")
        return None
    first, *others = groups = [dates[date] for date in sorted(dates)]
    held = {date: Counter([*layout(group), *_family(group)]) for date, group in dates.items()}
    for fewer, more in permutations(sorted(dates) if is_known else (), 2):
        if held[fewer] < held[more]:
            raise UnevenDates(
                f"{as_date(fewer)} has fewer bands than {as_date(more)}: {listing(each.name for each in dates[fewer])} "
                f"against {listing(each.name for each in dates[more])}; give each date the same, or `time` stack"
            )
    for group in others:
        if layout(group) != layout(first) or (not insists and _family(group) != _family(first)):
            require(not insists, f"{group[0].name} and {first[0].name} hold different bands; give each date the same")
            return None
    parts = [arrange(group) for group in groups]
    grid = parts[0][0]
    if not insists and not all(mostly_overlap(extent_on(grid, own), grid.whole) for own, _ in parts):
        return None
    moments = sorted(dates)
    passes = _passes(moments) if grid.crs else moments
    stacks = [
        stack._replace(extent=extent_on(grid, own.part(stack.extent)), date=date, moment=moment)
        for moment, date, (own, tiles) in zip(moments, passes, parts, strict=True)
        for stack in tiles
    ]
    undated = [raster for raster, own in zip(rasters, stamps, strict=True) if own[0][0] is None]
    return *widened(grid, stacks, rasters[0].name), undated, is_known


def _passes(moments: list[float]) -> list[float]:
    """The start of each one's pass, if they come in short bursts hours apart. A quick series stays as it is."""
    starts = moments[:1]
    for before, moment in pairwise(moments):
        starts.append(moment if moment - before > 1 / 24 else starts[-1])
    is_bursts = starts[-1] > starts[0] and all(
        own - start < _ONE_PASS for own, start in zip(moments, starts, strict=True)
    )
    return starts if is_bursts else moments


def _is_like(first: Raster, other: Raster) -> bool:
    """Whether it may be another date. Among files of one band, only its pixels tell a layer from those."""
    if len(first.bands) > 1 or len(other.bands) > 1:
        return len(first.bands) == len(other.bands)
    sizes = (abs(raster.grid.transform.determinant) for raster in (first, other))
    return first.grid.crs == other.grid.crs and math.isclose(*sizes, rel_tol=1e-3)


def _all_stated(rasters: Sequence[Raster]) -> list[Stamps]:
    """Folders count only where nothing else has a date. One band that is like none on another date is a layer."""
    stamps = [_stated(raster) for raster in rasters]
    if all(own[0][0] is None for own in stamps):
        folders = (Path(raster.files[0]).parent.name if raster.files else "" for raster in rasters)
        stamps = [[(date_in(folder), name) for _, name in own] for folder, own in zip(folders, stamps, strict=True)]
    kinds = [(*(name for _, name in own), *_family([raster])) for raster, own in zip(rasters, stamps, strict=True)]
    days: dict[tuple[str, ...], set[float | None]] = {}
    for kind, own in zip(kinds, stamps, strict=True):
        days.setdefault(kind, set()).update(date for date, _ in own)
    series = {date for own in days.values() if len(own) > 1 for date in own}
    is_layer = (bool(series) and len(own) == 1 and own[0][0] not in series for own in stamps)
    return [[(None, own[0][1])] if alone else own for own, alone in zip(stamps, is_layer, strict=True)]


def _stated(raster: Raster) -> Stamps:
    """By a time axis, by the descriptions, or by the name of the file."""
    if raster.bands[0].date is not None:
        return [(band.date, band.variable) for band in raster.bands]
    described = [(date_in(band.description), without_dates(band.description)) for band in raster.bands]
    if all(date is not None for date, _ in described):
        return described
    path = Path(raster.files[0] if raster.files else "")
    return [(date_in(path.name), band.description) for band in raster.bands]


def _given(rasters: Sequence[Raster], dates: Sequence[float]) -> list[Stamps]:
    """A date for each of the first files or, in one file, for each equal run of its bands."""
    count = len(rasters[0].bands)
    is_cube = len(dates) > 1 and (len(rasters) == 1 or len(rasters[1].bands) != count)
    is_even = count % len(dates) == 0 if is_cube else len(dates) <= len(rasters)
    dated = 1 if is_cube else len(dates)
    if not is_even or (rasters[dated:] and len(rasters[dated].bands) == count > 1):
        raise InputError(
            f"`dates` gives {len(dates)} dates for {len(rasters)} files, of which the first has {count} bands; "
            "give a date for each image, in their order, and layers last"
        )
    own: list[Stamps] = [[(None, name) for _, name in _stated(raster)] for raster in rasters]
    for number in range(dated):
        own[number] = [
            (dates[band * len(dates) // count if is_cube else number], name)
            for band, (_, name) in enumerate(own[number])
        ]
    names = [name for _, name in own[0]]
    if is_cube and names != names[: count // len(dates)] * len(dates):  # such as "Band 1" to "Band 12"
        own[0] = [(date, "") for date, _ in own[0]]
    return own


def _family(rasters: Sequence[Raster]) -> list[str]:
    """A file of one undescribed band has only its name to show what it holds."""
    return [_VARIES.sub("", stem(raster)) for raster in rasters if layout([raster]) == [""]]
