"""The one study behind all tabs of the page. Each change is on disk before any tab learns of it."""

import os
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import shapely

from limen.core.records import Array, require
from limen.data.memory import stamp
from limen.data.scenes.labels.forms import points_at
from limen.data.scenes.maps.colours import Colour, colours_of
from limen.data.source import Settled
from limen.data.staging import PathLike
from limen.errors import InputError
from limen.frontends.app.marks import Mark, given_marks, marks_of
from limen.frontends.report.record import command_of
from limen.frontends.study import Study
from limen.jobs.asking import concluding
from limen.jobs.asking.figures import worth_answering
from limen.jobs.asking.files import read_answers, require_one_part, save_ledger
from limen.jobs.asking.ledger import Entry
from limen.jobs.asking.words import NONE, OF_NO_CLASS, UNSURE, as_label, key_of, spelt
from limen.jobs.result import Result

_ROUND = 10


class Choice(NamedTuple):
    """A class, or `NONE` for what is of no class."""

    key: str
    name: str
    colour: Colour


@dataclass(frozen=True)
class State:
    """All that a tab shows. It is replaced whole, so no tab needs a lock to read it.

    `maps` counts the models, `history` holds the answers so far and the interval then, and `step` is what is under way.
    """

    choices: tuple[Choice, ...] = ()
    marks: tuple[Mark, ...] = ()
    questions: tuple[Entry, ...] = ()
    can_undo: bool = False
    view: concluding.View | None = None
    examples: dict[str, Array] = field(default_factory=dict)  # a table's, by the name of their class
    decided: tuple[str, ...] = ()
    settled: Settled | None = None
    maps: int = 0
    summary: dict[str, Any] = field(default_factory=dict)
    history: tuple[tuple[int, float, float, float], ...] = ()
    step: tuple[str, float | None] | None = None
    fault: str = ""


class Written(NamedTuple):
    """`maps` is that of the state which was written."""

    maps: int
    result: Result
    files: list[Path]
    command: str | None


