"""What a user says about labels and outputs, for any kind of source. Each field is an argument of the jobs."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any, TypeVar, get_origin, get_type_hints

from limen.core.records import Label, require
from limen.core.sample import Selection
from limen.data.memory import Input, as_input, is_frame, is_in_memory
from limen.data.staging import PathLike
from limen.data.tables.options import is_table
from limen.errors import InputError

Options = TypeVar("Options")
STRATUM_SIZE = "strat_size"  # the field by which a file is known to be a sample that limen drew
QUESTION_KEY = "question_key"  # and to hold its questions
ANSWER = "answer"


@dataclass(frozen=True)
class LabelOptions:
    """Where the classes are, and how much each row and each mistake counts."""

    label: str | None = None
    layer: str | None = None
    examples_crs: str | None = None
    examples: Input | None = None
    examples_sheet: str | None = None
    class_: Label | Sequence[Label] | None = None
    not_: tuple[Label, ...] = ()
    no_counter_examples: bool = False
    selection: Selection | None = None
    group: str | None = None
    weight: str | None = None
    costs: Input | None = None
    costs_sheet: str | None = None
    learn_from_costs: bool = False
    holdout: Input | None = None
    holdout_from: str | None = None

    def __post_init__(self) -> None:
        is_priced = self.costs_sheet is None or (self.costs is not None and is_table(self.costs))
        require(is_priced, "`costs_sheet` needs `costs` to name a workbook; leave it out")
        require(not (self.not_ and self.no_counter_examples), "`not_` names counter-examples; leave one of them out")

    @property
    def named(self) -> tuple[Any, ...]:
        """The classes in `class_`."""
        is_several = isinstance(self.class_, Iterable) and not isinstance(self.class_, str)
        return tuple(self.class_) if is_several else () if self.class_ is None else (self.class_,)  # type: ignore[arg-type]


@dataclass(frozen=True)
class Outputs:
    """The files that deciding writes, and what goes into them."""

    output: Any = None
    scores: PathLike | None = None
    probabilities: PathLike | None = None
    regions: PathLike | None = None
    min_area: float | None = None
    min_pixels: int | None = None
    p_values: bool = False
    colours: str | Mapping[Any, Any] | None = None
    reasons: int | None = None


NO_FIELD = LabelOptions()
ONLY_FOR_FIT = ("learn_from_costs", "holdout", "holdout_from", "reasons")


def options_of(kind: type[Options], arguments: Mapping[str, Any]) -> Options:
    """One group of a job's arguments. An option that takes several values may be given just one."""
    given = {}
    for name, hint in get_type_hints(kind).items():
        if (value := arguments.get(name)) is None:
            continue
        if name in ("examples", "costs", "holdout"):
            value = as_input(_labelled_costs(value) if name == "costs" else value, name)
        elif name in ("mask", "area"):
            is_several = (
                isinstance(value, Iterable) and not isinstance(value, str | Mapping) and not is_in_memory(value)
            )
            named = PathLike | Integral if name == "mask" else PathLike  # a mask may be a band
            parts = value if is_several else (value,)
            value = tuple(str(part) if isinstance(part, named) else as_input(part, name) for part in parts)
        elif name in ("label", "group", "weight"):
            require(not getattr(value, "ndim", 0), f"`{name}` takes the name of a column; put these values in the data")
            value = str(value)  # a frame's columns may be numbered
        elif name in ("monotonic_cst", "min_recall") and isinstance(value, str | tuple | list):
            value = _named_numbers([value] if isinstance(value, str) else value, name)
        elif get_origin(hint) is tuple:
            value = tuple(value) if isinstance(value, Iterable) and not isinstance(value, str) else (value,)
            value = tuple(map(str, value)) if hint == tuple[str, ...] else value
            if hint == tuple[float, ...] and any(isinstance(each, str) for each in value):
                value = tuple(_number(part, name) for each in value for part in str(each).split(","))
        given[name] = value
    return kind(**given)


def _named_numbers(texts: Iterable[Any], option: str) -> dict[str, float] | None:
    """A comma ends a pair only after its number, so a name may hold commas and equals signs."""
    named: dict[str, float] = {}
    for text in map(str, texts):
        for pair in re.sub(r"(=\s*[-+]?[\d.]+%?)\s*,", r"\1\n", text).splitlines() or [""]:
            name, _, number = (part.strip() for part in pair.rpartition("="))
            require(bool(name), f"`{option}`: {pair!r} is not of the form NAME=NUMBER")
            value = _number(number.removesuffix("%"), option) / (100 if number.endswith("%") else 1)
            require(named.setdefault(name, value) == value, f"`{option}` gives {name!r} two values; give it once")
    return named or None


def _number(text: str, option: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise InputError(f"`{option}`: {text.strip()!r} is no number") from None


def _labelled_costs(costs: Any) -> Any:
    """A frame laid out as a file of costs is. In pandas the index holds the true classes, unless it says not."""
    require(
        isinstance(costs, Input) or is_frame(costs),
        f'costs is a {type(costs).__name__}; name a file, give a labelled frame, or write "bad as good=5"',
    )
    if not hasattr(costs, "iloc") or costs.ndim == 1 or costs.index.name is not None:
        return costs
    if costs.index.dtype.kind == "i" and costs.shape[1] > len(costs):  # a column holds the classes
        return costs
    is_turned = str(costs.columns.name).lower().startswith(("tru", "actual", "observed", "reference", "real"))
    return costs.rename_axis("decision" if is_turned else "true")
