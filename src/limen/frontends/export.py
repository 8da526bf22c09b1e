"""The export job. It stands among the front ends because rendering does."""

from pathlib import Path
from typing import Any

from limen.core.records import Label, require
from limen.data.memory import as_input
from limen.data.questions.recognising import refuse_questions
from limen.data.staging import PathLike, Staging
from limen.data.tables.options import TableOptions
from limen.frontends.exports import Dialect, Target, render
from limen.frontends.exports.decision import Value
from limen.jobs.saving import as_saved


def export(
    model: Any,
    to: Target,
    output: PathLike | None = None,
    *,
    value: Value = "decision",
    class_: Label | None = None,
    dialect: Dialect | None = None,
    like: Any = None,
    sheet: str | None = None,
    overwrite: bool = False,
) -> str:
    """Return a rule as one SQL expression, a spreadsheet formula or a Python function, as `limen export` does.

    Parameters
    ----------
    model : path, Result or fitted estimator
        From fit, or from find with the statistic "rule".
    to : {"sql", "excel", "python", "text"}
        "text" is the formula as fit prints it.
    output : path, optional
        Also write the text to this file.
    value : {"decision", "score", "probability"}, default="decision"
    class_ : optional
        Whose probability, or whose score where each class has one. Of two classes, by default the second's.
    dialect : str, optional
        For "sql": a database such as "postgres", "snowflake" or "bigquery", whose columns have the right types. The
        SQL is then short and quick. Without it, it also reads numbers and dates from text.
    like, sheet : optional
        For "excel": a table or frame, and its sheet, whose header says where the columns stand.
        By default they stand in the model's order from column A.
    overwrite : bool, default=False
    """
    require(like is None or to == "excel", "`like` places the columns of a spreadsheet; it needs `to` excel")
    require(sheet is None or like is not None, "`sheet` needs `like` to name the workbook")
    saved = as_saved(model)
    with Staging([output], [each for each in (like, model) if isinstance(each, str | Path)], overwrite) as staging:
        refuse_questions([output])
        columns = None if like is None else _header(like, sheet)
        text = render(saved.model, to, columns, saved.missing, value=value, class_=class_, dialect=dialect)
        if output is not None:
            staging.path(output).write_text(text.rstrip("\n") + "\n", encoding="utf-8", newline="")
    return text


def _header(like: Any, sheet: str | None) -> tuple[str, ...]:
    from limen.data.tables.table import open_table

    return open_table([as_input(like, "like")], TableOptions(sheet=sheet)).names
