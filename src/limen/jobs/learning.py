"""The model that find learns from examples."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from limen.core.records import require
from limen.data.source import Draw
from limen.maths.find.learn import learn_finder
from limen.maths.find.model import Finder
from limen.maths.find.settings import FindSettings
from limen.maths.find.several.learn import learn_multi_finder
from limen.maths.find.several.model import MultiFinder
from limen.maths.find.statistics.learners import Learner


def learn_to_find(
    draw: Draw, arguments: Mapping[str, Any], settings: FindSettings, learner: Learner | None = None
) -> Finder | MultiFinder:
    sample = replace(draw.sample, canvas=None) if arguments["no_neighbours"] else draw.sample
    if sample.sought > 1:
        is_idle = sample.closed and arguments["selection"] is not None
        require(not is_idle, "`selection` has no effect when all is of one of the classes; leave it out")
        return learn_multi_finder(sample, settings)
    finder = learn_finder(sample, settings, learner)
    finder = finder.among_all_rows(draw.account["used"], draw.marked_among) if draw.marked_among else finder
    return finder if settings.threshold is None else finder.cut_at(settings.threshold)
