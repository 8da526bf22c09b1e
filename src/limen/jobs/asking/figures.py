"""What the answers say: each class's size, the errors of what is found, and whether to go on asking."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from limen.assess.accuracy import Figure
from limen.assess.sequential import FEWEST, Answers, Estimate, Pool, estimate, more_needed, relative_margin
from limen.core.phrases import counted, listed
from limen.jobs.asking.inquiry import Inquiry
from limen.jobs.asking.ledger import Entry
from limen.jobs.asking.words import NONE, UNSURE
from limen.maths.find.answers.learn import decisions_of, threshold_of

_SAME_SIZE = 0.02  # data whose size differs by less, as when a few rows have been added since, is the same
_HEAVY = 0.25  # of a class's size: an answer that moves it so far, and by half its margin, is worth a second look
_VAGUE = 0.8
_RECENT = 10  # answers, by which it is judged whether the model still changes


def counted_for(inquiry: Inquiry, key: str) -> list[Entry]:
    """The answers that are a probability sample of this data, for this class."""
    apart = _pools_of_other_data(inquiry)
    return [
        each for each in inquiry.ledger.answered if key in each.asked and each.ticket and each.ticket.pool not in apart
    ]


def worth_answering(inquiry: Inquiry) -> list[Entry]:
    """The questions that wait, but for those about other classes, or about data that has been masked since."""
    apart, keys = _pools_of_other_data(inquiry), set(inquiry.ledger.keys)
    return [
        each
        for each in inquiry.ledger.questions
        if each.ticket and not each.answer and not keys.isdisjoint(each.asked)
        if each.ticket.pool not in apart and each.ticket.id not in inquiry.without_data
    ]


def _pools_of_other_data(inquiry: Inquiry) -> set[int]:
    """Those that stood for more or fewer rows than there are, or for others."""
    lost, apart = defaultdict(list), set()
    for ticket in (entry.ticket for entry in inquiry.ledger.questions if entry.ticket):
        lost[ticket.pool].append(ticket.id in inquiry.without_data)
        apart |= {ticket.pool} if abs(ticket.size / inquiry.size - 1) > _SAME_SIZE else set()
    return apart | {pool for pool, each in lost.items() if np.mean(each) > 2 * _SAME_SIZE}


def _skipped(inquiry: Inquiry) -> Counter[int]:
    """For each round, the questions before its last answer that have none, or that were deleted."""
    orders = defaultdict(list)
    for ticket in (entry.ticket for entry in inquiry.ledger.answered if entry.ticket):
        orders[ticket.round].append(ticket.order)
    return +Counter({round: max(own) + 1 - len(own) for round, own in orders.items()})


def estimates(inquiry: Inquiry, threshold: float, found_in_all: Sequence[float] = ()) -> list[Estimate | None]:
    """For each sought class that has enough answers. `found_in_all` are its shares of the whole output."""
    (probabilities, chances), population, fitted = inquiry.beliefs(), inquiry.population, inquiry.fitted()
    results: list[Estimate | None] = []
    for position, key in enumerate(inquiry.ledger.keys):
        entries, found = counted_for(inquiry, key), np.zeros(len(chances), bool)
        if fitted and key in inquiry.decided:
            found = decisions_of(fitted.posterior.latents, threshold)[inquiry.decided.index(key)]
        found = np.where(chances == 0, probabilities[position] == 1, found)
        pool = Pool(population.sizes, chances, probabilities[position], found, population.count)
        is_same = len(found_in_all) and all(
            each.ticket and each.ticket.pool == population.pool_digest for each in entries
        )
        if sum(entry.is_certain for entry in entries) < FEWEST:
            results.append(None)
        else:
            answers = _answers(inquiry, entries, key, threshold, pool)
            results.append(estimate(answers, pool, found_in_all[position] if is_same else None))
    return results


def _answers(inquiry: Inquiry, entries: Sequence[Entry], key: str, threshold: float, pool: Pool) -> Answers:
    now = inquiry.size, inquiry.population.count, inquiry.marked(key)
    drawn = [entry.ticket.drawn(entry.position_of(key) or 0, *now) for entry in entries if entry.ticket]
    weights, trusts, means, guesses = np.transpose(drawn)
    truths = np.array([entry.answer == key if entry.is_certain else np.nan for entry in entries], float)
    waiting = {entry.ticket.round for entry in inquiry.ledger.questions if entry.ticket and not entry.answer}
    numbers = np.array([entry.ticket.round for entry in entries if entry.ticket])
    rounds = np.where(np.isin(numbers, [*waiting, *_skipped(inquiry)]), -1 - np.arange(len(numbers)), numbers)
    if not (fitted := inquiry.fitted()) or key not in inquiry.decided:
        return Answers(truths, rounds, weights, trusts, means, guesses, guesses, np.zeros(len(entries), bool))
    # One that could not be told taught nothing, so the pool's own figures are held out already.
    ids = [int(entry.spot.ids[0]) for entry in entries]
    places = inquiry.population.positions(np.array(ids))
    probabilities = np.where(places < 0, guesses, pool.probabilities[places])
    found = np.where(places < 0, guesses > 0.5, pool.found[places])
    column_of = {int(entry.spot.ids[0]): column for column, entry in enumerate(fitted.questions)}
    columns, row = np.array([column_of.get(id, -1) for id in ids]), inquiry.decided.index(key)
    (latents, held_out), is_taught = fitted.posterior.held_out, columns >= 0
    probabilities[is_taught] = held_out[row, columns[is_taught]]
    found[is_taught] = decisions_of(latents, threshold)[row, columns[is_taught]]
    return Answers(truths, rounds, weights, trusts, means, guesses, probabilities, found)


def stated(figures: Estimate | None, count: float, hectares: float | None) -> dict[str, Any]:
    """Under the keys of find's summary."""
    share = figures and figures.share
    named: dict[str, Figure | None] = {
        "share": share,
        "estimated_count": share and share.times(count),
        "miss_rate": figures and figures.miss_rate,
        "precision": figures and figures.precision,
    }
    summary: dict[str, Any] = {"false_alarm_rate": figures and figures.false_alarm_rate}
    for name, figure in named.items():
        summary |= {name: figure and figure.value, f"{name}_interval": figure and figure.interval}
    for name in ("miss_rate", "precision"):  # a figure that might be nearly anything would only mislead
        interval = summary[f"{name}_interval"]
        summary[name] = None if interval and interval[1] - interval[0] > _VAGUE else summary[name]
    area = share.times(hectares) if share and hectares else None
    return summary | {"estimated_area_ha": area and area.value, "estimated_area_interval_ha": area and area.interval}


