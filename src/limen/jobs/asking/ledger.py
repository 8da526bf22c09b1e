"""Every question, answer and hand-picked example of a study, and how they are read from what people type."""

from collections.abc import Iterable, Iterator, Sequence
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
_NONE = {"none of these", "none", "other"}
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
    """`names` are the classes that have been met, by their keys."""

    def __init__(self, classes: Iterable[Any]) -> None:
        self.entries: list[Entry] = []
        self.names: dict[str, Any] = {key_of(name): name for name in classes}

    @property
    def questions(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.ticket]

    @property
    def picked(self) -> list[Entry]:
        return [entry for entry in self.entries if not entry.ticket]

    @property
    def next_number(self) -> int:
        return max((entry.number for entry in self.entries), default=0) + 1

    def learn_name(self, name: Any) -> str:
        self.names.setdefault(key_of(name), name)
        return key_of(name)

    def understand(self, typed: Any, asked: Sequence[str], where: str) -> str:
        """What an answer means, to a question about the classes with these keys."""
        word = UNSURE if typed is None else label_key(as_text(typed))
        if len(asked) == 1 and word in _YES | _NO:
            return asked[0] if word in _YES else NONE
        if word in self.names and not isinstance(typed, bool | np.bool_):
            return word
        if word in _UNSURE | {UNSURE}:
            return UNSURE
        if word in _NONE | _NO - {"0"}:
            return NONE
        raise InputError(f"{where}: {as_text(typed)!r} is no answer; give one of {listing(self.choices(asked))}")

    def choices(self, asked: Sequence[str]) -> list[str]:
        named = ["yes", "no"] if len(asked) == 1 else [*(str(self.names[key]) for key in asked), "none of these"]
        return [*named, "cannot tell"]

    def asked_by(self, entry: Entry, sought: Sequence[str]) -> list[str]:
        """The keys of the classes that its answer speaks of."""
        if entry.ticket is None:
            return list(sought)
        asked = [key for key in sought if entry.position_of(key) is not None]
        require(bool(asked), f"{entry.name} was asked about another class; give the `class_` that `limen ask` had")
        if len(entry.ticket.classes) == 1:
            return asked[:1]
        return [*asked, *(key for key in self.names if key not in asked and entry.position_of(key) is not None)]

    def line(self, entry: Entry, sought: Sequence[str]) -> Line:
        is_single = len(entry.ticket.classes if entry.ticket else sought) == 1
        words = {None: "", UNSURE: "cannot tell", NONE: "no" if is_single and entry.ticket else "none of these"}
        if entry.ticket and is_single and entry.answer is not None and entry.answer not in words:
            word = "yes" if entry.answer in self.asked_by(entry, sought) else "no"
        else:
            word = words[entry.answer] if entry.answer in words else str(self.names[entry.answer or ""] or YES)
        return Line(str(entry.number), word, entry.ticket.text if entry.ticket else PICKED, entry.spot)

    def entries_in(self, lines: Sequence[Line], file: str, sought: Sequence[str]) -> Iterator[Entry]:
        """A line without a key was added by hand. Any that is damaged, or lies nowhere, is refused."""
        words = {label_key(line.answer) for line in lines if line.key.lower() != PICKED}
        for line in (line for line in lines if line.answer or line.key):
            ticket = None if line.key.lower() in ("", PICKED) else read_ticket(line.key)
            where = f"{file}, {f'question {line.number}' if line.number and ticket else line.place}"
            require(
                ticket is not None or line.key.lower() in ("", PICKED),
                f"{where}: its {KEY} has been changed; restore that, or clear it to keep the answer as an example",
            )
            require(ticket is not None or line.spot is not None, f"{where} does not lie in the data; remove it")
            number = int(line.number) if line.number.isdecimal() and len(line.number) < 9 else 0
            entry = Entry(number, line.spot or Spot(np.empty(0, np.int64)), None, ticket, file)
            if line.key.lower() == PICKED and line.answer:
                is_class = label_key(line.answer) in self.names or label_key(line.answer) not in _NONE
                entry = replace(entry, answer=label_key(line.answer) if is_class else NONE)
            elif line.answer:
                asked = self.asked_by(entry, sought)
                if len(asked) == 1 and (both := words & {"0", "1"} & self.names.keys() - {*asked}):
                    codes = {word for word in words - {"0", "1"} if word.isdecimal()}
                    require(not codes, f"{file}: {min(both)} could be a class, or mean yes or no; answer yes or no")
                entry = replace(entry, answer=self.understand(line.answer, asked, where))
            if entry.ticket or entry.answer:
                yield entry

    def add(self, entries: Iterable[Entry]) -> None:
        """A question or an example that comes twice is one. Nothing is added if any two answers conflict."""
        kept = {_identity(entry): entry for entry in self.entries}
        taken, spare = {entry.number for entry in self.entries}, []
        for entry in entries:
            if (earlier := kept.get(_identity(entry))) is None:
                spare += [_identity(entry)] * (not entry.number or entry.number in taken)
                kept[_identity(entry)] = entry
                taken.add(entry.number)
            elif earlier.is_certain and entry.is_certain:
                _require_agreement([earlier, entry])
            elif entry.answer and not earlier.is_certain:
                kept[_identity(entry)] = replace(entry, number=earlier.number)
        _require_agreement(list(kept.values()))
        for number, identity in enumerate(spare, max(taken, default=0) + 1):
            kept[identity] = replace(kept[identity], number=number)
        self.entries = list(kept.values())

    def put(self, changed: Sequence[Entry]) -> None:
        """In the place of those with the same numbers."""
        by_number = {entry.number: entry for entry in changed}
        entries = [by_number.get(entry.number, entry) for entry in self.entries]
        _require_agreement(entries)
        self.entries = entries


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
