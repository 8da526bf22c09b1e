"""Turn the labels you have into the decision that costs least."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

# Names are imported on first use, so that `limen --help` and `limen apply` never pay for scikit-learn.
_HOMES = {
    "BoundaryClassifier": "limen.estimators.boundary",
    "InputError": "limen.errors",
    "SignificanceClassifier": "limen.estimators.significance",
    "optimal_threshold": "limen.maths.find.threshold",
}
__all__ = ["BoundaryClassifier", "InputError", "SignificanceClassifier", "optimal_threshold"]

if TYPE_CHECKING:
    from limen.errors import InputError
    from limen.estimators.boundary import BoundaryClassifier
    from limen.estimators.significance import SignificanceClassifier
    from limen.maths.find.threshold import optimal_threshold


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'limen' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
