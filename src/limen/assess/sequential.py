"""A class's size and a map's errors, from questions that a model chose while it learned from their answers.

Before a round the model gives each row a probability, and these have a `mean`. A row is asked about with a known
chance, whose inverse is its `weight`. Then

    mean + weight * (answer - probability)

is unbiased for the class's share, whatever the model is, since that was fixed before the row was drawn (Zrnic and
Candès, 2024). A good model only makes it steady. The estimate is a mean of these, by a `trust` that is also fixed then.

The final map did not exist at that time, so its errors use the probability and the decision that each row has when
its own answer is left out.
"""

import math
from typing import NamedTuple

import numpy as np

from limen.assess.accuracy import Figure, reach_of_share
from limen.core.records import Array, Doubles, Mask

Z = 1.645  # of a 90% interval, as find's other intervals are
FEWEST = 10  # answers that give an estimate
# As in Wilson's interval, the ends allow for surprises that no answer happened to show, though for only a part of one.
# They may be where the model is in doubt or, as a kind that has no example, where it is sure. No few answers can rule
# out such a kind, so it is taken to be no larger than the rest of the class.
_IN_DOUBT, _ANYWHERE = 1 / 2, 1 / 3
_FEW = 20  # answers; many more show the model's false alarms well enough by themselves
_CAPPED = 15  # answers for which the cap would be the median weight; it is never under twice that
_HARDLY = 0.1  # the power of the probability by which "anywhere" still follows the model


class Answers(NamedTuple):
    """For one class. `truths` are 1, 0, or NaN for "cannot tell". The last two are the final model's, held out.

    Answers of one of the `rounds` are all that were drawn together, evenly spaced along the `guesses`.
    """

    truths: Doubles
    rounds: Array
    weights: Doubles
    trusts: Doubles
    means: Doubles
    guesses: Doubles
    probabilities: Doubles
    found: Mask


class Pool(NamedTuple):
    """The rows in memory, out of `population`: their sizes, which sum to 1, and what the final model makes of them.

    `chances` are those of being asked about next. An answered row has none, and a probability of 0 or 1.
    """

    sizes: Doubles
    chances: Doubles
    probabilities: Doubles
    found: Mask
    population: int


class Estimate(NamedTuple):
    """Fractions of the whole. `hits` and `misses` are the parts of the `share` in and out of what is `found`.

    `corrections` are what each answer added to the share. Unless some answer `met` the class, rates would be only the
    model's own belief, and there are none.
    """

    found: float
    share: Figure
    hits: Figure
    misses: Figure
    corrections: tuple[float, ...] = ()
    met: bool = True

    @property
    def precision(self) -> Figure | None:
        return _within(self.hits.times(1 / self.found), 0, 1) if self.found and self.met else None

    @property
    def false_alarm_rate(self) -> float | None:
        others = 1 - self.share.value
        return min(max((self.found - self.hits.value) / others, 0), 1) if others > 0 and self.met else None

    @property
    def miss_rate(self) -> Figure | None:
        if self.share.value <= 0 or not self.met:
            return None
        down, up = reach_of_share(self.misses.value, self.hits.value, _reach(self.misses), _reach(self.hits))
        return _within(_figure(self.misses.value / self.share.value, down, up), 0, 1)

    def of_another(self, found: float) -> "Estimate":
        """For a map in which some doubtful rows were changed, about half of them for the better."""
        change = (found - self.found) / 2
        hits, misses = (
            _figure(part.value + sign * change, *(math.hypot(end, change) for end in _reach(part)))
            for part, sign in ((self.hits, 1), (self.misses, -1))
        )
        return _consistent(found, self.share, hits, misses)._replace(corrections=self.corrections, met=self.met)


