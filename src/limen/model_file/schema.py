"""The keys of the model file, apart from the records in memory, and the way from each older version to the present.

To rename a record or a field, change the right side of `SCHEMA`. To change a left side, raise `VERSION` and migrate.
"""

from typing import Any

from limen.core.features import Feature
from limen.core.records import Label, Record, require
from limen.data.scenes.bands import BandSet, BandStatistics, Index, Recipe
from limen.data.source import Corrections, Schema
from limen.maths.applicability import Applicability
from limen.maths.context import Neighbourhood
from limen.maths.drift import Profile
from limen.maths.find.answers.refinement import Looks, Refinement
from limen.maths.find.assessment import Evidence, Rates
from limen.maths.find.model import Finder
from limen.maths.find.pixels.smoothing import Smoother
from limen.maths.find.settings import FindSettings
from limen.maths.find.several.model import MultiFinder
from limen.maths.find.several.votes import Votes
from limen.maths.find.share import Membership
from limen.maths.find.statistics.ensemble import Ensemble
from limen.maths.find.statistics.forest import Forest
from limen.maths.find.statistics.gaussian import Gaussian
from limen.maths.find.statistics.kernel_ridge import KernelRidge
from limen.maths.find.statistics.mixture import Mixture
from limen.maths.find.statistics.preprocessing import Embedding, Scaling
from limen.maths.find.threshold import Curve
from limen.maths.rule.formula import Formula
from limen.maths.rule.model import Bands, History, Path, Rule
from limen.maths.rule.posterior import Posterior
from limen.maths.rule.scorecard.card import Card
from limen.maths.rule.settings import RuleSettings
from limen.maths.rule.terms import Factor

VERSION = 2


class SavedModel(Record, frozen=True, kw_only=True):
    """A model, the class that it looks for, and how the data that it learned from was read.

    A rule decides each pixel alone, and its maps then get the `smoothing`.
    """

    target: Label | None = None
    missing: tuple[str, ...] = ()
    bands: BandSet | None = None
    model: Finder | MultiFinder | Rule
    smoothing: Neighbourhood | None = None
    corrections: Corrections | None = None

    def __post_init__(self) -> None:
        require(
            self.bands is None or self.bands.feature_count == len(self.model.features),
            "the model and its description of the bands differ in their number",
        )
        if self.corrections and self.corrections.codes is not None:
            require((self.corrections.codes < len(self.model.labels)).all(), "a correction is to an unknown class")
        if self.smoothing:
            require(isinstance(self.model, Rule), "only a rule has its smoothing beside it")
            self.smoothing.check(len(self.model.features))

    @property
    def schema(self) -> Schema:
        return Schema(self.model.features, self.missing, self.bands, self.corrections)


# Each record's keys. `key=field` stands where the two differ, and `type=name` tells the members of a union apart.
SCHEMA: dict[type, str] = {
    SavedModel: "target missing bands model smoothing corrections",
    Corrections: "scene pixels codes",
    Neighbourhood: "means axes edge",
    BandSet: "names naming positions band_count sketch=statistics nodata masks mask_values scale offset had_mask_file "
    "mask_flags keeps_clouds from_products recipe level",
    Recipe: "indices unlearned time steps layers",
    Index: "name formula symbols bands",
    BandStatistics: "quantiles correlations",
    Feature: "name kind levels",
    Profile: "columns edges shares fences sizes applicability",
    Applicability: "means axes centres radii typical foreign",
    Finder: "type=find features settings statistic blending=smoother threshold acceptance curve membership evidence "
    "example_scores example_groups unlabelled_scores degrees_of_freedom classes profile neighbourhood context "
    "doubted excluded refinement",
    MultiFinder: "type=find-several features classes settings votes leads finders neighbourhood context "
    "doubted profile refinement",
    Refinement: "looks levels slopes spreads heights centres sites reach away",
    Looks: "inputs stretches embedding",
    Votes: "embedding forests",
    FindSettings: "statistic criterion miss_cost share acceptance calibration false_discovery_rate seed top threshold",
    Smoother: "reach contrast",
    Curve: "threshold acceptance accepted share",
    Membership: "scores probabilities share interval",
    Evidence: "share interval chosen core total miss_range doubt caveats bounded",
    Rates: "cut members rows",
    Ensemble: "type=learned embedding forest bumps=kernel_ridge scouts=first_stage box",
    Embedding: "scaling axes offsets",
    Scaling: "columns readings centres scales",
    Forest: "sizes inputs cuts below above",
    KernelRidge: "inputs stretches centres heights level",
    Gaussian: "type=gaussian scaling mean whitening",
    Mixture: "type=mixture components log_weights",
    Rule: "type=fit features classes costs costs_by_row settings discriminant posterior history path notes profile "
    "further bands factor_means card",
    Card: "risky base",
    Bands: "decisions cutoffs",
    RuleSettings: "basis max_terms terms screen solver weighting schedule seed monotonic_cst min_recall scaling",
    Formula: "type=formula terms constants coefficients",
    Factor: "feature kind knot fill levels",
    Posterior: "formula levels",
    History: "costs held_out_costs chosen",
    Path: "costs errors chosen",
}


def migrate(stored: dict[str, Any], version: int) -> None:
    """Bring a file's contents to the present version."""
    if version == 1:  # It had no profile and at most one mask band, and `max_terms` had no effect on a fixed basis.
        if (bands := stored.get("bands")) and (mask := bands.pop("mask", None)):
            bands["masks"] = [mask]
        if bands:  # no cloud layer masked unasked
            bands["keeps_clouds"] = True
        if (settings := stored["model"]["settings"]).get("basis", "auto") != "auto":
            settings["max_terms"] = None
        if evidence := stored["model"].get("evidence"):  # a share from polygons was an estimate
            evidence["bounded"] = evidence["miss_range"] is not None
