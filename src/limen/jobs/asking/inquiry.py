"""A source, its pool and its ledger; and the model that follows from those, whatever order they came in."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
from threadpoolctl import threadpool_limits

from limen.core.phrases import listed
from limen.core.records import Array, require
from limen.core.sample import Sample, random_keys
from limen.data.memory import as_input
from limen.data.opening import open_source
from limen.data.options import LabelOptions
from limen.data.questions.population import KEY, Spot, open_population
from limen.data.questions.ticket import Ticket, digest, is_same_row, marks_of, telling_columns
from limen.data.run import Run
from limen.data.source import Draw, Settled
from limen.data.tables.parse.labels import label_key
from limen.jobs.asking.ledger import NONE, PICKED, YES, Entry, Ledger, key_of
from limen.jobs.asking.teaching import Picked, with_picked
from limen.jobs.job import Job, answer_files
from limen.jobs.learning import learn_to_find
from limen.maths.find.answers import design
from limen.maths.find.answers.learn import refuse_idle
from limen.maths.find.answers.process import Posterior, Prior
from limen.maths.find.answers.refinement import Inputs
from limen.maths.find.learn import QUOTA
from limen.maths.find.settings import FindSettings
from limen.maths.find.statistics.learners import LEARNERS

Kept = TypeVar("Kept")

MOST_QUESTIONS = 2_000  # the process takes time as the cube of its answers
_MOST_OF_A_SHAPE, _MOST_PICKED = 300, 200  # rows that teach the examples' model; picks that teach the process too
_EXAMPLES_TAUGHT = 10  # to the process, and never more than there are answers: being chosen, they would flatter it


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
        self._draw = self.source.draw(
            labels, QUOTA._replace(labelled=0) if is_blank else QUOTA, self.settings.seed, job
        )
        self.population = open_population(self.source, self._draw, self.settings.seed, job)
        sample = self._draw.sample
        self._given = list(labels.named if is_blank else sample.classes[: sample.sought])
        self._is_fixed, self._is_open = bool(labels.named), bool(labels.named + labels.not_)
        self.ledger = Ledger([*self._given, *(() if is_blank else sample.classes)])
        self._kept: dict[str, tuple[Any, Any]] = {}
        self._rows: dict[Entry, Sample] = {}
        self._read([as_input(file, "answers") for file in answer_files(job.arguments["answers"])])

    @property
    def sought(self) -> list[Any]:
        """The names of the classes. Unless `class_` names them, they are all that have examples."""
        keys = dict.fromkeys([*map(key_of, self._given), *(entry.answer for entry in self.ledger.picked)])
        names = self._given if self._is_fixed else [self.ledger.names[key] for key in keys if key in self.ledger.names]
        return names or [None]

    @property
    def keys(self) -> list[str]:
        return [key_of(name) for name in self.sought]

    @property
    def answered(self) -> list[Entry]:
        """The questions that have an answer and lie on data, in the order in which they were asked."""
        questions = sorted((entry for entry in self.ledger.questions if entry.answer), key=lambda entry: entry.number)
        return questions

    def _read(self, files: Sequence[Any]) -> None:
        read = [(str(file), self.population.read(file)) for file in files]
        typed = [line for _, lines in read for line in lines if line.answer and line.key.lower() == PICKED]
        added = [line.answer for line in typed if label_key(line.answer) != "none of these"]
        for name in added:
            self.ledger.learn_name(None if name == YES else int(name) if name.isdecimal() else name)
        sought = self.keys if self._is_fixed else list(dict.fromkeys([*map(key_of, self._given), *map(key_of, added)]))
        if not sought:
            sought = [self.ledger.learn_name(None)]
        for file, lines in read:
            entries = list(self.ledger.entries_in(lines, file, sought))
            self._require_own(entries, file)
            self.ledger.add(entries)
        self.require_data(self.ledger.picked)

    def _require_own(self, entries: Sequence[Entry], file: str) -> None:
        """That the questions were about this data, and are still where they were asked."""
        questions = [(entry, entry.ticket) for entry in entries if entry.ticket]
        data, what = self.source.data.name, "scene" if self.source.unit == "pixel" else "table"

        def refuse(wrong: list[Entry], fault: str) -> None:
            numbers = listed(entry.number for entry in wrong)
            require(not wrong, f"{file}: {'questions' if len(wrong) > 1 else 'question'} {numbers} {fault}")

        elsewhere = f"came from another {what} than {data}; give the data that `limen ask` had"
        refuse([entry for entry, ticket in questions if ticket.grid != self.population.grid], elsewhere)
        refuse(
            [entry for entry, ticket in questions if entry.spot.ids.tolist() != [ticket.id]],
            f"no longer {'lie' if len(questions) > 1 else 'lies'} where limen asked; undo the move, or clear the "
            f"{KEY} to keep the answer as an example",
        )
        found = self.rows_at(np.array([ticket.id for _, ticket in questions], np.int64))
        rows = dict(zip(np.asarray(found.ids).tolist(), found.rows, strict=True))
        refuse(
            [
                entry
                for entry, ticket in questions
                if (ticket.id in rows and not is_same_row(ticket, rows[ticket.id], found.features))
                or (ticket.id not in rows and what == "table")
            ],
            f"had other values than {data} has there, as "
            + ("on another date or in other bands" if what == "scene" else "when rows are sorted, added or removed")
            + "; give the data that `limen ask` had",
        )

    def rows_at(self, ids: Array) -> Sample:
        """From the pool if they are all in it, which spares reading."""
        pool, ids = self.population.pool, np.unique(ids)
        positions = self.positions_in_pool(ids)
        return pool.take(positions) if (positions >= 0).all() else self.population.pick(ids, self.run)

    def positions_in_pool(self, ids: Array) -> Array:
        """Or -1."""
        held = np.asarray(self.population.pool.ids)
        order = self._keep("order", None, lambda: np.argsort(held))
        positions = order[np.searchsorted(held, ids, sorter=order).clip(max=len(held) - 1)]
        return np.where(held[positions] == ids, positions, -1)

    def require_data(self, picked: Sequence[Entry]) -> None:
        lost = [entry.name for entry in picked if not len(self._rows_of(entry).rows)]
        require(not lost, f"{listed(lost)} {'lie' if len(lost) > 1 else 'lies'} outside the data or on nodata")

    def _rows_of(self, entry: Entry) -> Sample:
        """Of a shape, a bounded draw. A single pixel brings the likest half of its neighbours."""
        if entry not in self._rows:
            ids = entry.spot.ids
            if len(ids) == 1:
                rows = self.population.pick(self.population.around(int(ids[0])), self.run)
                own = rows.rows[np.asarray(rows.ids) == ids[0]].astype(float)
                distances = np.nansum(np.square((rows.rows - own[:1]) / self._spreads), axis=1) if len(own) else ()
                order = np.lexsort((distances, np.asarray(rows.ids) != ids[0])) if len(own) else np.empty(0, int)
                self._rows[entry] = rows.take(order[: (len(order) + 1) // 2])
            else:
                drawn = np.sort(ids[np.argsort(random_keys(ids, 0))[:_MOST_OF_A_SHAPE]])
                self._rows[entry] = self.population.pick(drawn, self.run)
        return self._rows[entry]

    @property
    def _spreads(self) -> Array:
        return self._keep("spreads", None, lambda: np.nanstd(self.population.pool.rows[:2_000], axis=0) + 1e-30)

    def _keep(self, name: str, state: Any, make: Callable[[], Kept]) -> Kept:
        """Made again only when the state that it depends on has changed."""
        if name not in self._kept or self._kept[name][0] != state:
            self._kept[name] = state, make()
        return self._kept[name][1]  # type: ignore[no-any-return]

    @property
    def _teachers(self) -> list[Entry]:
        """What was picked; and for a class with no example, its first answer."""
        teachers, sample = self.ledger.picked, self._draw.sample
        known = {key_of(sample.classes[label]) for label in np.unique(sample.labels[sample.examples])}
        for key in (key for key in self.keys if key not in known | {entry.answer for entry in teachers}):
            teachers += [entry for entry in self.answered if entry.answer == key and len(self._rows_of(entry).rows)][:1]
        return teachers

    @property
    def draw(self) -> Draw | None:
        """The examples and their sample, once there are any."""

        def make() -> Draw | None:
            picked = [Picked(self._rows_of(entry), entry.answer or "", entry.name) for entry in teachers]
            is_closed = not self._is_open and all(each.key != NONE for each in picked)
            draw = with_picked(self._draw, picked, self.sought, is_closed)
            return draw if len(draw.sample.examples) else None

        teachers = self._teachers
        return self._keep("draw", teachers, make)

    def prior(self, settings: FindSettings | None = None) -> Prior | None:
        """From the examples alone. Answers start from the default threshold, whatever the user's will be."""

        def make() -> Prior | None:
            if (draw := self.draw) is None:
                return None
            self.run.progress("Learning", None)
            # Only the default statistic has a likeness, so it is used even where there are more columns than rows.
            is_wide = len(draw.sample.unlabelled) < 4 * len(draw.sample.features) and draw.sample.places is None
            model = learn_to_find(draw, self.arguments, settings or plain, LEARNERS["auto"] if is_wide else None)
            with threadpool_limits(1, "blas"):
                return Prior(model, self.population.pool)

        plain = FindSettings(seed=self.settings.seed)
        return self._keep("prior" if settings in (None, plain) else "chosen", self._teachers, make)

    @property
    def decided(self) -> list[str]:
        """The key of each of the model's classes, in the order of its latents."""
        sample = self.draw.sample if self.draw else None
        keys = [key_of(name) for name in sample.classes[: sample.sought]] if sample else []
        return keys if len(keys) < 2 or (sample and sample.closed) else [NONE, *keys]

    def posterior(self, without_last: int = 0) -> tuple[Posterior, list[Entry]] | None:
        """And the questions that it learned from, which are its first answers."""
        prior, answered = self.prior(), self.answered
        answered = answered[: len(answered) - without_last]

        def make() -> tuple[Posterior, list[Entry]]:
            assert prior is not None
            by_id = {int(entry.spot.ids[0]): entry for entry in answered if entry.is_certain}
            inputs, ids = self._inputs(prior, np.array(list(by_id), np.int64))
            taught = [by_id[id] for id in ids.tolist()]
            parts, signs = [inputs], [self._signs(entry.answer, entry) for entry in taught]
            if taught:
                more, keys, ranks = self._keep("taught", prior, lambda: self._examples_taught(prior))
                kept = np.flatnonzero(ranks < len(taught))
                parts, signs = [inputs, more.take(kept)], [*signs, *(self._signs(keys[at]) for at in kept)]
            with threadpool_limits(1, "blas"):
                return Posterior(prior, Inputs.joined(parts), np.reshape(signs, (-1, len(self.decided))).T), taught

        return prior and self._keep(f"posterior {bool(without_last)}", (prior, answered), make)

    def _inputs(self, prior: Prior, ids: Array) -> tuple[Inputs, Array]:
        """Of those that have data, and their ids."""
        positions = self.positions_in_pool(ids)
        inputs, beyond = prior.pool.take(positions[positions >= 0]), np.sort(ids[positions < 0])
        if not len(beyond):
            return inputs, ids
        rows = self._keep("beyond", beyond.tolist(), lambda: self.population.pick(beyond, self.run))
        parts = [inputs, *[prior.inputs(rows) for _ in rows.rows[:1]]]
        return Inputs.joined(parts), np.r_[ids[positions >= 0], rows.ids]

    def _examples_taught(self, prior: Prior) -> tuple[Inputs, list[str], Array]:
        """One row each of a few groups of every class, and of the latest picks; and from how many answers on."""
        assert self.draw is not None
        sample, first_picked = self.draw.sample, len(self._draw.names)
        labelled = sample.labelled[np.argsort(random_keys(sample.labelled, self.settings.seed))]
        groups = labelled if sample.groups is None else sample.groups[labelled]
        firsts = np.sort(np.unique(groups, return_index=True)[1])
        rows, picks = labelled[firsts], groups[firsts] - first_picked
        is_picked = (picks >= 0) & (picks < len(self._teachers)) & (sample.groups is not None)
        labels = sample.labels[rows].clip(max=sample.sought)
        ranks = np.zeros(len(rows), int)
        for own in (labels == np.unique(labels)[:, None]) & ~is_picked:
            ranks[own] = np.arange(own.sum()) * sample.sought
        kept = np.flatnonzero(
            np.where(is_picked, picks >= len(self._teachers) - _MOST_PICKED, ranks < _EXAMPLES_TAUGHT)
        )
        keys = [key_of(sample.classes[label]) if label < sample.sought else NONE for label in labels[kept]]
        return prior.inputs(sample.take(rows[kept])), keys, ranks[kept]

    def _signs(self, answer: str | None, entry: Entry | None = None) -> list[int]:
        """A question that was answered "no" says nothing of a class that it was not about."""
        decided = self.decided
        answer = answer if answer in decided else NONE
        if answer == NONE and entry is not None and entry.answer == NONE:
            asked = [key == NONE or entry.position_of(key) is not None for key in decided]
            return [int(all(asked)) if key == NONE else -own for key, own in zip(decided, asked, strict=True)]
        return [1 if key == answer else -1 for key in decided]

    def beliefs(self) -> tuple[Array, Array]:
        """For the pool: each sought class's probabilities, which are 0 or 1 once known; and the chances of a question."""
        keys, pool = self.keys, self.population.pool
        probabilities, is_open = np.zeros((len(keys), len(pool.rows))), np.ones(len(pool.rows), bool)
        known = [entry for entry in self.ledger.entries if entry.answer and len(entry.spot.ids) == 1]
        for entry, position in zip(
            known, self.positions_in_pool(np.array([e.spot.ids[0] for e in known], int)), strict=True
        ):
            is_open[position] &= position < 0 or not entry.is_certain
        if not is_open.any():
            chances = np.zeros(len(is_open))
        elif (fitted := self.posterior()) is None:
            chances = np.asarray(pool.weights) * is_open / (np.asarray(pool.weights) @ is_open)
        else:
            chances = design.chances(fitted[0].probabilities, fitted[0].variances, np.asarray(pool.weights), is_open)
        for position, key in enumerate(keys):
            fitted = self.posterior() if key in self.decided else None
            probabilities[position] = fitted[0].probabilities[self.decided.index(key)] if fitted else 0.5 / len(keys)
        for entry, position in zip(
            known, self.positions_in_pool(np.array([e.spot.ids[0] for e in known], int)), strict=True
        ):
            if position >= 0 and entry.is_certain:
                probabilities[:, position] = [key == entry.answer for key in keys]
        return probabilities, chances

    def ask(self, count: int) -> list[Entry]:
        """Draw so many questions, or as many as there are rows left."""
        asked, pool = len(self.ledger.questions), self.population.pool
        require(isinstance(count, int | np.integer) and count > 0, f"`n` is {count!r}; give a whole number from 1 up")
        require(
            len(self.answered) + count <= MOST_QUESTIONS,
            f"a study takes {MOST_QUESTIONS:,} answers; for more, use `limen sample`, or `limen fit` on what you have",
        )
        probabilities, chances = self.beliefs()
        if not (count := min(count, np.count_nonzero(chances))):
            return []
        sizes, rng = np.asarray(pool.weights) / np.sum(pool.weights), np.random.default_rng([self.settings.seed, asked])
        drawn, included = design.draw(chances, probabilities, count, rng)
        ids, means = np.asarray(pool.ids)[drawn], probabilities @ sizes
        # Later rounds are steadier, as the model foresees and, since it is still learning, by a little more.
        doubt = (probabilities * (1 - probabilities)).sum(axis=0)[chances > 0]
        spread = np.sqrt((doubt * sizes[chances > 0] ** 2 / chances[chances > 0]).sum()) + 1e-4
        trust = np.sqrt(len(self.answered) + min(count, 10)) / spread
        columns, entries = self._keep("telling", None, lambda: telling_columns(pool.rows)), []
        for order, (position, id, chance) in enumerate(zip(drawn, ids.tolist(), included, strict=True)):
            ticket = Ticket(
                id,
                self.population.grid,
                self.pool_digest,
                self.population.count,
                digest(ids, asked),
                order,
                tuple(map(digest, self.keys)),
                marks_of(pool.rows[position], pool.features, columns),
                Ticket.packed(sizes[position] * count / chance, trust, means, probabilities[:, position]),
            )
            entries.append(Entry(self.ledger.next_number + order, Spot(np.array([id])), None, ticket))
        self.ledger.names.setdefault(self.keys[0], self.sought[0])
        self.ledger.add(entries)
        return entries

    @property
    def pool_digest(self) -> int:
        return self._keep("digest", None, lambda: digest(np.asarray(self.population.pool.ids, "<i8")))

    def settled(self) -> Settled | None:
        """Single answers stand in the output, and so do shapes that are of no class."""
        decided = self.decided if len(self.decided) > 1 else [NONE, *self.decided]
        ids, decisions = [], []
        for entry in sorted(self.ledger.entries, key=lambda entry: len(entry.spot.ids) > 1):
            key = entry.answer if entry.answer in decided else NONE
            signs = self._signs(entry.answer, entry if entry.ticket else None)
            is_clear = entry.is_certain and key in decided and all(signs)
            if is_clear and (len(entry.spot.ids) == 1 or key == NONE):
                ids.append(entry.spot.ids)
                decisions.append(np.full(len(entry.spot.ids), decided.index(key or ""), np.uint8))
        if not ids:
            return None
        unique, firsts = np.unique(np.concatenate(ids), return_index=True)
        return Settled(unique, np.concatenate(decisions)[firsts])

    def pick(self, spots: Sequence[Spot], key: str, name: Any) -> list[Entry]:
        entries = [Entry(number, spot, key) for number, spot in enumerate(spots, self.ledger.next_number)]
        self.require_data(entries)
        self.ledger.add(entries)
        if key != NONE:
            self.ledger.learn_name(name)
        return entries

    def with_answers(self, answers: dict[int, Any], overwrite: bool) -> None:
        questions, changed = {entry.number: entry for entry in self.ledger.questions}, []
        for number, typed in answers.items():
            require(number in questions, f"there is no question {number!r}; give the `id` of one that `ask` returned")
            entry = questions[number]
            answer = self.ledger.understand(typed, self.ledger.asked_by(entry, self.keys), f"question {number}")
            require(
                overwrite or not entry.is_certain or answer == entry.answer,
                f"question {number} has another answer already; to change it, give `overwrite`",
            )
            changed.append(entry if answer == entry.answer else replace(entry, answer=answer))
        self.ledger.put(changed)
