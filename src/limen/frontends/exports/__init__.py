"""A rule as SQL, a spreadsheet formula or a Python function that decides as limen does."""

from collections.abc import Sequence

from limen.core.records import require
from limen.errors import InputError
from limen.frontends.exports.decision import Decision
from limen.frontends.exports.excel import write_excel
from limen.frontends.exports.python import write_python
from limen.frontends.exports.sql import write_sql
from limen.maths.find.model import Finder
from limen.maths.find.several.model import MultiFinder
from limen.maths.rule.model import Rule


def render(
    model: Rule | Finder | MultiFinder, to: str, columns: Sequence[str] | None = None, missing: Sequence[str] = ()
) -> str:
    """Write the model in a language. For "excel", `columns` are the sheet's headers from column A.

    `missing` holds the spellings, such as "-999", that stood for no value when the model was fitted.
    """
    require(to in ("sql", "excel", "python"), f"cannot export to {to!r}; choose from sql, excel, python")
    require(columns is None or to == "excel", "only a spreadsheet formula needs the order of the columns")
    if isinstance(model, MultiFinder):
        raise InputError("a model of several classes from find is no formula; use `limen fit` to get one")
    decision = Decision.of(model, missing)
    if to == "excel":
        return write_excel(decision, columns)
    return write_sql(decision) if to == "sql" else write_python(decision)
