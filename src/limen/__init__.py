"""Turn the labels you have into the decision that costs least."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from limen.version import __version__ as __version__

# Names are imported on first use, so that `limen --help` and `limen apply` never pay for scikit-learn.
_HOMES = {
    "AccuracyDisplay": "limen.frontends.displays.check",
    "AreaDisplay": "limen.frontends.displays.check",
    "BoundaryClassifier": "limen.estimators.boundary",
    "ConfusionDisplay": "limen.frontends.displays.check",
    "CostRatioDisplay": "limen.frontends.displays.fit",
    "EffectDisplay": "limen.frontends.displays.fit",
    "ExampleDisplay": "limen.frontends.displays.find",
    "InputError": "limen.errors",
    "MapDisplay": "limen.frontends.displays.maps",
    "PathDisplay": "limen.frontends.displays.fit",
    "ReliabilityDisplay": "limen.frontends.displays.fit",
    "RelianceDisplay": "limen.frontends.displays.find",
    "ScoreDisplay": "limen.frontends.displays.find",
    "SignificanceClassifier": "limen.estimators.significance",
    "TradeOffDisplay": "limen.frontends.displays.find",
    "Study": "limen.frontends.study",
    "ask": "limen.jobs.ask",
    "apply": "limen.jobs.apply",
    "check": "limen.frontends.report.jobs",
    "export": "limen.frontends.export",
    "find": "limen.frontends.report.jobs",
    "fit": "limen.frontends.report.jobs",
    "load": "limen.jobs.saving",
    "optimal_threshold": "limen.maths.find.threshold",
    "sample": "limen.jobs.sample",
    "save": "limen.jobs.saving",
    "separation_score": "limen.estimators.scoring",
    "separation_scorer": "limen.estimators.scoring",
}
__all__ = list(_HOMES)

if TYPE_CHECKING:
    from limen.errors import InputError as InputError
    from limen.estimators.boundary import BoundaryClassifier as BoundaryClassifier
    from limen.estimators.scoring import separation_score as separation_score
    from limen.estimators.scoring import separation_scorer as separation_scorer
    from limen.estimators.significance import SignificanceClassifier as SignificanceClassifier
    from limen.frontends.displays.check import AccuracyDisplay as AccuracyDisplay
    from limen.frontends.displays.check import AreaDisplay as AreaDisplay
    from limen.frontends.displays.check import ConfusionDisplay as ConfusionDisplay
    from limen.frontends.displays.find import ExampleDisplay as ExampleDisplay
    from limen.frontends.displays.find import RelianceDisplay as RelianceDisplay
    from limen.frontends.displays.find import ScoreDisplay as ScoreDisplay
    from limen.frontends.displays.find import TradeOffDisplay as TradeOffDisplay
    from limen.frontends.displays.fit import CostRatioDisplay as CostRatioDisplay
    from limen.frontends.displays.fit import EffectDisplay as EffectDisplay
    from limen.frontends.displays.fit import PathDisplay as PathDisplay
    from limen.frontends.displays.fit import ReliabilityDisplay as ReliabilityDisplay
    from limen.frontends.displays.maps import MapDisplay as MapDisplay
    from limen.frontends.export import export as export
    from limen.frontends.report.jobs import check as check
    from limen.frontends.report.jobs import find as find
    from limen.frontends.report.jobs import fit as fit
    from limen.frontends.study import Study as Study
    from limen.jobs.apply import apply as apply
    from limen.jobs.ask import ask as ask
    from limen.jobs.sample import sample as sample
    from limen.jobs.saving import load as load
    from limen.jobs.saving import save as save
    from limen.maths.find.threshold import optimal_threshold as optimal_threshold


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'limen' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
