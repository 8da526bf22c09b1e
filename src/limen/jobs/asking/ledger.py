"""Every question, answer and hand-picked example of a study."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import msgspec
import numpy as np

from limen.core.phrases import listed
from limen.core.records import require
from limen.data.questions.population import KEY, Line, Spot
from limen.data.questions.ticket import PICKED, Ticket, read_ticket
from limen.jobs.asking import words
from limen.jobs.asking.words import NONE, UNSURE, YES, key_of


@dataclass(frozen=True, eq=False)
class Entry:
    """A question, which has a `ticket` and may lack its `answer`, or else something that was picked by hand.

    `asked` are the keys of the classes that a question is about. `notes` are any fields that a user added to its file.
    """

    number: int
    spot: Spot
    answer: str | None
    ticket: Ticket | None = None
    asked: tuple[str, ...] = ()
    file: str = ""
    notes: Mapping[str, str] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return f"{'question' if self.ticket else 'example'} {self.number}" + f" of {self.file}" * bool(self.file)

    @property
    def is_certain(self) -> bool:
        return self.answer not in (None, UNSURE)

    def position_of(self, key: str) -> int | None:
        """Of a class among those that the question was about."""
        return self.asked.index(key) if key in self.asked else None


class Ledger:
    """`names` are all the classes that have been met, by their keys.

    Those that were `given` are sought. Unless they are fixed, so is any other that has an example, or that was asked
    about beside them and named in an answer.
    """

    def __init__(self, classes: Iterable[Any], given: Iterable[Any], is_fixed: bool) -> None:
        self.entries: list[Entry] = []
        self.names: dict[str, Any] = {YES: None} | {key_of(name): name for name in classes}
        self._given, self.is_fixed = [key_of(name) for name in given], is_fixed

    @property
    def keys(self) -> list[str]:
        """Of the classes that are sought."""
        if self.is_fixed:
            return self._given
        rounds = dict.fromkeys(entry.asked for entry in self.entries)
        asked = [key for keys in rounds if not self._given or set(keys) & set(self._given) for key in keys]
        picked = [entry.answer for entry in self.picked if entry.answer and entry.answer != NONE]
        if self._given or picked:  # a class whose last example was removed was a slip, unless an answer names it
            named = {entry.answer for entry in self.entries}
            asked = [key for key in asked if key in named]
        return list(dict.fromkeys([*self._given, *picked, *asked])) or [YES]

    @property
    def is_nameless(self) -> bool:
        """Whether anything has been said of a class without a name."""
        return (
            self.keys == [YES]
            and self.names[YES] is None
            and bool(self._given or self.questions or any(entry.answer == YES for entry in self.picked))
        )

    @property
    def sought(self) -> list[Any]:
        return [self.names[key] for key in self.keys]

    @property
    def answered(self) -> list[Entry]:
        """The questions that have an answer, in the order in which they were asked."""
        return sorted((entry for entry in self.questions if entry.answer), key=lambda entry: entry.number)

    @property
    def questions(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.ticket]

    @property
    def picked(self) -> list[Entry]:
        """In the order of their numbers, as in a file, since the model depends on it."""
        picked = (entry for entry in self.entries if not entry.ticket and entry.is_certain)
        return sorted(picked, key=lambda entry: entry.number)

    @property
    def erasures(self) -> list[Entry]:
        """Places that were picked as "cannot tell", which erases each shape of a scene's `examples` there."""
        return [entry for entry in self.entries if not entry.ticket and not entry.is_certain]

    def next_number(self, of_questions: bool) -> int:
        return max((entry.number for entry in self.entries if bool(entry.ticket) == of_questions), default=0) + 1

    def meet(self, lines: Sequence[Line]) -> None:
        """Learn the classes from what limen wrote, before reading what someone may have typed about them."""
        saved = list(filter(_is_as_saved, lines))
        tickets = filter(None, (read_ticket(line.key) for line in lines))
        named = [*(line.answer for line in saved), *(name for ticket in tickets for name in ticket.classes)]
        for name in (name for name in named if name is not None and key_of(name) not in words.OF_NO_CLASS):
            self.names.setdefault(key_of(name), words.as_label(name))
        self.add(self.entries_in(saved, ""))

    def pick(self, spots: Sequence[Spot], key: str) -> list[Entry]:
        """Entries that are yet to be added."""
        return [Entry(number, spot, key) for number, spot in enumerate(spots, self.next_number(of_questions=False))]

    def answer(self, answers: Mapping[int, Any], overwrite: bool) -> None:
        questions, changed = {entry.number: entry for entry in self.questions}, {}
        for number, typed in answers.items():
            require(number in questions, f"there is no question {number!r}; give the `id` of one that was asked")
            entry = questions[number]
            answer = words.understand(typed, entry.asked, self.names, f"question {number}")
            require(
                overwrite or not entry.is_certain or answer == entry.answer,
                f"question {number} has another answer already; to change it, give `overwrite`",
            )
            changed[entry] = entry if answer == entry.answer else replace(entry, answer=answer)
        entries = [changed.get(entry, entry) for entry in self.entries]
        _require_agreement(entries)
        self.entries = entries

    @property
    def choices(self) -> list[str]:
        return words.choices(self.keys, self.names)

    def line(self, entry: Entry) -> Line:
        word = words.spelt(entry.answer, entry.asked, self.names)
        key = entry.ticket.text if entry.ticket else f"{PICKED} {word}"
        return Line(str(entry.number), word, key, entry.spot, notes=entry.notes)

    def entries_in(self, lines: Sequence[Line], file: str) -> Iterator[Entry]:
        """A line without a key was added by hand. Any that is damaged, or lies nowhere, is refused."""
        keys = self.keys
        for line in sorted((line for line in lines if line.answer or line.key), key=lambda line: not line.key):
            is_picked = not line.key or line.key.startswith(PICKED)
            ticket, number = None if is_picked else read_ticket(line.key), line.number[:9]
            where = f"{file}, {f'question {number}' if number and not is_picked else line.place}".lstrip(", ")
            require(
                is_picked or ticket is not None,
                f"{where}: its {KEY} has been changed; restore that, or clear it to keep the answer as an example",
            )
            require(not is_picked or line.spot is not None, f"{where} does not lie in the data; remove it")
            spot, answer = line.spot or Spot(np.empty(0, np.int64)), None
            ticket, asked = self._about(ticket, keys, where) if ticket else (None, ())
            keys = list(asked) if keys == [YES] and not self._given and asked else keys
            if _is_as_saved(line):
                answer = key_of(line.answer)
                answer = answer if answer in self.names else words.OF_NO_CLASS[answer]
            elif line.answer:
                answer = words.understand(line.answer, asked or keys, self.names, where)
            if ticket or answer:
                yield Entry(int(number) if number.isdecimal() else 0, spot, answer, ticket, asked, file, line.notes)

    def _about(self, ticket: Ticket, keys: Sequence[str], where: str) -> tuple[Ticket, tuple[str, ...]]:
        """The keys of its classes. A single class without a name, there or here, is taken to be the other's."""
        if ticket.classes == (None,):
            require(len(keys) == 1, f"{where} was about a class without a name; say which with `class_`")
            name = self.names[keys[0]]
            ticket = msgspec.structs.replace(ticket, classes=(None if name is None else str(name),))
        is_nameless = len(ticket.classes) == 1 and self._given == [YES] and self.names[YES] is None
        return ticket, (YES,) if is_nameless else tuple(map(key_of, ticket.classes))

    def add(self, entries: Iterable[Entry]) -> None:
        """A question or an example that comes twice is one. Nothing is added if any two answers conflict."""
        kept, spare = {_identity(entry): entry for entry in self.entries}, []
        taken = {(entry.ticket is None, entry.number) for entry in self.entries} | {(True, 0), (False, 0)}
        for entry in entries:
            if (earlier := kept.get(_identity(entry))) is None:
                spare += [entry] * ((entry.ticket is None, entry.number) in taken)
                kept[_identity(entry)] = entry
                taken.add((entry.ticket is None, entry.number))
            else:
                _require_agreement([earlier, entry])
                better = entry if entry.answer and not earlier.is_certain else earlier
                notes = {**entry.notes, **earlier.notes}
                if better is entry or notes != earlier.notes:
                    kept[_identity(entry)] = replace(better, number=earlier.number, notes=notes)
        _require_agreement(list(kept.values()))
        lasts = {kind: max(number for own, number in taken if own == kind) for kind in (True, False)}
        for entry in spare:
            lasts[entry.ticket is None] += 1
            kept[_identity(entry)] = replace(kept[_identity(entry)], number=lasts[entry.ticket is None])
        self.entries = list(kept.values())


def _is_as_saved(line: Line) -> bool:
    """Whether it is one that was picked, and whose answer nobody has changed."""
    was = line.key.removeprefix(PICKED).strip()
    return bool(line.answer) and line.key.startswith(PICKED) and key_of(was) == key_of(line.answer)


def _identity(entry: Entry) -> tuple:
    return (entry.ticket.round, entry.ticket.id) if entry.ticket else (entry.spot.ids.tobytes(), entry.is_certain)


def _require_agreement(entries: Sequence[Entry]) -> None:
    """Of those at one row or pixel. "No" agrees with any class that the question was not about."""
    first: dict[bytes, Entry] = {}
    conflicts = []
    for entry in (entry for entry in entries if entry.is_certain):
        other = first.setdefault(entry.spot.ids.tobytes(), entry)
        no, named = (entry, other) if entry.answer == NONE else (other, entry)
        is_beside = no.answer == NONE and no.ticket and no.position_of(named.answer or "") is None
        if entry.answer != other.answer and not is_beside:
            conflicts.append(f"{other.name} against {entry.name}")
    require(not conflicts, f"the same place has different answers: {listed(conflicts, 6)}; make each pair agree")
