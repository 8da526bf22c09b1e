"""A case holds a source, its sample and the model learned from that. Each job is a few steps of one."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import msgspec
import numpy as np

from limen.core.sample import Quota
from limen.data.memory import stamp
from limen.data.opening import open_source
from limen.data.options import LabelOptions, Outputs
from limen.data.run import Run
from limen.data.source import Draw, Source, Written
from limen.jobs.deciding import Decider
from limen.jobs.drift import Drift, of_scene, of_table, remembering_scene
from limen.jobs.job import Job
from limen.maths.find.model import Finder
from limen.maths.find.threshold import NEVER
from limen.maths.rule.smoothing import SmoothedRule
from limen.model_file.file import write_model
from limen.model_file.schema import SavedModel

_LOWEST = -NEVER / 2  # which leaves room below it for the counter-examples


@dataclass
class Case:
    """One that applies a saved model has no `draw`. `written` and `drift` describe the output, once there is one."""

    source: Source
    draw: Draw | None
    saved: SavedModel
    written: Written | None = None
    drift: Drift | None = None

    @classmethod
    def learning(cls, job: Job, quota: Quota, seed: int, learn: Callable[[Draw], Any]) -> Self:
        """Open the job's data, draw a sample, and learn a model from it."""
        source = open_source(job.arguments["data"], job.arguments, job)
        draw = source.draw(job.options(LabelOptions), quota, seed, job)
        job.progress("Learning", None)
        return cls.of(source, draw, learn(draw), job)

    @classmethod
    def of(cls, source: Source, draw: Draw, model: Any, run: Run) -> Self:
        if overview := source.overview(run):
            model = remembering_scene(model, overview[0], draw.sample.take(draw.sample.labelled))
        target = draw.sample.classes[0] if isinstance(model, Finder) else None
        return cls(
            source, draw, SavedModel(model=model, target=target, missing=draw.schema.missing, bands=draw.schema.bands)
        )

    @classmethod
    def applying(cls, job: Job, saved: SavedModel) -> Self:
        return cls(open_source(job.arguments["data"], job.arguments, job, saved.schema), None, saved)

    @property
    def parts(self) -> dict[str, Any]:
        """What a `Result` holds beside the summary."""
        kept = self.written and self.written.kept
        stamps = {} if kept else {file: stamp(Path(file)) for file in self.source.data.files}
        return {"saved": self.saved, "data": self.source.data, "draw": self.draw, "kept": kept, "stamps": stamps}

    def keep_within(self, budget: int, job: Job) -> None:
        """Move the threshold to where it finds that many rows or, if some tie there, fewer."""
        finder: Any = self.saved.model
        # The threshold must lie below any cut, since only a counter-example that reaches it is ruled out.
        self.saved = msgspec.structs.replace(self.saved, model=finder.cut_at(_LOWEST))
        best = np.empty(0, np.float32)
        for scores in self.source.scores(self._decider(), job):
            best = np.r_[best, scores]
            best = np.partition(best, -budget - 1)[-budget - 1 :] if len(best) > budget else best
        cut = np.nextafter(best.min(), np.float32(np.inf)) if len(best) > budget else _LOWEST
        self.saved = msgspec.structs.replace(self.saved, model=finder.cut_at(cut))

    def _decider(self) -> Decider:
        model: Any = self.saved.model
        legend = model.legend(self.saved.target)
        if not self.draw and not self.source.is_home and (refinement := getattr(model, "refinement", None)):
            model = msgspec.structs.replace(model, refinement=refinement.away or refinement)
        if self.saved.smoothing and self.source.unit == "pixel":
            model = SmoothedRule(model, self.saved.smoothing)
        return Decider(model, legend)

    def write(self, job: Job, is_new: bool = False) -> None:
        """Write whichever of the decisions and the model the job names. Data that `is_new` is checked for drift."""
        model, name, force = self.saved.model, self.source.data.name, job.arguments.get("force", False)
        if job.decides:
            reasons = job.options(Outputs).reasons or 0
            decider = replace(self._decider(), is_table=self.source.unit == "row", reasons=reasons)
            if is_new and model.profile and (overview := self.source.overview(job)):
                self.drift = of_scene(model, *overview, name, force)
                decider = replace(decider, guard=self.drift.guard)
            elif is_new:  # that takes all rows, since they may be sorted
                decider = replace(decider, profile=model.profile)
            self.written = self.source.write(decider, job.options(Outputs), job)
            if self.draw:
                self.saved = msgspec.structs.replace(self.saved, corrections=self.written.corrections)
            if self.written.totals.seen:
                self.drift = of_table(model, self.written.totals.seen, name, force)
        if "model" in job.outputs:
            write_model(self.saved, job.staging.path(job.outputs["model"]))
