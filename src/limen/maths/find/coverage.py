"""A test of the assumption that the examples are a random draw from the class.

A class thins out towards the ends of its range in a column. Examples that were only sought among, say, large payments
stop dead instead, at a value where the data goes on as before.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from limen.core.features import Feature
from limen.core.records import Doubles, Mask
from limen.maths.find.cross_fit import TrainingSet, mean_rank
from limen.maths.find.statistics.ensemble import learn_ensembles

_LEAST_EXAMPLES = 50  # with fewer, a chance edge cannot be told from a true one
_NEAREST = (0.2, 0.5)  # of the examples, whose span from the edge is the yardstick
_LEAST_VALUES = 5  # in that span; a few levels have no edge
_TAIL = 0.65  # of that span, which holds half of them: 0.5 if they are spread evenly, about 0.75 in a Gaussian's tail
_LEAST_UNSEEN = 0.2  # of the rows, beyond the edge; fewer could change no figure much
_BEYOND = 0.4  # times as many rows like the examples as there are within the edge; fewer may be look-alikes
_TELLING = 0.65  # the examples' mean rank; under it they stand out among the rows no more than chance might make them
_ODDS = 3.0  # of an abrupt edge against a thinning one, for each column that is tried


class Edge(NamedTuple):
    """No example lies `side` ("under" or "over") this value of a column."""

    column: Feature
    side: str
    value: float

    @property
    def caveat(self) -> str:
        value = f"{self.value:,.6g}" if self.column.kind == "number" else str(np.datetime64(int(self.value), "D"))
        return (
            f"The examples stop abruptly: none has {self.column.name} {self.side} {value}, though many rows do. If "
            "nobody looked there, the class is larger and more of it is missed than these examples can show. Add "
            "examples from there, or search only the rows that were looked at."
        )


def abrupt_edge(training: TrainingSet) -> Edge | None:
    """The most abrupt one, if chance does not explain it and the other columns show more of the class beyond it."""
    examples, unlabelled, features = training.examples.rows, training.unlabelled, training.features
    tried = [column for column, feature in enumerate(features) if feature.kind != "category"]
    if len(examples) < _LEAST_EXAMPLES or not tried:
        return None
    edges = []
    for column in tried:
        own, others = (
            np.sort(side[np.isfinite(side[:, column]), column]).astype(float) for side in (examples, unlabelled)
        )
        edges += [(_abruptness(sign * own[::sign], sign * others[::sign]), column, sign) for sign in (1, -1)]
    evidence, column, sign = max(edges)
    if evidence <= np.log(_ODDS * len(tried)):
        return None
    value = sign * np.nanmin(sign * examples[:, column].astype(float))
    goes_on = _goes_on(training, column, sign * unlabelled[:, column].astype(float) < sign * value)
    return Edge(features[column], "under" if sign > 0 else "over", float(value)) if goes_on else None


def _goes_on(training: TrainingSet, column: int, beyond: Mask) -> bool:
    """Whether many rows beyond the edge look like the examples in all else. A class may also truly end there."""
    if (training.scaling.columns == column).all() or np.count_nonzero(~beyond) < _LEAST_EXAMPLES:
        return False
    blind = replace(training, scaling=training.scaling.only(np.arange(len(training.features)) != column))
    # Against the rows within the edge, no other column can stand in for this one. But if the examples do not stand
    # out there, the class may be all of those rows, and only the rows beyond can show what marks it.
    for rivals in (~beyond, np.ones_like(beyond)):
        against = replace(
            blind,
            unlabelled=training.unlabelled[rivals],
            unlabelled_folds=training.unlabelled_folds[rivals],
            rng=np.random.default_rng(0),
        )
        statistic = learn_ensembles(against)[1]  # which has not seen the first fold
        own = statistic.score(training.examples.rows[training.examples.folds == 0])
        others = statistic.score(training.unlabelled)
        if mean_rank(own, np.sort(others[~beyond])) > _TELLING:
            break
    alike = others >= np.median(own)
    return bool(alike[beyond].sum() > _BEYOND * alike[~beyond].sum())


def _abruptness(examples: Doubles, unlabelled: Doubles) -> float:
    """The log-odds that the examples' density over the data's holds up to their least value, and does not fade."""
    if len(examples) < _LEAST_EXAMPLES:
        return -np.inf
    edge = np.searchsorted(unlabelled, examples[0])
    if edge <= _LEAST_UNSEEN * len(unlabelled):
        return -np.inf
    # Equal examples are spread over the rows that equal them.
    first, after = (np.searchsorted(examples, examples, side) for side in ("left", "right"))
    below, up_to = (np.searchsorted(unlabelled, examples, side) for side in ("left", "right"))
    ranks = below + (up_to - below) * (np.arange(len(examples)) - first + 0.5) / (after - first) - edge
    evidence = [-np.inf]
    for count in (int(part * len(examples)) for part in _NEAREST):
        beyond = edge - np.searchsorted(unlabelled, 2 * examples[0] - examples[count])
        # Where the data thins out too, as between two classes, a tail would look abrupt beside it.
        is_tail = examples[count // 2] - examples[0] > _TAIL * (examples[count] - examples[0])
        if not is_tail and len(np.unique(examples[:count])) >= _LEAST_VALUES and count <= ranks[count] <= 2 * beyond:
            # A density that holds may still double across the span. One that fades starts from next to nothing.
            holds, fades = (
                max(np.log((ranks[:count] / ranks[count] + start) / (0.5 + start)).sum() for start in starts)
                for starts in ((1, 100), (0.01, 0.05))
            )
            evidence.append(holds - fades)
    return float(max(evidence))
