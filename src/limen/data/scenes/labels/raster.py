"""Labels as the values of a raster."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from limen.core.records import Array, Label, require
from limen.core.text import label_key
from limen.data.scenes.grid import Piece, Tiling, fit_tiling, piece_around
from limen.data.scenes.labels.base import MAX_CLASSES, UNMARKED, LabelBlock, Labels
from limen.data.scenes.maps.legends import Codes
from limen.data.scenes.read.nodata import read_codes
from limen.data.scenes.read.placement import Placement

_NO_CLASS = ("unclassified", "masked pixels")  # as ENVI calls them


@dataclass(frozen=True)
class LabelRaster(Labels):
    """`Labels` whose groups are connected patches. `values` are the classes as stored, in rising order."""

    raster: Codes
    placement: Placement
    values: Array
    reaches: dict[int, list[Piece]]
    unlabelled: tuple[int, ...]

    def pieces(self, tiling: Tiling, wanted: int | None) -> list[Piece]:
        values = self.values if wanted is None else self.values[[wanted]]
        return tiling.touched_by(list({reach for value in values for reach in self.reaches.get(int(value), [])}))

    def burn(self, piece: Piece, wanted: int | None = None) -> LabelBlock:
        unmarked = np.full(piece.shape, UNMARKED, np.int16)
        return LabelBlock(self.placement.fetch(partial(self._classes, wanted), piece, unmarked), None)

    def _classes(self, wanted: int | None, piece: Piece) -> Array:
        stored, known = read_codes(self.raster, piece)
        labelled = known if 0 in self.values else known & (stored != 0)
        for code in self.unlabelled:
            labelled &= stored != code
        if wanted is not None:
            labelled &= stored == int(self.values[wanted])
        classes = np.full(piece.shape, UNMARKED, np.int16)
        classes[labelled] = np.searchsorted(self.values, stored[labelled])
        return classes


def open_label_raster(raster: Codes, placement: Placement, spoken: Sequence[Label] = ()) -> LabelRaster:
    """Read the raster once, to learn its classes and where they lie.

    They go by their names, unless the classes that are `spoken` of elsewhere are all codes.
    """
    names = raster.class_names()
    unlabelled = tuple(code for code, name in names.items() if raster.is_envi and name.casefold() in _NO_CLASS)
    names = {code: name for code, name in names.items() if code not in unlabelled}
    keys = set(map(label_key, spoken))
    by_code = bool(keys) and all(map(str.isdigit, keys)) and keys.isdisjoint(map(label_key, names.values()))
    reaches: dict[int, list[Piece]] = {}
    outside: Counter[int] = Counter()
    scene = Placement(placement.target, placement.source)
    zero_count, zeros = 0, []
    for piece in fit_tiling(raster.grid, raster.block, 8):
        stored, known = read_codes(raster, piece)
        for code in unlabelled:
            known &= stored != code
        if count := int(np.count_nonzero(known & (stored == 0))):
            zero_count += count
            zeros.append(piece)
        if (labelled := known & (stored != 0)).any():
            reach = placement.reach(_trimmed(piece, labelled))
            for value in _whole_values(stored[labelled], raster.name):
                reaches.setdefault(value, []).extend([reach] if reach else [])
            outside.update(_count(stored[labelled & ~scene.covers(piece)]))
            require(
                len(reaches) <= MAX_CLASSES, f"{raster.name} has over {MAX_CLASSES:,} values; give a raster of classes"
            )
    zero_is_class, notes = _meaning_of_zero(raster, zero_count, len(reaches) == 1 or 0 in names)
    if zero_is_class:
        reaches[0] = [reach for piece in zeros if (reach := placement.reach(piece))]
        for piece in (piece for piece in zeros if scene.same_pixels(piece) is None):
            stored, known = read_codes(raster, piece)
            outside.update(_count(stored[known & (stored == 0) & ~scene.covers(piece)]))
    require(bool(reaches), f"{raster.name} holds no label: every pixel is 0 or nodata")
    values = sorted(reaches)
    ratio = _pixel_ratio(placement) if outside else 1.0
    beyond = np.array([np.ceil(outside[value] * ratio - 1e-3) for value in values], np.int64)
    classes, stored = tuple(value if by_code else names.get(value, value) for value in values), np.array(values)
    return LabelRaster(
        raster.name, raster.files, notes, classes, beyond, None, raster, placement, stored, reaches, unlabelled
    )


def _meaning_of_zero(raster: Codes, count: int, plainly_a_class: bool) -> tuple[bool, tuple[str, ...]]:
    """0 is the background, unless another value is declared for that and 0 covers less than half of the raster."""
    if not count or plainly_a_class:
        return bool(count), ()
    band, grid = raster.bands[0], raster.grid
    if (band.nodata is not None or band.has_mask) and 2 * count < grid.height * grid.width:
        return True, (f"0 is a class in {raster.name}, because it declares another value as nodata.",)
    return False, (f"0 was read as unlabelled in {raster.name}.",)


def _trimmed(piece: Piece, labelled: Array) -> Piece:
    rows, columns = np.flatnonzero(labelled.any(axis=1)), np.flatnonzero(labelled.any(axis=0))
    return piece_around(rows + piece.row, columns + piece.column)


def _whole_values(stored: Array, name: str) -> list[int]:
    values = np.unique(stored[np.append(True, stored[1:] != stored[:-1])])
    for value in values[(values != np.round(values)) | (np.abs(values.astype(float)) > 2**53)][:1]:
        require(False, f"{name} holds the value {value:g}; a label raster needs a whole number for each class")
    return [int(value) for value in values]


def _count(stored: Array) -> dict[int, int]:
    return {int(value): int(count) for value, count in zip(*np.unique(stored, return_counts=True), strict=True)}


def _pixel_ratio(placement: Placement) -> float:
    """How many of the scene's pixels one of the raster's covers, at the raster's middle."""
    middle = np.array(placement.source[:2])[:, None] / 2 + 0.01  # the very middle may be the seam of the longitudes
    (row, down, beside), (column, under, across) = placement.project(*(middle + np.array([[0, 1, 0], [0, 0, 1]])))
    ratio = abs((down - row) * (across - column) - (beside - row) * (under - column))
    return (round(ratio, 3) if ratio > 0.5 else ratio) if np.isfinite(ratio) else 1.0
