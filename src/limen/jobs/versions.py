"""What a run was made with, for bug reports and for repeating it."""

import platform
import re
from contextlib import suppress
from importlib import metadata

from limen.version import __version__


def versions() -> dict[str, str]:
    """The versions of limen, Python and each dependency that is installed."""
    found = {"limen": __version__, "Python": platform.python_version()}
    for requirement in metadata.requires("limen") or []:
        name = re.split(r"[^\w-]", requirement)[0]
        with suppress(metadata.PackageNotFoundError):
            found[name] = metadata.version(name)
    return found
