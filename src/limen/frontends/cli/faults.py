"""However a command ends, the user reads one line, and no output is left half-written."""

import io
import os
import signal
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

import click

from limen.data.staging import abandon_outputs
from limen.errors import InputError, redacted, with_flags

_SHOW_CURSOR = "\x1b[?25h\n"


def say(message: object) -> None:
    """Print one line on standard error."""
    click.echo(f"limen: {' '.join(with_flags(redacted(str(message))).splitlines())}", err=True)


@contextmanager
def in_one_line() -> Iterator[None]:
    """Print an error, a warning or a signal as one line. Errors and signals end the process with a non-zero status."""
    for number in (signal.SIGINT, signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM)):
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, _stop)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # Windows gives a pipe a code page, which lacks most letters
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="backslashreplace")
    warnings.showwarning = lambda message, *_, **__: say(f"warning: {message}")
    debugging = bool(os.environ.get("LIMEN_DEBUG"))
    if not debugging:
        _silence_c_libraries()
    try:
        yield
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        sys.exit(error.exit_code)
    except click.UsageError as error:
        say(f"{error.format_message()} See '{error.ctx.command_path if error.ctx else 'limen'} --help'.")
        sys.exit(error.exit_code)
    except Exception as error:
        if debugging:
            raise
        say(_cause(error))
        os._exit(1)  # the outputs are gone already, and a Dask client that never connected takes a minute to go


def _silence_c_libraries() -> None:
    """libtiff prints a line for each tile that it fails to write. The failure also arrives as an exception."""
    sys.stderr = os.fdopen(os.dup(2), "w", buffering=1, encoding=sys.stderr.encoding, errors="backslashreplace")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)


def _cause(error: Exception) -> str:
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, OSError):
        reason = os.strerror(error.errno) if error.errno else str(error)
        return f"{error.filename}: {reason}" if error.filename else reason
    if isinstance(error, MemoryError):
        return "out of memory; use fewer columns or bands, or fewer threads with LIMEN_THREADS"
    return f"unexpected {type(error).__name__}: {error}; this is a bug, and LIMEN_DEBUG=1 shows where"


def _stop(number: int, frame: FrameType | None) -> None:
    # Raising would wait for every running thread, and is swallowed when it lands in a callback from GDAL or LLVM.
    try:
        abandon_outputs()
        lead = _SHOW_CURSOR if sys.stderr.isatty() else ""
        os.write(sys.stderr.fileno(), f"{lead}limen: stopped by {signal.Signals(number).name}\n".encode())
    finally:
        os._exit(128 + number)
