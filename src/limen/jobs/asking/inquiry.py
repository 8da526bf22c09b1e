"""A source, its pool and its ledger; and the model that follows from those, whatever order they came in."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from limen.core.records import UNDECIDED, Array, Doubles, require
from limen.core.sample import Sample
from limen.core.threads import one_blas_thread
from limen.data.opening import open_source
from limen.data.options import LabelOptions
from limen.data.questions.population import open_population
from limen.data.run import Run
from limen.data.source import Draw, Settled
from limen.jobs.asking.ledger import Entry, Ledger
from limen.jobs.asking.teaching import FEWEST, Picked, rows_of, taught_examples, with_picked, without_erased
from limen.jobs.asking.words import NONE, key_of
from limen.jobs.job import Job
from limen.jobs.learning import learn_to_find
from limen.maths.find.answers import design
from limen.maths.find.answers.learn import refuse_idle
from limen.maths.find.answers.process import Posterior, Prior
from limen.maths.find.answers.refinement import Inputs
from limen.maths.find.learn import QUOTA
from limen.maths.find.model import Finder
from limen.maths.find.settings import FindSettings
from limen.maths.find.statistics.ensemble import Ensemble
from limen.maths.find.statistics.learners import LEARNERS

Kept = TypeVar("Kept")

_NO_IDS = np.empty(0, np.int64)
_STRAYS = 3  # answers of "none of these", from which not every row is given a class; fewer may be slips


class Fitted(NamedTuple):
    """A posterior, whose first answers are those of the `questions`. Some of those leave the class to be `guessed`."""

    posterior: Posterior
    questions: list[Entry]
    guessed: dict[Entry, int]


class Inquiry:
    """`run` is replaced for each step, since workers and staged outputs last only that long."""

    def __init__(self, job: Job, output: Any = None) -> None:
        self.run: Run = job
        self.arguments, self.settings, labels = job.arguments, job.options(FindSettings), job.options(LabelOptions)
        refuse_idle(self.settings)
        self.source = open_source(job.arguments["data"], {**job.arguments, "output": output}, job)
        is_blank = labels.examples is None and (labels.label is None or self.source.unit == "pixel")
        for name in ("label", "layer", "examples_crs", "not_", "group", "selection") if is_blank else ():
            require(not getattr(labels, name), f"`{name}` describes examples, and none were given; give `examples`")
        quota = QUOTA._replace(labelled=0) if is_blank else QUOTA
        self.opened = self.source.draw(labels, quota, self.settings.seed, job)
        self.population = open_population(self.source, self.opened, self.settings.seed, job)
        classes = labels.named if is_blank else self.opened.sample.classes
        given = classes if is_blank else classes[: self.opened.sample.sought]
        self.ledger = Ledger(classes, given, is_fixed=bool(labels.named))
        self.without_data: set[int] = set()  # the ids of questions that lie where there is none now
        self._kept: dict[str, tuple[Any, Any]] = {}
        self._rows: dict[Entry, Sample] = {}
        self._erased: dict[Entry, tuple[Array, Array]] = {}

    def _keep(self, name: str, state: Any, make: Callable[[], Kept]) -> Kept:
        """Made again only when the state that it depends on has changed."""
        if name not in self._kept or self._kept[name][0] != state:
            self._kept[name] = state, make()
        return self._kept[name][1]

    def _rows_of(self, entry: Entry) -> Sample:
        if entry not in self._rows:
            self._rows[entry] = rows_of(entry.spot.ids, self.population, self.run)
        return self._rows[entry]

    def lacking_data(self, picked: Sequence[Entry]) -> list[Entry]:
        return [entry for entry in picked if not len(self._rows_of(entry).rows)]

    def example_rows(self, key: str) -> Array:
        """Those that were given or picked for a class, without any that only stand in for more."""
        sample = self.given.sample
        labels = [label for label, name in enumerate(sample.classes[: sample.sought]) if key_of(name) == key]
        picked = (self._rows_of(entry).rows for entry in self.ledger.picked if entry.answer == key)
        return np.concatenate([sample.rows[np.isin(sample.labels, labels)], *picked])

    @property
    def given(self) -> Draw:
        """What is left of the examples that it was `opened` with."""
        return self._keep("given", self.ledger.erasures, lambda: without_erased(self.opened, *self._all_erased()))

    def erased_by(self, entry: Entry) -> tuple[Array, Array]:
        """The ids of examples, and of counter-examples."""
        if entry not in self._erased:
            self._erased[entry] = self.source.examples_on(entry.spot.ids)
        return self._erased[entry]

    def _all_erased(self) -> list[Array]:
        parts = [self.erased_by(entry) for entry in self.ledger.erasures]
        return [np.unique(np.concatenate([_NO_IDS, *(part[side] for part in parts)])) for side in (0, 1)]

    @property
    def _given_rows(self) -> Counter[str]:
        sample = self.given.sample
        counts = np.bincount(sample.labels[sample.examples]).tolist()
        return Counter(dict(zip(map(key_of, sample.classes), counts, strict=False)))

    @property
    def size(self) -> int:
        """Of the data, with any rows that are marked in it."""
        return self.opened.marked_among or self.population.count

    def marked(self, key: str) -> int:
        """How many rows of the table itself are marked as examples of a class."""
        return dict(zip(map(key_of, self.opened.sample.classes), self.opened.marked, strict=False)).get(key, 0)

    @property
    def _teachers(self) -> list[Entry]:
        """What was picked; and for a class that has only a few single examples, the first answers that name it."""
        teachers, counts, keys = self.ledger.picked, self._given_rows, self.ledger.keys
        for entry in teachers:
            counts[entry.answer or ""] += len(entry.spot.ids)
        for entry in (entry for entry in self.ledger.answered if entry.answer in keys):
            if counts[entry.answer or ""] < FEWEST and len(self._rows_of(entry).rows):
                counts[entry.answer or ""] += 1
                teachers.append(entry)
        return teachers

    @property
    def draw(self) -> Draw | None:
        """The examples and their sample, once there are any."""

        def make() -> Draw | None:
            picked = [
                Picked(self._rows_of(each), each.answer or "", each.name, 0 if each.ticket else len(each.spot.ids))
                for each in teachers
            ]
            draw = with_picked(self.given, picked, self.ledger.sought, is_closed)
            return draw if len(draw.sample.examples) else None

        teachers = self._teachers
        strays = sum(entry.answer == NONE and len(entry.asked) > 1 for entry in self.ledger.entries)
        is_closed = self.given.sample.closed and strays < _STRAYS and all(each.answer != NONE for each in teachers)
        return self._keep("draw", (teachers, self.ledger.erasures, is_closed), make)

    @property
    def decided(self) -> list[str]:
        """The key of each of the model's classes, in the order of its latents."""
        if self.draw is None:
            return []
        sample = self.draw.sample
        keys = [key_of(name) for name in sample.classes[: sample.sought]]
        return keys if len(keys) == 1 or sample.closed else [NONE, *keys]

    def prior(self, settings: FindSettings | None = None) -> Prior | None:
        """From the examples alone. Answers start from the default threshold, whatever the user's will be."""

        def make() -> Prior | None:
            if (draw := self.draw) is None:
                return None
            self.run.progress("Learning", None)
            model = learn_to_find(draw, self.arguments, settings or plain)
            if isinstance(model, Finder) and not isinstance(model.statistic, Ensemble):
                # There are more columns than rows. Still, only the learned statistic has a likeness to start from.
                model = learn_to_find(draw, self.arguments, settings or plain, LEARNERS["auto"])
            with one_blas_thread():
                return Prior(model, self.population.pool)

        plain = FindSettings(seed=self.settings.seed)
        state = self._teachers, self.ledger.erasures, self.decided
        return self._keep("prior" if settings in (None, plain) else "chosen", state, make)

    def fitted(self, without_last: int = 0) -> Fitted | None:
        if (prior := self.prior()) is None:
            return None
        answered = self.ledger.answered
        answered = answered[: len(answered) - without_last]
        return self._keep(
            "earlier" if without_last else "fitted", (prior, answered), lambda: self._fit(prior, answered)
        )

    def _fit(self, prior: Prior, answered: Sequence[Entry]) -> Fitted:
        by_id = {int(entry.spot.ids[0]): entry for entry in answered if entry.is_certain}
        inputs, ids = self._inputs(prior, np.array(list(by_id), np.int64))
        questions, decided = [by_id[id] for id in ids.tolist()], self.decided
        signs = [_signs(decided, entry.answer, entry) for entry in questions]
        guessed = {}
        for entry, own, likeness in zip(questions, signs, inputs.likeness.T, strict=True):
            # A "no" to a question about only some classes is taken for the likest of the others. Were it silent on
            # those, they would learn from the answers only where they are not, and the class asked about would spread.
            if 0 in own and -1 in own:
                guessed[entry] = int(np.where(np.equal(own, 0), likeness, -np.inf).argmax())
                own[guessed[entry]] = 1
        if questions:
            examples, keys, ranks = self._keep("examples", prior, lambda: self._examples(prior))
            kept = np.flatnonzero(ranks < len(questions))
            inputs, signs = (
                Inputs.joined([inputs, examples.take(kept)]),
                [*signs, *(_signs(decided, keys[at]) for at in kept)],
            )
        with one_blas_thread():
            return Fitted(Posterior(prior, inputs, np.reshape(signs, (-1, len(decided))).T), questions, guessed)

    def _examples(self, prior: Prior) -> tuple[Inputs, list[str], Array]:
        assert self.draw is not None
        picked, sample = range(len(self.given.names), len(self.given.names) + len(self.ledger.picked)), self.draw.sample
        if len(answers := range(picked.stop, len(self.draw.names))):  # which the process has as answers already
            sample = sample.take(np.flatnonzero(~np.isin(np.asarray(sample.groups), answers)))
        sample, keys, ranks = taught_examples(sample, picked, self.settings.seed)
        if not keys:
            return prior.pool.take(ranks), keys, ranks
        return prior.inputs(sample), keys, ranks

    def _inputs(self, prior: Prior, ids: Array) -> tuple[Inputs, Array]:
        """Of those that have data, and their ids."""
        positions = self.population.positions(ids)
        parts, beyond = [prior.pool.take(positions[positions >= 0])], np.sort(ids[positions < 0])
        if len(beyond):
            rows = self._keep("beyond", beyond.tolist(), lambda: self.population.pick(beyond, self.run))
            parts, beyond = [*parts, *([prior.inputs(rows)] if len(rows.rows) else [])], np.asarray(rows.ids)
        return Inputs.joined(parts), np.r_[ids[positions >= 0], beyond]

    def beliefs(self) -> tuple[Doubles, Doubles]:
        """For the pool: each sought class's probabilities, which are 0 or 1 once known; and a question's chances."""
        keys, sizes, fitted = self.ledger.keys, self.population.sizes, self.fitted()
        probabilities = np.full((len(keys), len(sizes)), 0.5 / len(keys) * (fitted is None))
        for position, key in enumerate(keys):
            if fitted and key in self.decided:
                probabilities[position] = fitted.posterior.probabilities[self.decided.index(key)]
        known = [entry for entry in self.ledger.entries if entry.is_certain and len(entry.spot.ids) == 1]
        positions = self.population.positions(np.array([entry.spot.ids[0] for entry in known], np.int64))
        truths = np.array([[entry.answer == key for entry in known] for key in keys], bool)
        probabilities[:, positions[positions >= 0]] = truths[:, positions >= 0]
        open_sizes = sizes * ~np.isin(np.arange(len(sizes)), positions)
        if fitted and open_sizes.any():
            return probabilities, design.chances(fitted.posterior.probabilities, fitted.posterior.variances, open_sizes)
        return probabilities, open_sizes / (open_sizes.sum() or 1)

    def revoked(self) -> Settled:
        """Where any counter-examples that were given have been erased, or drawn over with a class."""
        classes = set(self.decided) - {NONE}
        over = (entry.spot.ids for entry in self.ledger.picked if entry.answer in classes)
        ids = np.sort(np.concatenate([self._all_erased()[1], *over]))
        return Settled(ids, np.full(len(ids), UNDECIDED, np.uint8))

    def settled(self) -> Settled | None:
        """Single answers stand in the output, and so do shapes that are of no class."""
        decided = self.decided if len(self.decided) > 1 else [NONE, *self.decided]
        ids, decisions = [], []
        for entry in sorted(self.ledger.entries, key=lambda entry: len(entry.spot.ids) > 1):
            key = entry.answer if entry.answer in decided else NONE
            is_clear = entry.is_certain and key in decided and all(_signs(decided, entry.answer, entry))
            if is_clear and (len(entry.spot.ids) == 1 or key == NONE):
                ids.append(entry.spot.ids)
                decisions.append(np.full(len(entry.spot.ids), decided.index(key or ""), np.uint8))
        for entry, position in fitted.guessed.items() if (fitted := self.fitted()) else ():
            ids.append(entry.spot.ids)
            decisions.append(np.array([position], np.uint8))
        if not ids:
            return None
        unique, firsts = np.unique(np.concatenate(ids), return_index=True)
        return Settled(unique, np.concatenate(decisions)[firsts])


def _signs(decided: Sequence[str], answer: str | None, question: Entry | None = None) -> list[int]:
    """For each of these classes. An answer of "no" says nothing of one that its question was not about."""
    if answer == NONE and question is not None and question.ticket:
        asked = [key == NONE or question.position_of(key) is not None for key in decided]
        return [int(all(asked)) if key == NONE else -own for key, own in zip(decided, asked, strict=True)]
    return [1 if key == (answer if answer in decided else NONE) else -1 for key in decided]