def estimate(answers: Answers, pool: Pool, found_in_all: float | None = None) -> Estimate:
    """`found_in_all` is what the model finds in the whole population, which shows how far the pool is from that."""
    parts, count = answers.trusts / answers.trusts.sum(), len(answers.truths)
    weights, found, members = parts * answers.weights, float(pool.sizes @ pool.found), pool.sizes * pool.probabilities
    kind, typical = float(members.sum()), float(parts @ parts)
    corrections = weights * np.nan_to_num(answers.truths - answers.guesses)
    fewer, more = _unseen(pool, pool.chances > 0, typical, kind)
    unseen, variance = (fewer * min(_FEW / count, 1), more), _variance(corrections, answers)
    share = _total(float(parts @ answers.means), weights, answers.truths, answers.guesses, unseen, variance)
    # One surprise of great weight would throw the estimate, so within its interval that is taken with the weights
    # capped. The cap rises with the root of the count, and the bias vanishes (Ionides, 2008).
    capped = corrections * np.minimum(np.median(weights) * max(math.sqrt(count / _CAPPED), 2) / weights, 1)
    share = _at(_within(share, 0, 1), float(parts @ answers.means + capped.sum()))
    hits, misses = (
        _members(answers, weights * (answers.found == side), pool, pool.found == side, typical, kind * (not side))
        for side in (True, False)
    )
    in_pool = _consistent(found, share, hits, misses)
    whole = _of_population(in_pool, pool, found_in_all)
    share, met = _unrefuted(whole.share, answers.truths, pool), bool((answers.truths == 1).any())
    return whole._replace(share=share, corrections=tuple(corrections.tolist()), met=met)


def _unrefuted(share: Figure, truths: Doubles, pool: Pool) -> Figure:
    """Answers that are all "no" are just what no class at all would give, whatever the model says; and so for "yes"."""
    assert share.interval is not None
    least, most = _known_bounds(pool)
    low = share.interval[0] if (truths == 1).any() else min(least, share.interval[0])
    high = share.interval[1] if (truths == 0).any() else max(most, share.interval[1])
    return Figure(share.value, (high - low) / 2, (low, high))


def _known_bounds(pool: Pool) -> tuple[float, float]:
    """Of the share, from the rows that were answered."""
    is_known, members = (pool.chances == 0) * len(pool.sizes) / pool.population, pool.sizes * pool.probabilities
    return float(is_known @ members), float(1 - is_known @ (pool.sizes - members))


def _members(answers: Answers, weights: Doubles, pool: Pool, among: Mask, typical: float, kind: float) -> Figure:
    """Among some of the pool's rows, of which those that were answered are known.

    A row that is drawn `x` times on average is asked about with the chance `c = 1 - exp(-x)`. Its held-out mistake then
    stands for `1 / c - 1` other rows, with the variance `(1 - c) / c^2`.
    """
    x = (len(weights) / (pool.population * answers.weights)).clip(max=100)
    weights = weights * (pool.population > len(pool.sizes) or pool.chances[among].any())
    mistakes = weights * np.nan_to_num(answers.truths - answers.probabilities)
    variance = float(np.square(mistakes * x / -np.expm1(-x)) @ np.exp(-x))
    expected, unseen = float(pool.sizes[among] @ pool.probabilities[among]), _unseen(pool, among, typical, kind)
    return _total(expected, weights * x / np.expm1(x), answers.truths, answers.probabilities, unseen, variance)


def _of_population(in_pool: Estimate, pool: Pool, found_in_all: float | None) -> Estimate:
    """The pool is itself a sample. Once the whole is mapped, only the map's mistakes in it remain to chance."""
    found, share, hits, misses, *_ = in_pool
    undrawn, spread = 1 / len(pool.sizes) - 1 / pool.population, share.value * (1 - share.value)
    if found_in_all is not None and 0 < found < 1 and undrawn > 0:
        spread = found - hits.value + misses.value
        more, fewer = hits.value * (found_in_all / found - 1), misses.value * (found - found_in_all) / (1 - found)
        hits, misses, share = _moved(hits, more), _moved(misses, fewer), _moved(share, more + fewer)
        found = found_in_all
    drawing = Z * math.sqrt(spread * undrawn)
    down, up = (math.hypot(end, drawing) for end in _reach(share))
    share = _within(_figure(share.value, down, up + Z * Z * undrawn), *_known_bounds(pool))
    return _consistent(found, share, hits, misses)


def relative_margin(share: Figure) -> float:
    """How far the farther end of the interval lies from the share, as a fraction of it."""
    return max(_reach(share)) / share.value


