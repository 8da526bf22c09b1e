"""Turn the labels you have into the decision that costs least."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

# Names are imported on first use, so that `limen --help` and `limen apply` never pay for scikit-learn.
_HOMES = {
    "BoundaryClassifier": "limen.estimators.boundary",
    "InputError": "limen.errors",
    "SignificanceClassifier": "limen.estimators.significance",
    "apply": "limen.jobs.apply",
    "export": "limen.frontends.export",
    "find": "limen.jobs.find",
    "fit": "limen.jobs.fit",
    "load": "limen.jobs.saving",
    "optimal_threshold": "limen.maths.find.threshold",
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
    from limen.frontends.export import export as export
    from limen.jobs.apply import apply as apply
    from limen.jobs.find import find as find
    from limen.jobs.fit import fit as fit
    from limen.jobs.saving import load as load
    from limen.jobs.saving import save as save
    from limen.maths.find.threshold import optimal_threshold as optimal_threshold


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'limen' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
