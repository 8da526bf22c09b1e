"""Fill the templates. Everything in them is escaped, and the page's own policy forbids it to load anything."""

import base64
import hashlib
from dataclasses import replace
from importlib.resources import files
from pathlib import Path

import jinja2

from limen.data.staging import PathLike
from limen.errors import with_flags
from limen.frontends.report.contents import CONTENTS
from limen.frontends.report.record import record_of
from limen.jobs.result import Result
from limen.jobs.text.rules import shortened


def write_report(result: Result, path: Path, name: PathLike) -> None:
    """To a staged `path`, for the `name` that the user gave."""
    page = render(replace(result, arguments={**result.arguments, "report": name}))
    # A file name that is not valid Unicode must not cost the user the whole job.
    path.write_text(page, encoding="utf-8", errors="replace", newline="\n")


def render(result: Result) -> str:
    templates = files(__package__) / "templates"
    style, *scripts = ((templates / name).read_text(encoding="utf-8") for name in ("report.css", "map.js", "page.js"))
    script = "".join(scripts)
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters["with_flags"] = with_flags
    kind = "classes" if result["command"] == "find" and "found" not in result else result["command"]
    formula = shortened(result.get("formula") or "")  # which has a section of its own
    return environment.get_template(f"{kind}.html").render(
        summary=result.summary,
        printed=with_flags(result.text.removeprefix(formula).strip()),
        unsaved=result.has_unsaved_answers,
        record=record_of(result),
        style=style,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        **CONTENTS[result["command"]](result),
    )
