"""From the sums of a formula to its decision, score or probability, written once for every language."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Literal

import numpy as np

from limen.frontends.exports.decision import Decision
from limen.maths.rule.wording import number_text

_FAR = 200  # log-odds beyond which EXP is not asked, as databases raise an error where it overflows or underflows


class Language:
    """SQL, which the others override. If `name` is given, it names values so that they are written only once."""

    def __init__(self, labels: Sequence[str], name: Callable[[list[str]], list[str]] | None = None) -> None:
        self.labels, self._name = labels, name

    def let(self, values: list[str]) -> list[str]:
        return self._name(values) if self._name else [f"({value})" for value in values]

    def case(self, conditions: Sequence[str], results: Sequence[str]) -> str:
        """The last result is the default, and has no condition."""
        whens = "".join(f"WHEN {when} THEN {then} " for when, then in zip(conditions, results[:-1], strict=True))
        return f"CASE {whens}ELSE {results[-1]} END" if whens else results[-1]

    def extreme(self, values: Sequence[str], is_greatest: bool) -> str:
        return f"{'GREATEST' if is_greatest else 'LEAST'}({', '.join(values)})"

    def clipped(self, value: str, bound: int) -> str:
        return self.extreme([self.extreme([value, str(bound)], False), str(-bound)], True)

    def call(self, function: Literal["EXP", "LN"], value: str) -> str:
        return f"{function}({value})"

    def of_highest(self, standings: Sequence[str], results: Sequence[str]) -> str:
        """The result that goes with the first of the highest standings."""
        whens = "".join(f"\nWHEN {when} THEN {then}" for when, then in zip(standings[:-1], results, strict=False))
        return f"CASE {self.extreme(standings, True)}{whens}\nELSE {results[-1]} END"


def outcome(decision: Decision, sums: list[str], language: Language) -> str:
    own = sums[: decision.deciding_sums]
    if decision.value == "score":
        return own[0] if len(own) == 1 else _standing(decision, language.let(own), decision.wanted, language)
    if decision.value == "decision":
        return _choice(decision, language.let(own), language.labels, language)
    sums = language.let(sums)
    own, odds = sums[: len(own)], sums[len(own) :]
    if len(decision.levels):
        odds = _log_odds(odds, decision.levels, language)
    if not own:
        return _probability(odds, decision.wanted, language)
    if len(odds) == 1:
        return _on_the_decided_side(decision, own, _probability(odds, decision.wanted, language), language)
    return _reconciled(decision, own, odds, language)


def _choice(decision: Decision, sums: list[str], results: Sequence[str], language: Language) -> str:
    """The result that goes with each row's decision."""
    if decision.bands:
        tests = [f"{sums[0]} > {cutoff}" for cutoff in decision.cutoffs]
        return language.case(tests[::-1], [results[position] for position in reversed(decision.bands)])
    standings = [_standing(decision, sums, at, language) + decision.handicap(at) for at in range(len(results))]
    return language.of_highest(language.let(standings) if decision.is_pairwise else standings, results)


def _standing(decision: Decision, sums: list[str], position: int, language: Language) -> str:
    leads = [f"{'-' * (sign < 0)}{sums[index]}" for index, sign in decision.leads(position)]
    return language.extreme(leads, False) if decision.is_pairwise else leads[0]


def _probability(odds: list[str], wanted: int, language: Language) -> str:
    """Of two classes, the one sum is the second's log-odds."""
    if len(odds) == 1:
        against = [f"{'-' * wanted}{odds[0]}"]
    else:
        against = [f"{other} - {odds[wanted]}" for position, other in enumerate(odds) if position != wanted]
    return f"1 / (1 + {' + '.join(_exp(each, language) for each in against)})"


def _exp(value: str, language: Language) -> str:
    return language.call("EXP", language.clipped(value, _FAR))


def _on_the_decided_side(decision: Decision, own: list[str], probability: str, language: Language) -> str:
    """For two classes, `posterior.reconciled` only keeps a probability from crossing that at which deciding pays."""
    regrets = decision.regrets
    even = regrets[1 - decision.wanted, decision.wanted] / (regrets[0, 1] + regrets[1, 0])
    [probability] = language.let([probability])
    sides = [language.extreme([probability, number_text(even)], at == decision.wanted) for at in (0, 1)]
    return _choice(decision, own, sides, language)


def _reconciled(decision: Decision, own: list[str], odds: list[str], language: Language) -> str:
    """As `posterior.reconciled`: the decided class gains the least weight that makes deciding it the cheapest."""
    regrets, count = decision.regrets, len(odds)
    probabilities = language.let([_probability(odds, position, language) for position in range(count)])

    def excess(decided: int, rival: int) -> str:
        rates = (regrets[:, decided] - regrets[:, rival]) / regrets[decided, rival]
        return " + ".join(f"{number_text(rates[at])} * {probabilities[at]}" for at in np.flatnonzero(rates))

    needs = [[excess(at, rival) for rival in range(count) if regrets[at, rival] > 0] for at in range(count)]
    gains = language.let([language.extreme([*need, "0"], True) if need else "0" for need in needs])
    moved = [
        f"({probabilities[decision.wanted]}{f' + {gain}' * (at == decision.wanted)}) / (1 + {gain})"
        for at, gain in enumerate(gains)
    ]
    return _choice(decision, own, moved, language)


def _log_odds(sums: list[str], levels: Sequence[float], language: Language) -> list[str]:
    """As `Posterior.log_odds`: where each series of rules passes through zero, between the levels on either side."""
    count = len(levels)
    all_series = [sums[first : first + count] for first in range(0, len(sums), count)]

    def signs(series: list[str], positive: str, other: str) -> list[str]:
        return [language.case([f"{total} > 0"], [positive.format(total), other.format(total)]) for total in series]

    def crossing(passed: str, above: str, below: str) -> str:
        between = [
            f"{number_text(low)} + {number_text(high - low)} * {above} / ({above} - {below})"
            for low, high in pairwise(levels)
        ]
        places = [f"{number_text(levels[0])} + {below}", *between, f"{number_text(levels[-1])} + {above}"]
        return language.case([f"{passed} < {at + 1}" for at in range(count)], places)

    # All series share each step, since SQLite parses only a dozen subqueries within each other.
    facts = []
    for series in all_series:
        above = language.extreme(signs(series, "{}", "1e300"), False)
        facts += [" + ".join(signs(series, "1", "0")), above, language.extreme(signs(series, "-1e300", "{}"), True)]
    facts = language.let(facts)
    odds = language.let([crossing(*facts[first : first + 3]) for first in range(0, len(facts), 3)])
    if len(odds) == 1:
        return odds
    return language.let(["-" + language.call("LN", "1 + " + _exp(f"-{each}", language)) for each in odds])