class Session(Study):
    def __init__(self, data: Any, answers: PathLike, progress: Any = None, **options: Any) -> None:
        self.path, self.state = Path(answers), State()
        folder = self.path.resolve().parent
        require(os.access(folder, os.W_OK), f"{answers} cannot be written: {folder} is absent or protected")
        super().__init__(data, answers=answers if self.path.exists() else None, progress=progress, **options)
        self.inquiry, self.is_scene = self._inquiry, self._inquiry.source.unit == "pixel"
        self.inquiry.population.check_name(self.path)
        require_one_part(self.path)
        require(
            not self.is_scene or self.path.suffix.lower() in (".gpkg", ".geojson"),
            f"{answers} cannot hold polygons; end the name in .gpkg",
        )
        self._lock, self._waiting, self._stamp = threading.Lock(), list[object](), stamp(self.path)
        self._undone: list[tuple[list[Entry], list[Entry]]] = []  # what each change of examples added and removed
        self._written: dict[Path, Any] = {}
        self._met: list[str] = []
        self._given = given_marks(self.inquiry.opened)
        self._is_stale = True
        self._learn()
        self._arguments["progress"] = self._show

    def in_order(self, choices: Iterable[Choice]) -> tuple[Choice, ...]:
        """That in which they were first met, so that each keeps its key on the keyboard."""
        choices = list(choices)
        self._met += [choice.key for choice in choices if choice.key not in self._met]
        return tuple(sorted(choices, key=lambda choice: self._met.index(choice.key)))

    def add(self, where: Any, key: str, name: str) -> None:
        """In the place of any example at the same spot."""
        with self._changing(undoable=True):
            ledger, [spot] = self.inquiry.ledger, self.inquiry.population.spots(where)
            same = [each for each in ledger.picked if np.array_equal(each.spot.ids, spot.ids) and each.answer != key]
            ledger.entries = [entry for entry in ledger.entries if entry not in same]
            if key == NONE:
                self.add_counter_examples(where)
            else:
                self.add_examples(where, self.inquiry.ledger.names.get(key, as_label(name)))

    def remove(self, number: int) -> None:
        with self._changing(undoable=True):
            ledger = self.inquiry.ledger
            ledger.entries = [entry for entry in ledger.entries if entry.ticket or entry.number != number]

    def erase(self, mark: Mark) -> None:
        """One from a file, which stays as it is. A point does for a shape, and each of a cluster's needs its own."""
        with self._changing(undoable=True):
            ids, grid = np.array(mark.ids), self.inquiry.source.data.grid
            is_shape = np.isin(ids, np.concatenate(self.inquiry.source.examples_on(ids[:1]))).all()
            points = shapely.points(*points_at(grid, *np.divmod(ids, grid.width)))
            self._pick(points[0] if is_shape else shapely.multipoints(points), UNSURE)

    def undo(self) -> None:
        with self._changing():
            if self._undone:
                ledger, (added, removed) = self.inquiry.ledger, self._undone.pop()
                ledger.entries = [entry for entry in ledger.entries if entry not in added]
                ledger.add(removed)

    def reply(self, number: int, key: str, overwrite: bool) -> None:
        """Answer a question with the key of a class, `NONE` or `UNSURE`."""
        with self._changing():
            ledger = self.inquiry.ledger
            question = next((each for each in ledger.questions if each.number == number), None)
            require(question is not None, f"question {number} is no longer in {self.path.name}")
            assert question is not None
            require(overwrite or question.answer in (None, key), f"question {number} was answered in another tab")
            self.answer({number: spelt(key, question.asked, ledger.names)}, overwrite=True)

    def keep_asking(self) -> None:
        """Draw a round if none waits, and if there is anything left to ask."""
        with self._changing(teaches=False):
            if not worth_answering(self.inquiry):
                self.ask(_ROUND)

    def outputs(self, stem: str) -> list[Path]:
        """The result, the model and the report, beside the answers."""
        require(
            stem == Path(stem).name and stem.strip(". ") != "", f"{stem!r} is no name for a file; leave out folders"
        )
        suffix = ".tif" if self.is_scene else ".csv"
        return [self.path.with_name(stem + ending) for ending in (suffix, ".json", ".html")]

    def publish(self, stem: str, overwrite: bool) -> Written:
        """What this session wrote itself is replaced without asking."""
        output, model, report = files = self.outputs(stem)
        for file in (file for file in files if stamp(file) not in (None, self._written.get(file))):
            require(overwrite, f"{file.name} exists; choose another name, or tick the box to replace it")
        with self._changing(teaches=False):  # which takes in any change of the file
            pass
        require(self.state.view is not None, "there is no model yet; add an example")
        overwrite = any(file.exists() for file in files)
        with self._lock:
            try:
                result = self.write(output, model=model, report=report, overwrite=overwrite)
            finally:
                self._update(step=None)
            self._written |= {file: stamp(file) for file in files}
            return Written(self.state.maps, result, files, command_of(result, report=report, overwrite=True))

    @contextmanager
    def _changing(self, undoable: bool = False, teaches: bool = True) -> Iterator[None]:
        """If anything fails, the change was not made. Of changes in quick succession, only the last is learned from."""
        self._waiting.append(None)
        with self._lock:
            self._waiting.pop()
            ledger, undone, is_changed = self.inquiry.ledger, list(self._undone), False
            before = list(ledger.entries)
            try:
                if stamp(self.path) not in (None, self._stamp):  # by a GIS, or by a second limen
                    self._reread()
                    before, undone = list(ledger.entries), []
                start = list(ledger.entries)
                yield
                if ledger.entries != start or not self.path.exists():
                    self._save()
                added, removed = (
                    [e for e in one if e not in other]
                    for one, other in ((ledger.entries, start), (start, ledger.entries))
                )
                self._undone += [(added, removed)] * (undoable and bool(added or removed))
                is_changed = True
            except BaseException:
                ledger.entries, self._undone = before, undone
                raise
            finally:
                self._is_stale |= is_changed and teaches
                self._show_labels()
                if self._is_stale and not self._waiting:
                    self._learn()

    def _reread(self) -> None:
        """All that this session knew is in the file already, so the file's word stands."""
        seen, self.inquiry.ledger.entries = stamp(self.path), []
        with self._running():
            read_answers(self.inquiry, [self.path])
        self._stamp, self._undone, self._is_stale, self._filed = seen, [], True, (self.path, self._answered())

    def _save(self) -> None:
        if self.inquiry.ledger.entries:
            save_ledger(self.inquiry, self.path)
        else:
            self.path.unlink(missing_ok=True)
        self._stamp, self._filed = stamp(self.path), (self.path if self.path.exists() else None, self._answered())

    def _show_labels(self, **more: Any) -> None:
        ledger, view = self.inquiry.ledger, more.get("view", self.state.view)
        names = {
            key: "the class" if name is None else str(name)
            for key, name in zip(ledger.keys, ledger.sought, strict=True)
        }
        names |= {
            entry.answer: str(ledger.names[entry.answer])
            for entry in ledger.picked
            if entry.answer in ledger.names.keys() - names.keys()
        }
        names = {key: name for key, name in names.items() if ledger.names[key] is not None or ledger.is_nameless}
        colours = colours_of(dict(enumerate(names.values(), 1)))
        choices = self.in_order(map(Choice, names, names.values(), colours.values()))
        questions = tuple(sorted((*ledger.answered, *worth_answering(self.inquiry)), key=lambda entry: entry.number))
        marks = marks_of(self.inquiry, self._given, view.prior.model if view and not self._is_stale else None)
        if not self.is_scene:
            more["examples"] = {choice.name: self.inquiry.example_rows(choice.key) for choice in choices}
        self._update(choices=choices, marks=marks, questions=questions, can_undo=bool(self._undone), **more)

    def _learn(self) -> None:
        self._update(step=("Learning", None))
        try:
            with self._running():
                view = concluding.present_view(self.inquiry)
                summary, fault = concluding.preview(self.inquiry, view, self._precision), ""
                decided = self.inquiry.decided
        except InputError as error:  # the labels are saved, and the next may mend it
            view, summary, fault, decided = None, {}, str(error), []
        count, history, self._is_stale = summary.get("answers", {}).get("answered"), self.state.history, False
        if count and summary.get("share") is not None:
            history = (
                *(each for each in history if each[0] < count),
                (count, summary["share"], *summary["share_interval"]),
            )
        decided = decided if len(decided) > 1 else [NONE, *decided]
        self._show_labels(
            view=view,
            decided=tuple(decided),
            settled=view and self.inquiry.settled(),
            maps=self.state.maps + 1,
            summary=summary,
            history=history,
            step=None,
            fault=fault,
        )

    def _show(self, step: str, fraction: float | None) -> None:
        if self.state.step or step not in ("Learning", "Reading"):
            self._update(step=(step, fraction))

    def _update(self, **changes: Any) -> None:
        self.state = replace(self.state, **changes)


def new_choice(name: str, known: tuple[Choice, ...]) -> Choice:
    """For a class that has no example yet."""
    name = " ".join(name.split())
    require(bool(name) and key_of(name) not in ("yes", "no", *OF_NO_CLASS), "give the class another name")
    colours = colours_of(dict(enumerate([*(choice.name for choice in known), name], 1)))
    return Choice(key_of(name), name, colours[len(known) + 1])
