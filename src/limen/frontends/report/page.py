"""Fill the templates. Everything in them is escaped, and the page's own policy forbids it to load anything."""

import base64
import hashlib
from importlib.resources import files
from pathlib import Path

import jinja2

from limen.errors import with_flags
from limen.frontends.report.contents import CONTENTS
from limen.frontends.report.record import record_of
from limen.jobs.result import Result
from limen.jobs.text.rules import shortened


def write_report(result: Result, path: Path) -> None:
    # A file name that is not valid Unicode must not cost the user the whole job.
    path.write_text(render(result), encoding="utf-8", errors="replace", newline="\n")


def render(result: Result) -> str:
    templates = files(__package__) / "templates"
    style, script = ((templates / name).read_text(encoding="utf-8") for name in ("report.css", "slider.js"))
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["with_flags"] = with_flags
    kind = "classes" if result["command"] == "find" and "found" not in result else result["command"]
    return environment.get_template(f"{kind}.html").render(
        summary=result.summary,
        printed=with_flags(
            result.text.removeprefix(shortened(result.get("formula") or "")).strip()
        ),  # a formula has a section of its own
        record=record_of(result),
        style=style,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        **CONTENTS[result["command"]](result),
    )
