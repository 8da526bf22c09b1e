"""limen label"""

from typing import Any

import click

from limen.errors import InputError
from limen.frontends.cli import options
from limen.frontends.cli.faults import say
from limen.frontends.cli.find import examples
from limen.frontends.cli.options import running
from limen.frontends.cli.running import Bar, given, noting_compilation


@click.command(cls=options.SectionedCommand)
@options.data
@examples
@options.precision
@options.no_neighbours
@options.learning
@running("--port", type=int, metavar="N", help="Listen on this port of this machine.  [default: any that is free]")
@running("--no-browser", is_flag=True, help="Only print the page's address.")
def label(answers: tuple[str, ...], port: int | None, no_browser: bool, **arguments: Any) -> None:
    """Click examples, answer questions and write the result, in the browser.

    Every label goes straight into the one file --answers, and the same command takes up where you stopped.

    \b
    limen label scene.tif --answers forest.gpkg
    limen label payments.csv --label known_fraud --answers checked.csv
    """
    if len(answers) != 1:
        raise click.UsageError("Name one file for the labels with --answers, such as --answers forest.gpkg.")
    try:
        from limen.frontends.app.server import listen, serve
    except ModuleNotFoundError as error:
        raise InputError(f"label needs {error.name}; install limen with its extra 'app'") from error
    from limen.frontends.app.session import Session

    def announce(address: str) -> None:
        click.echo(address)
        say(f"open that address; labels are saved in {answers[0]} as you go. Ctrl+C stops.")

    listener = listen(port or 0)
    with noting_compilation():
        with Bar() as bar:
            session = Session(answers=answers[0], progress=bar.show, **given(arguments))
        serve(session, listener, not no_browser, announce)
