"""Draw a round of questions, each with its ticket."""

import numpy as np

from limen.core.records import require
from limen.data.questions.population import Spot
from limen.data.questions.ticket import Ticket, digest
from limen.jobs.asking.inquiry import Inquiry
from limen.jobs.asking.ledger import Entry
from limen.maths.find.answers import design
from limen.maths.find.answers.design import MOST_ANSWERS


def draw_questions(inquiry: Inquiry, count: int) -> list[Entry]:
    """So many, or as many as there are rows left. They are added to the ledger."""
    ledger, population, pool = inquiry.ledger, inquiry.population, inquiry.population.pool
    asked, answered = len(ledger.questions), len(ledger.answered)
    require(isinstance(count, int | np.integer) and count > 0, f"`n` is {count!r}; give a whole number from 1 up")
    require(
        answered + count <= MOST_ANSWERS,
        f"a study takes {MOST_ANSWERS:,} answers; for more, see `limen sample`, or `limen fit` on those that you have",
    )
    probabilities, chances = inquiry.beliefs()
    if not (count := min(count, int(np.count_nonzero(chances)))):
        return []
    rng, sizes = np.random.default_rng([inquiry.settings.seed, asked]), population.sizes
    drawn, included = design.draw(chances, probabilities, count, rng)
    ids, means = np.asarray(pool.ids)[drawn], probabilities @ sizes
    trust, entries = design.trust(probabilities, sizes, chances, answered), []
    first = ledger.next_number(of_questions=True)
    for order, (position, id, chance) in enumerate(zip(drawn, ids.tolist(), included, strict=True)):
        ticket = Ticket(
            id,
            population.grid,
            population.pool_digest,
            population.count,
            digest(ids.tolist(), asked),
            order,
            tuple(None if name is None else str(name) for name in ledger.sought),
            population.marks(pool.rows[position]),
            Ticket.packed(sizes[position] * count / chance, trust, means, probabilities[:, position]),
            inquiry.opened.marked_among,
            tuple(map(inquiry.marked, ledger.keys)) if inquiry.opened.marked_among else (),
        )
        entries.append(Entry(first + order, Spot(np.array([id])), None, ticket, tuple(ledger.keys)))
    ledger.add(entries)
    return entries
