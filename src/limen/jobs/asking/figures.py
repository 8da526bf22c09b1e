"""What the answers say: each class's size, the errors of what is found, and whether to go on asking."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from limen.assess.accuracy import Figure
from limen.assess.sequential import FEWEST, Answers, Estimate, Pool, estimate, more_needed
from limen.core.phrases import counted, listed
from limen.core.records import Array
from limen.jobs.asking.inquiry import Inquiry
from limen.jobs.asking.ledger import NONE, UNSURE, Entry
from limen.maths.find.answers.learn import decisions_of, threshold_of

_SAME_SIZE = 0.02  # data whose size differs by less, as when a few rows have been labelled since, is the same
_RECENT = 10  # answers, by which it is judged whether the model still changes


def counted_for(inquiry: Inquiry, key: str) -> list[Entry]:
    """The answers that are a probability sample of this data, for this class."""
    return [entry for entry in inquiry.answered if entry.position_of(key) is not None and _is_of_all(inquiry, entry)]


def _is_of_all(inquiry: Inquiry, entry: Entry) -> bool:
    return entry.ticket is not None and abs(entry.ticket.population / inquiry.population.count - 1) <= _SAME_SIZE


def found_in_pool(inquiry: Inquiry, threshold: float) -> Array:
    """A row for each sought class."""
    fitted, keys = inquiry.posterior(), inquiry.keys
    found = np.zeros((len(keys), len(inquiry.population.pool.rows)), bool)
    if fitted:
        for key, own in zip(inquiry.decided, decisions_of(fitted[0].latents, threshold), strict=True):
            found[np.array(keys) == key] = own
    return found


def estimates(inquiry: Inquiry, threshold: float, found_in_all: Sequence[float] = ()) -> list[Estimate | None]:
    """For each sought class that has enough answers. `found_in_all` are its shares of the whole output."""
    (probabilities, chances), found = inquiry.beliefs(), found_in_pool(inquiry, threshold)
    sizes, fitted, results = np.asarray(inquiry.population.pool.weights), inquiry.posterior(), []
    found[:, chances == 0] = probabilities[:, chances == 0] == 1
    column_of = {int(entry.spot.ids[0]): column for column, entry in enumerate(fitted[1])} if fitted else {}
    for position, key in enumerate(inquiry.keys):
        entries = counted_for(inquiry, key)
        if sum(entry.is_certain for entry in entries) < FEWEST:
            results.append(None)
            continue
        tickets = [entry.ticket for entry in entries if entry.ticket]
        drawn = np.array(
            [each.drawn(entry.position_of(key) or 0) for each, entry in zip(tickets, entries, strict=True)]
        )
        truths = np.array([entry.answer == key if entry.is_certain else np.nan for entry in entries], float)
        # One that could not be told taught nothing, so the pool's own figures are held out already.
        places = inquiry.positions_in_pool(np.array([ticket.id for ticket in tickets]))
        held_out = np.where(places < 0, drawn[:, 3], probabilities[position, places])
        is_found = np.where(places < 0, held_out > 0.5, found[position, places])
        if fitted and key in inquiry.decided:
            columns, row = np.array([column_of.get(ticket.id, -1) for ticket in tickets]), inquiry.decided.index(key)
            latents, chance = fitted[0].held_out
            held_out[columns >= 0] = chance[row, columns[columns >= 0]]
            is_found[columns >= 0] = decisions_of(latents, threshold)[row, columns[columns >= 0]]
        else:
            held_out, is_found = drawn[:, 3], np.zeros(len(entries), bool)
        pool = Pool(sizes / sizes.sum(), chances, probabilities[position], found[position], inquiry.population.count)
        is_same_pool = len(found_in_all) and all(ticket.pool == inquiry.pool_digest for ticket in tickets)
        answers = Answers(truths, *drawn.T, held_out, is_found)  # type: ignore[call-arg]
        results.append(estimate(answers, pool, found_in_all[position] if is_same_pool else None))
    return results  # type: ignore[return-value]


def stated(figures: Estimate | None, count: float, hectares: float | None) -> dict[str, Any]:
    """Under the keys of find's summary."""
    share = figures and figures.share
    named: dict[str, Figure | None] = {
        "share": share,
        "estimated_count": share and share.times(count),
        "miss_rate": figures and figures.miss_rate,
        "precision": figures and figures.precision,
    }
    summary = {name: figure and figure.value for name, figure in named.items()}
    summary |= {f"{name}_interval": figure and figure.interval for name, figure in named.items()}  # type: ignore[misc]
    area = share.times(hectares) if share and hectares else None
    summary |= {"estimated_area_ha": area and area.value, "estimated_area_interval_ha": area and area.interval}  # type: ignore[dict-item]
    return summary | {"false_alarm_rate": figures and figures.false_alarm_rate}


def account(inquiry: Inquiry, figures: Sequence[Estimate | None], precision: float) -> dict[str, Any]:
    """The answers, and the advice. Of several classes, it is for the largest margin among those of a twentieth."""
    answered, keys = inquiry.answered, inquiry.keys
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
        "margin": max(((share.margin or 0) / share.value for _, share in major), default=None),
        "wanted_margin": precision,
        "more_needed": max(needs, default=None),
        "recent": _RECENT,
        "changed": _changed(inquiry),
    }


def _changed(inquiry: Inquiry) -> float | None:
    """By the last few answers: one minus the overlap of what was found before them and what is now."""
    if len(inquiry.answered) < _RECENT or inquiry.prior() is None:
        return None
    sizes, found = np.asarray(inquiry.population.pool.weights), []
    for fitted in (inquiry.posterior(_RECENT), inquiry.posterior()):
        assert fitted is not None
        threshold = threshold_of(fitted[0], sizes, inquiry.settings) if len(inquiry.decided) == 1 else 0
        found.append(decisions_of(fitted[0].latents, threshold)[np.array(inquiry.decided) != NONE])
    return float(((found[0] != found[1]) @ sizes).sum() / max(((found[0] * 1 + found[1]) @ sizes).sum(), 1e-300))


def caveats(inquiry: Inquiry, figures: Sequence[Estimate | None]) -> Iterator[str]:
    answered, unit = inquiry.answered, inquiry.source.unit
    if apart := [entry for entry in answered if not _is_of_all(inquiry, entry)]:
        yield (
            f"{counted(len(apart), 'answer')} came from questions about more or fewer {unit}s than these, as under "
            "another `mask` or `area`. Those teach the model, and stay out of the estimates."
        )
    if answered and not all(figures):
        some = listed(name for name, each in zip(inquiry.sought, figures, strict=True) if not each) * any(figures)
        yield f"An estimate {f'for {some} ' * bool(some)}takes {FEWEST} answers to limen's own questions."
    lasts = {entry.ticket.round: entry.ticket.order for entry in answered if entry.ticket}
    skipped = [
        entry.number
        for entry in inquiry.ledger.questions
        if entry.ticket and not entry.answer and entry.ticket.order < lasts.get(entry.ticket.round, 0)
    ]
    if skipped:
        yield (
            f"{counted(len(skipped), 'question')} skipped ({listed(skipped, 6)}) {'are' if len(skipped) > 1 else 'is'} "
            "taken to be like the others. If they were skipped for being hard, answer them with 'cannot tell'."
        )
    if (
        (strays := sum(entry.answer == NONE for entry in answered))
        and len(inquiry.decided) > 1
        and NONE not in inquiry.decided
    ):
        yield (
            f"{counted(strays, 'answer')} named none of the classes, yet every {unit} was given one. To allow for "
            "the rest, name the classes with `class_`."
        )
