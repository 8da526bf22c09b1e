"""Models in and out of files, whatever form the user holds them in."""

from pathlib import Path
from typing import Any

from limen.core.records import require
from limen.data.questions.recognising import refuse_questions
from limen.data.staging import PathLike, Staging
from limen.errors import InputError
from limen.jobs.result import Result, as_estimator
from limen.maths.find.model import Finder
from limen.maths.rule.model import Rule
from limen.model_file.file import read_model, write_model
from limen.model_file.schema import SavedModel


def save(model: Any, path: PathLike, *, overwrite: bool = False) -> None:
    """Write a model as JSON that `limen.load` and `limen apply` read.

    Parameters
    ----------
    model : fitted SignificanceClassifier or BoundaryClassifier, or the result of `find` or `fit`
        One that holds a scikit-learn statistic or a transformer is refused, because those are code.
    path : str or Path
    overwrite : bool, default=False
        Replace an existing file.
    """
    saved = as_saved(model)
    with Staging([path], [], overwrite) as staging:
        refuse_questions([path])
        write_model(saved, staging.path(path))


def load(path: PathLike) -> Any:
    """Read a model file as a fitted `SignificanceClassifier` or `BoundaryClassifier`. Nothing in the file is run."""
    return as_estimator(read_model(path))


def as_saved(model: Any) -> SavedModel:
    """From a path, a job's result or a fitted estimator."""
    if isinstance(model, str | Path):
        return read_model(model)
    if isinstance(model, Result) and model.saved is not None:
        return model.saved
    fitted = getattr(model, "model_", None)
    if not isinstance(fitted, Finder | Rule):
        raise InputError(
            f"this {type(model).__name__} is no fitted limen model; give a fitted SignificanceClassifier or "
            "BoundaryClassifier, the result of find or fit, or a model file"
        )
    require(
        getattr(model, "transformer_", None) is None,
        "this model's basis is a transformer, which is code, and a model file holds only numbers; "
        "use one of limen's own bases, or keep this model with pickle",
    )
    earlier = getattr(model, "_saved", None)
    return earlier if earlier is not None and earlier.model is fitted else SavedModel(model=fitted)
