"""Every question, answer and hand-picked example of a study, and how they are read from what people type."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from limen.core.phrases import listed
from limen.core.records import require
from limen.data.questions.population import KEY, Line, Spot, as_text
from limen.data.questions.ticket import Ticket, digest, read_ticket
from limen.data.tables.parse.labels import label_key
from limen.errors import InputError, listing

# An answer is a class's key or one of these. A class without a name has the key `YES`.
YES, NONE, UNSURE = "yes", "\0none", "\0unsure"
PICKED = "example"  # in place of a key, for what was picked by hand
_YES = {"yes", "y", "1", "true", "t"}
_NO = {"no", "n", "0", "false", "f"}
_NONE_OF_THESE = "none of these"
_NONE = {_NONE_OF_THESE, "none", "other"}
_UNSURE = {
    "cannot tell",
    "can't tell",
    "can\N{RIGHT SINGLE QUOTATION MARK}t tell",
    "cant tell",
    "unsure",
    "unknown",
    "?",
}


@dataclass(frozen=True, eq=False)
class Entry:
    """A question, which has a `ticket` and may lack its `answer`, or else something that was picked by hand."""

    number: int
    spot: Spot
    answer: str | None
    ticket: Ticket | None = None
    file: str = ""

    @property
    def name(self) -> str:
        return f"{'question' if self.ticket else 'example'} {self.number}" + f" of {self.file}" * bool(self.file)

    @property
    def is_certain(self) -> bool:
        return self.answer not in (None, UNSURE)

    def position_of(self, key: str) -> int | None:
        """Of a class among those that the question was about. A class without a name is any single one."""
        classes = self.ticket.classes if self.ticket else ()
        if digest(key) in classes:
            return classes.index(digest(key))
        return 0 if len(classes) == 1 and digest(YES) in (classes[0], digest(key)) else None


class Ledger:
    """`names` are all the classes that have been met, by their keys.

    Those that were `given` are sought. So is any other that gets an example, unless the given ones are fixed.
    """

    def __init__(self, classes: Iterable[Any], given: Iterable[Any], is_fixed: bool) -> None:
        self.entries: list[Entry] = []
        self.names: dict[str, Any] = {YES: None} | {key_of(name): name for name in classes}
        self._given, self._is_fixed = [key_of(name) for name in given], is_fixed

    @property
    def keys(self) -> list[str]:
        """Of the classes that are sought."""
        picked = [] if self._is_fixed else [entry.answer for entry in self.picked if entry.answer in self.names]
        return list(dict.fromkeys([*self._given, *filter(None, picked)])) or [YES]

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
        return [entry for entry in self.entries if not entry.ticket]

    def next_number(self, of_questions: bool) -> int:
        return max((entry.number for entry in (self.questions if of_questions else self.picked)), default=0) + 1

    def meet(self, lines: Sequence[Line]) -> None:
        """Take in the examples that limen saved, before any answer that may name their classes."""
        saved = [line for line in lines if line.key.lower() == PICKED and line.answer]
        for name in (line.answer for line in saved if label_key(line.answer) != _NONE_OF_THESE):
            self.names.setdefault(key_of(name), int(name) if name.isdecimal() and name.isascii() else name)
        self.add(self.entries_in(saved, ""))

    def pick(self, spots: Sequence[Spot], key: str) -> list[Entry]:
        """Entries that are yet to be added."""
        return [Entry(number, spot, key) for number, spot in enumerate(spots, self.next_number(of_questions=False))]

    def answer(self, answers: Mapping[int, Any], overwrite: bool) -> None:
        questions, changed = {entry.number: entry for entry in self.questions}, {}
        for number, typed in answers.items():
            require(number in questions, f"there is no question {number!r}; give the `id` of one that was asked")
            entry = questions[number]
            answer = self.understand(typed, self.asked_by(entry), f"question {number}")
            require(
                overwrite or not entry.is_certain or answer == entry.answer,
                f"question {number} has another answer already; to change it, give `overwrite`",
            )
            changed[entry] = entry if answer == entry.answer else replace(entry, answer=answer)
        entries = [changed.get(entry, entry) for entry in self.entries]
        _require_agreement(entries)
        self.entries = entries

    def understand(self, typed: Any, asked: Sequence[str], where: str) -> str:
        """What an answer means, to a question about the classes with these keys."""
        word = UNSURE if typed is None else label_key(as_text(typed))
        if len(asked) == 1 and word in _YES | _NO:
            return asked[0] if word in _YES else NONE
        if word in self.names and (word != YES or YES in asked) and not isinstance(typed, bool | np.bool_):
            return word
        if word in _UNSURE | {UNSURE}:
            return UNSURE
        if word in _NONE | _NO - {"0"}:
            return NONE
        raise InputError(f"{where}: {as_text(typed)!r} is no answer; give one of {listing(self.choices(asked))}")

    def choices(self, asked: Sequence[str]) -> list[str]:
        named = ["yes", "no"] if len(asked) == 1 else [*(self._spelt(key) for key in asked), _NONE_OF_THESE]
        return [*named, "cannot tell"]

    def asked_by(self, entry: Entry) -> list[str]:
        """The keys of the classes that its answer speaks of."""
        if entry.ticket is None:
            return self.keys
        asked = [key for key in self.keys if entry.position_of(key) is not None]
        require(bool(asked), f"{entry.name} was asked about another class; give the `class_` that `limen ask` had")
        if len(entry.ticket.classes) == 1:
            return asked[:1]
        return [*asked, *(key for key in self.names if key not in asked and digest(key) in entry.ticket.classes)]

    def _spelt(self, key: str) -> str:
        return YES if self.names[key] is None else str(self.names[key])

    def line(self, entry: Entry) -> Line:
        if entry.answer is None or entry.answer == UNSURE:
            word = "cannot tell" * bool(entry.answer)
        elif entry.ticket and len(entry.ticket.classes) == 1 and entry.answer in (NONE, *self.asked_by(entry)):
            word = "no" if entry.answer == NONE else "yes"
        else:
            word = _NONE_OF_THESE if entry.answer == NONE else self._spelt(entry.answer)
        return Line(str(entry.number), word, entry.ticket.text if entry.ticket else PICKED, entry.spot)

    def entries_in(self, lines: Sequence[Line], file: str) -> Iterator[Entry]:
        """A line without a key was added by hand. Any that is damaged, or lies nowhere, is refused."""
        words = {label_key(line.answer) for line in lines if line.key.lower() != PICKED}
        for line in (line for line in lines if line.answer or line.key):
            is_picked = line.key.lower() in ("", PICKED)
            ticket, number = None if is_picked else read_ticket(line.key), line.number[:9]
            where = f"{file}, {f'question {number}' if number and not is_picked else line.place}".lstrip(", ")
            require(
                is_picked or ticket is not None,
                f"{where}: its {KEY} has been changed; restore that, or clear it to keep the answer as an example",
            )
            require(not is_picked or line.spot is not None, f"{where} does not lie in the data; remove it")
            spot = line.spot or Spot(np.empty(0, np.int64))
            entry = Entry(int(number) if number.isdecimal() else 0, spot, None, ticket, file)
            if line.answer and line.key.lower() == PICKED:
                yield replace(entry, answer=label_key(line.answer) if label_key(line.answer) in self.names else NONE)
            elif line.answer:
                asked = self.asked_by(entry)
                if len(asked) == 1 and (both := words & {"0", "1"} & self.names.keys() - {*asked}):
                    codes = {word for word in words - {"0", "1"} if word.isdecimal()}
                    require(not codes, f"{file}: {min(both)} could be a class, or mean yes or no; answer yes or no")
                if (answer := self.understand(line.answer, asked, where)) != UNSURE or ticket:
                    yield replace(entry, answer=answer)
            elif ticket:
                yield entry

    def add(self, entries: Iterable[Entry]) -> None:
        """A question or an example that comes twice is one. Nothing is added if any two answers conflict."""
        kept, spare = {_identity(entry): entry for entry in self.entries}, []
        taken = {(entry.ticket is None, entry.number) for entry in self.entries} | {(True, 0), (False, 0)}
        for entry in entries:
            if (earlier := kept.get(_identity(entry))) is None:
                spare += [entry] * ((entry.ticket is None, entry.number) in taken)
                kept[_identity(entry)] = entry
                taken.add((entry.ticket is None, entry.number))
            elif earlier.is_certain and entry.is_certain:
                _require_agreement([earlier, entry])
            elif entry.answer and not earlier.is_certain:
                kept[_identity(entry)] = replace(entry, number=earlier.number)
        _require_agreement(list(kept.values()))
        lasts = {kind: max(number for own, number in taken if own == kind) for kind in (True, False)}
        for entry in spare:
            lasts[entry.ticket is None] += 1
            kept[_identity(entry)] = replace(kept[_identity(entry)], number=lasts[entry.ticket is None])
        self.entries = list(kept.values())


def key_of(name: Any) -> str:
    return YES if name is None else label_key(name)


def _identity(entry: Entry) -> tuple:
    return (entry.ticket.round, entry.ticket.id) if entry.ticket else (entry.spot.ids.tobytes(),)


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
