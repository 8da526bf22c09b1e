"""A map against labels that are taken to be true."""

from typing import NamedTuple

import numpy as np

from limen.data.scenes.maps import NODATA, ClassMap
from limen.data.scenes.marks import CONFLICT, Labels
from limen.maths.records import Array, Label


class Comparison(NamedTuple):
    """`counts[true class, map code]`, of points if the truth is all `points`, else of pixels."""

    classes: tuple[Label | None, ...]
    counts: Array
    outside: int
    on_nodata: int
    conflicting: int
    points: bool


def compare(class_map: ClassMap, labels: Labels) -> Comparison:
    """Each point counts once, also where several share a pixel: they are draws of a sample, not a drawing."""
    counts, conflicting = np.zeros(len(labels.classes) * 256, np.int64), 0
    points = labels.points
    for piece in labels.pieces(class_map.tiling, None):
        codes = class_map.read(piece)
        if points is None:
            classes = labels.burn(piece).classes
            conflicting += int((classes == CONFLICT).sum())
            classes, codes = classes[classes >= 0], codes[classes >= 0]
        else:
            near = points[:, slice(*np.searchsorted(points[0], piece.window[0]))]
            rows, columns, classes = near[:, piece.holds(*near[:2])]
            codes = codes[rows - piece.row, columns - piece.column]
        counts += np.bincount(classes.astype(np.int64) * 256 + codes, minlength=len(counts))
    table = counts.reshape(-1, 256)
    outside, on_nodata = int(labels.outside.sum()), int(table[:, NODATA].sum())
    return Comparison(labels.classes, table[:, :NODATA], outside, on_nodata, conflicting, points is not None)