def account(inquiry: Inquiry, figures: Sequence[Estimate | None], precision: float) -> dict[str, Any]:
    """The answers, and the advice. Of several classes, it is for the largest margin among those of a twentieth."""
    answered, keys = inquiry.ledger.answered, inquiry.ledger.keys
    tally = Counter(entry.answer if entry.answer in (*keys, UNSURE) else NONE for entry in answered)
    known = [(key, each.share) for key, each in zip(keys, figures, strict=True) if each]
    largest = max((share.value for _, share in known), default=0)
    major = [(key, share) for key, share in known if share.value >= min(0.05, largest) and share.value > 0]
    needs = [more_needed(share, len(counted_for(inquiry, key)), precision) or 0 for key, share in major]
    return {
        "answered": len(answered),
        "members": sum(tally[key] for key in keys),
        "others": tally[NONE],
        "cannot_tell": tally[UNSURE],
        "unanswered": len(inquiry.ledger.questions) - len(answered),
        "picked": len(inquiry.ledger.picked),
        "margin": max((relative_margin(share) for _, share in major), default=None),
        "wanted_margin": precision,
        "more_needed": min(max(needs), max(inquiry.population.count - len(answered), 0)) if needs else None,
        "recent": _RECENT,
        "changed": _changed(inquiry),
    }


def _changed(inquiry: Inquiry) -> float | None:
    """By the last few answers: one minus the overlap of what was found before them and what is now."""
    decided, recent = set(inquiry.decided), inquiry.ledger.answered[-_RECENT:]
    if sum(entry.is_certain and not decided.isdisjoint(entry.asked) for entry in recent) <= _RECENT / 2:
        return None
    sizes, found = inquiry.population.sizes, []
    for fitted in (inquiry.fitted(_RECENT), inquiry.fitted()):
        assert fitted is not None
        threshold = threshold_of(fitted.posterior, sizes, inquiry.settings) if len(inquiry.decided) == 1 else 0
        found.append(decisions_of(fitted.posterior.latents, threshold)[np.array(inquiry.decided) != NONE])
    return float(((found[0] != found[1]) @ sizes).sum() / max(((found[0] * 1 + found[1]) @ sizes).sum(), 1e-300))


def _heavy(inquiry: Inquiry, key: str, figures: Estimate | None) -> list[int]:
    if figures is None or key not in inquiry.decided or not figures.share.value:
        return []
    pairs = zip(counted_for(inquiry, key), figures.corrections, strict=True)
    least = max(_HEAVY * figures.share.value, (figures.share.margin or 0) / 2)
    return [entry.number for entry, correction in pairs if abs(correction) > least]


def caveats(inquiry: Inquiry, figures: Sequence[Estimate | None]) -> Iterator[str]:
    ledger, unit, apart = inquiry.ledger, inquiry.source.unit, _pools_of_other_data(inquiry)
    if count := sum(entry.ticket.pool in apart for entry in ledger.answered if entry.ticket):
        how = "under another `mask` or `area`, or with other bands" if unit == "pixel" else "when the table has grown"
        yield (
            f"{counted(count, 'answer')} came from questions about other {unit}s than these, as {how}. "
            "Those teach the model, and stay out of the estimates."
        )
    if len(figures) > 1 and any(figures) and inquiry.opened.marked_among:
        yield f"The true sizes and errors are of the {inquiry.population.count:,} rows that are not marked."
    if ledger.answered and not all(figures):
        lacking = listed(name for name, each in zip(ledger.sought, figures, strict=True) if not each)
        whose = f"for {lacking} " * any(figures)
        yield f"An estimate {whose}takes {FEWEST} answers to limen's own questions, other than 'cannot tell'."
    heavy = {number for pair in zip(ledger.keys, figures, strict=True) for number in _heavy(inquiry, *pair)}
    if heavy:
        yield (
            f"The interval rests much on a surprise, at question{'s' * (len(heavy) > 1)} {listed(sorted(heavy), 6)}. "
            "Correct an answer that was a slip; if it is right, add examples like it."
        )
    if count := _skipped(inquiry).total():
        yield (
            f"{counted(count, 'question')} skipped or deleted: the estimates hold only if that had nothing to do with "
            "their answers. Answer all, and a hard one with 'cannot tell'."
        )
    strays = sum(entry.answer == NONE and len(entry.asked) > 1 for entry in ledger.answered)
    if strays and len(inquiry.decided) > 1 and NONE not in inquiry.decided:
        yield (
            f"{counted(strays, 'answer')} named none of the classes, yet every {unit} was given one. To allow for "
            "the rest, name the classes with `class_`."
        )
