"""Write the questions whose answers help most."""

from pathlib import Path
from typing import Any

from limen.core.records import require
from limen.data.options import ONLY_FOR_FIT, LabelOptions
from limen.data.scenes.options import SceneOptions
from limen.data.staging import PathLike
from limen.data.tables.options import TableOptions
from limen.jobs.asking.concluding import PRECISION, present_view, preview
from limen.jobs.asking.files import open_inquiry, require_no_answers, write_entries
from limen.jobs.asking.rounds import draw_questions
from limen.jobs.job import Job, job
from limen.jobs.result import Result
from limen.jobs.text.decisions import ask_words


@job(LabelOptions, TableOptions, SceneOptions, without=("weight", "costs", "costs_sheet", *ONLY_FOR_FIT, "writers"))
def ask(
    job: Job,
    data: Any,
    output: PathLike,
    *,
    answers: Any = None,
    n: int = 20,
    precision: float = PRECISION,
    no_neighbours: bool = False,
    seed: int = 0,
) -> Result:
    """Write questions to answer in a GIS or a spreadsheet, as `limen ask` does. `Study` asks without files.

    Each argument means what the command's option of that name means; see `limen ask --help`.

    Parameters
    ----------
    data : path, list of paths, frame or xarray object
    output : path
        Points (.gpkg, .geojson, .csv, .xlsx) or rows (.csv, .tsv, .xlsx), with an empty field `answer`.
    answers : path or list of paths, optional
        Earlier outputs, filled in.
    n : int, default=20
        How many questions.
    precision : float, default=0.1
        The margin of the class's size that the advice on stopping aims at, as a fraction of that size.

    Returns
    -------
    Result
        A mapping with the keys of `--json`, which prints in plain words.
    """
    require(0 < precision < 1, f"`precision` is {precision}; give a fraction, as 0.1 for 10%")
    inquiry = open_inquiry(job)
    inquiry.population.check_name(Path(output))
    require_no_answers(inquiry, Path(output))
    summary = preview(inquiry, present_view(inquiry), precision)
    questions = draw_questions(inquiry, n)
    require(bool(questions), f"every {inquiry.source.unit} has been answered; run find with these `answers`")
    field = write_entries(inquiry, questions, job.staging.path(output))
    asked = {"asked": len(questions), "field": field, "choices": inquiry.ledger.choices}
    return job.finish(summary | asked | {"command": "ask", "outputs": job.outputs}, ask_words)
