"""Run a job under a progress bar and print its summary."""

import gc
import json
import sys
import threading
from contextlib import AbstractContextManager
from typing import Any, Self

import click

import limen
from limen.errors import with_flags
from limen.frontends.cli.faults import say

_SENTENCES = ("notes", "caveats", "left_out")
_QUIET_SECONDS = 0.7  # a quicker job needs no bar, and is spared the import


def run(job: str, as_json: bool, **arguments: Any) -> None:
    """Call the function of that name with the options that the user gave, so that only it states defaults."""
    # Importing makes many objects that live to the end. Searching them for cycles would be a sixth of a small job.
    gc.disable()
    from limen.core.kernels import start_without_blas

    function = getattr(limen, job)
    if job == "apply":
        start_without_blas()
    gc.freeze()
    gc.enable()
    with Bar() as bar, noting_compilation():
        result = function(**given(arguments), progress=bar.show)
    sentences = {key: json.loads(with_flags(json.dumps(result[key]))) for key in _SENTENCES if key in result}
    click.echo(json.dumps(result.summary | sentences, allow_nan=False) if as_json else with_flags(result.text))
    gc.freeze()


def noting_compilation() -> AbstractContextManager[None]:
    from limen.core.kernels import on_compile

    return on_compile(lambda: say("compiling for this machine, once; later runs are quicker"))


def given(arguments: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in arguments.items() if value is not None and value != ()}


class Bar:
    """The present step on a terminal, and nothing elsewhere."""

    def __init__(self) -> None:
        self._state: tuple[str, float | None] = ("Starting", None)
        self._finished = threading.Event()
        self._painter = threading.Thread(target=self._paint, daemon=True)

    def show(self, step: str, fraction: float | None) -> None:
        self._state = (step, fraction)

    def __enter__(self) -> Self:
        self._painter.start()
        return self

    def __exit__(self, *error: object) -> None:
        self._finished.set()
        self._painter.join()

    def _paint(self) -> None:
        if not sys.stderr.isatty() or self._finished.wait(_QUIET_SECONDS):
            return
        from rich.console import Console
        from rich.progress import Progress

        with Progress(console=Console(stderr=True, soft_wrap=True), transient=True, auto_refresh=False) as bar:
            shown = None
            while not self._finished.wait(0.1):
                step, fraction = self._state
                if shown != (step, fraction is None):
                    shown = (step, fraction is None)
                    for task in bar.task_ids:
                        bar.remove_task(task)
                    bar.add_task(step, total=None if fraction is None else 1)
                bar.update(bar.task_ids[0], completed=fraction or 0, refresh=True)