def more_needed(share: Figure, count: int, precision: float) -> int | None:
    """How many more answers bring the margin down to this fraction of the share, were the model to learn no more."""
    if share.value <= 0:
        return None
    return max(math.ceil(count * ((relative_margin(share) / precision) ** 2 - 1)), 0)


def _total(
    expected: float,
    weights: Doubles,
    truths: Doubles,
    guesses: Doubles,
    unseen: tuple[float, float],
    variance: float,
) -> Figure:
    """The members among some rows. An answer of "cannot tell" is taken as yes for one end, and as no for the other."""
    unsure, corrections = weights * np.isnan(truths), weights * np.nan_to_num(truths - guesses)
    variance += float(unsure**2 @ (guesses * (1 - guesses)))
    down, up = (each / 2 + math.sqrt(Z * Z * variance + each * each / 4) for each in unseen)
    return _figure(expected + corrections.sum(), down + float(unsure @ guesses), up + float(unsure @ (1 - guesses)))


def _variance(corrections: Doubles, answers: Answers) -> float:
    """Of their sum. For a systematic sample it shows in the differences between neighbours (Wolter, 1984)."""
    order = np.lexsort((answers.guesses, answers.rounds))
    rounds = np.split(corrections[order], np.flatnonzero(np.diff(answers.rounds[order])) + 1)
    return math.fsum(len(own) * np.square(np.diff(own)).mean() / 2 if len(own) > 4 else own @ own for own in rounds)


def _unseen(pool: Pool, among: Mask, typical: float, kind: float) -> tuple[float, float]:
    """How much less and more of the class these rows may hold than answers that all agree with the model would show."""
    among = among & (pool.chances > 0)
    sizes, chances = pool.sizes[among], pool.probabilities[among]
    steps = Z * Z * typical * sizes / pool.chances[among]

    def surprise(size: Doubles, where: Doubles) -> float:
        return float(steps * size @ (sizes * where)) / max(float(sizes @ where), 1e-300)

    fewer, more = (_IN_DOUBT * surprise(size, chances * (1 - chances)) for size in (chances, 1 - chances))
    return fewer, max(more, min(_ANYWHERE * surprise(1 - chances, chances**_HARDLY * (1 - chances)), kind))


def _consistent(found: float, share: Figure, hits: Figure, misses: Figure) -> Estimate:
    """The hits and misses are made to sum to the share, the less certain of them giving way the more."""
    doubts = [sum(_reach(part)) ** 2 + 1e-30 for part in (hits, misses)]
    value = hits.value + (share.value - hits.value - misses.value) * doubts[0] / sum(doubts)
    value = min(max(value, found + share.value - 1, 0), found, share.value)
    return Estimate(found, share, _stretched(hits, value, found), _stretched(misses, share.value - value, 1 - found))


def _stretched(figure: Figure, value: float, most: float) -> Figure:
    """With another value, and an interval that covers the old one's and the same about that."""
    down, up = _reach(figure)
    return _within(_figure(value, down + max(value - figure.value, 0), up + max(figure.value - value, 0)), 0, most)


def _figure(value: float, down: float, up: float) -> Figure:
    return Figure(float(value), (down + up) / 2, (float(value - down), float(value + up)))


def _reach(figure: Figure) -> tuple[float, float]:
    assert figure.interval is not None
    return figure.value - figure.interval[0], figure.interval[1] - figure.value


def _at(figure: Figure, value: float) -> Figure:
    assert figure.interval is not None
    return figure._replace(value=min(max(value, figure.interval[0]), figure.interval[1]))


def _moved(figure: Figure, by: float) -> Figure:
    return _figure(figure.value + by, *_reach(figure))


def _within(figure: Figure, least: float, most: float) -> Figure:
    """An estimate beyond a bound moves to it with its interval, which would otherwise shrink to nothing."""
    value, (down, up) = min(max(figure.value, least), most), _reach(figure)
    # A rounding error must not turn all into nearly all.
    value, low, high = (
        most if most - each < 1e-12 else float(each) for each in (value, max(value - down, least), value + up)
    )
    return Figure(value, (high - low) / 2, (low, high))
