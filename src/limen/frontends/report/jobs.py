"""find, fit and check as the package offers them: with `report=`. The jobs themselves know nothing of pages."""

import inspect
from collections.abc import Callable
from dataclasses import replace
from functools import partial, wraps
from pathlib import Path
from typing import Any

from limen.core.phrases import page
from limen.core.records import require
from limen.data.staging import PathLike
from limen.jobs import check as _check
from limen.jobs import find as _find
from limen.jobs import fit as _fit
from limen.jobs.result import Result

_DOCUMENTED = """report : path, optional
    Also write one self-contained HTML page on the run.
"""


def with_report(job: Callable[..., Result]) -> Callable[..., Result]:
    @wraps(job)
    def run(*arguments: Any, report: PathLike | None = None, **options: Any) -> Result:
        if report is None:
            return job(*arguments, **options)
        require(
            Path(report).suffix.lower() in (".html", ".htm"), f"{report} will be a web page; end its name with .html"
        )
        from limen.frontends.report.page import write_report

        result = job(*arguments, writers={report: partial(write_report, name=report)}, **options)
        return replace(result, text=page(result.text, f"The report is in {report}."))

    signature = inspect.signature(job)
    report = inspect.Parameter("report", inspect.Parameter.KEYWORD_ONLY, default=None, annotation=PathLike | None)
    parameters = [report if name == "writers" else parameter for name, parameter in signature.parameters.items()]
    run.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    run.__doc__ = (inspect.getdoc(job) or "").replace("\nReturns\n", f"{_DOCUMENTED}\nReturns\n")
    run.__module__ = __name__  # where pickle must look for it
    return run


find, fit, check = with_report(_find.find), with_report(_fit.fit), with_report(_check.check)
