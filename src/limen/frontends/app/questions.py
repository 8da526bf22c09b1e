"""The panel that asks one question at a time."""

import time
from collections.abc import Callable

from nicegui import ui

from limen.frontends.app.session import Choice, Session
from limen.frontends.app.widgets import Watcher, attempt, button
from limen.jobs.asking.ledger import Entry
from limen.jobs.asking.words import NONE, UNSURE

_REACH = 10  # pixels to each side in the close view
_GLANCE = 0.3  # seconds; an answer that comes sooner was meant for the question before, as in a double click


class Questions:
    """`close_up` gives the address of a picture around a pixel, if the data is a scene."""

    def __init__(self, session: Session, close_up: Callable[[int, int, int], str] | None) -> None:
        self._session, self._close_up = session, close_up
        self._revisited: int | None = None
        self._shown: Entry | None = None
        self._replied: Entry | None = None  # which stays on the screen until its answer is saved
        self._is_drawing, self._shown_since = False, 0.0
        self._ran_out: int | None = None  # the count of the model for which no question came
        self._watcher = Watcher(lambda: (self.current, self._picture, session.state.choices, self._ran_out), self._draw)
        self._again = ui.input(placeholder="Look again at question number…").props("dense borderless").classes("w-full")
        self._again.on("keydown.enter", self._look_again)

    @property
    def current(self) -> Entry | None:
        questions = self._session.state.questions
        wanted = (each for each in questions if self._is_wanted(each))
        return next(wanted, None)

    def _is_wanted(self, question: Entry) -> bool:
        """The file may also hold questions about classes that are not sought now."""
        if not any(choice.key in question.asked for choice in self._session.state.choices):
            return False
        return question.number == self._revisited if self._revisited else not question.answer

    @property
    def place(self) -> tuple[int, int] | None:
        where = self.current and self._session.inquiry.population.locate(int(self.current.spot.ids[0]))
        return (where["row"], where.get("column", 0)) if where else None

    @property
    def _picture(self) -> str | None:
        return self._close_up(*self.place, _REACH) if self._close_up and self.place else None

    async def refresh(self) -> None:
        self._watcher.refresh()
        state = self._session.state
        self._again.set_visibility(any(each.answer for each in state.questions))
        if self.current is None and state.choices and not self._is_drawing and self._ran_out != state.maps:
            self._is_drawing, self._ran_out = True, None
            await attempt(self._session.keep_asking, refusal="No more questions")
            self._is_drawing, self._ran_out = False, None if self.current else state.maps

    def _options(self, question: Entry) -> dict[str, Choice]:
        """By their keys on the keyboard."""
        asked = [choice for choice in self._session.state.choices if question.position_of(choice.key) is not None]
        if len(asked) == 1:
            return {"y": asked[0]._replace(name="Yes"), "n": Choice(NONE, "No", (0, 0, 0))}
        keys = "123456789acdefghijklopqrtuvwxyz"
        return {keys[at : at + 1] or choice.key: choice for at, choice in enumerate(asked)} | {
            "n": Choice(NONE, "None of these", (0, 0, 0))
        }

    def _draw(self) -> None:
        if self.current is not self._shown:
            self._shown_since = time.monotonic()
        question = self._shown = self.current
        self._replied = self._replied if question is self._replied else None
        if question is None and self._ran_out is not None:
            ui.label("There is nothing left to ask.").classes("asked")
            button("Back", self._back, "B").set_enabled(self._earlier is not None)
            return
        if question is None:
            ui.label("Choosing questions…" if self._session.state.choices else "First add an example.").classes("hint")
            return
        options, what = self._options(question), "the marked pixel" if self._close_up else "this row"
        name = next(
            choice.name for choice in self._session.state.choices if question.position_of(choice.key) is not None
        )
        ui.label(
            f"Is {what} {'of ' * (name == 'the class')}{name}?"
            if "y" in options and len(options) == 2
            else f"What is {what}?"
        ).classes("asked")
        if self._picture:
            with ui.element().classes("close-up").style(f"--pixel: {100 / (2 * _REACH + 1):.3f}%"):
                ui.element("img").props["src"] = self._picture
        with ui.row().classes("answers"):
            for key, choice in options.items():
                colour = None if choice.key == NONE or len(options) == 2 else choice.colour
                made = button(
                    choice.name, lambda answer=choice.key: self._reply(answer), key.upper()[: len(key) == 1], colour
                )
                made.classes("chosen" if question.answer == choice.key else "")
        with ui.row().classes("answers"):
            button("Back", self._back, "B").set_enabled(self._earlier is not None)
            button("Cannot tell", lambda: self._reply(UNSURE), "S").classes(
                "chosen" if question.answer == UNSURE else ""
            )
        ui.label(
            f"Question {question.number:,}. Skip only what you cannot tell: each skip widens the interval."
        ).classes("hint")

    @property
    def _earlier(self) -> int | None:
        now = self.current.number if self.current else float("inf")
        return max(
            (each.number for each in self._session.state.questions if each.answer and each.number < now), default=None
        )

    def _back(self) -> None:
        if self._shown and self._shown is self._replied:
            self._revisited = self._shown.number
        else:
            self._revisited = self._earlier or self._revisited

    def _look_again(self) -> None:
        typed, self._again.value = (self._again.value or "").strip(), ""
        self._again.run_method("blur")
        if typed in (str(each.number) for each in self._session.state.questions if each.answer):
            self._revisited = int(typed)
        else:
            ui.notify(f"No question {typed} has been answered.", type="warning")

    async def _reply(self, key: str) -> None:
        """To the question on the screen, which another tab may have answered meanwhile."""
        question = self._shown if time.monotonic() - self._shown_since > _GLANCE else None
        if question is not None and (question is not self._replied or question.number == self._revisited):
            is_revisited, self._revisited, self._replied = question.number == self._revisited, None, question
            if not await attempt(self._session.reply, question.number, key, is_revisited):
                self._replied = None

    async def press(self, key: str) -> None:
        if key in ("b", "backspace", "arrowleft"):
            self._back()
        elif key == "s":
            await self._reply(UNSURE)
        elif self._shown and key in (options := self._options(self._shown)):
            await self._reply(options[key].key)
