"""The summaries of sample and check in plain words. They say nothing that the JSON summaries do not hold."""

import shlex
from collections.abc import Callable, Iterator

from limen.core.phrases import Summary, confusion_grid, counted, facts, grid, listed, number, page, paragraph, percent
from limen.jobs.text.decisions import class_name
from limen.jobs.text.rules import figure_text

_PLUS_MINUS = "\N{PLUS-MINUS SIGN}"
_FATES = {
    "unlabelled": "without a label",
    "outside": "outside the map",
    "on_nodata": "on nodata",
    "conflicting": "claimed by two classes",
    "unmatched": "without a decision",
}
_ACCURACIES = {
    "pixel": {"user's accuracy": "users_accuracy", "producer's": "producers_accuracy"},
    "row": {"sensitivity": "producers_accuracy", "precision": "users_accuracy"},
}
_DESIGNS = {
    "stratified": "a stratified random sample",
    "random": "a random sample, weighted by the result's classes",
    "census": "everything is labelled, so the figures are exact",
    "chosen": "no random sample, so the figures describe these labels only",
}


def sample_words(summary: Summary) -> str:
    strata, unit, output = summary["strata"], summary["unit"], summary["outputs"].get("output")
    rows = [
        [row["class"], percent(row["share"]), f"{row['drawn']:,}", _PLUS_MINUS + percent(row["expected_precision"])]
        for row in strata
    ]
    names = listed(row["class"] for row in strata).replace(" and ", " or ")
    answer = (
        "yes (it is the class that was sought) or no" if summary["one_class"] else f"its true class, such as {names}"
    )
    if output and summary["result"] not in ("the result frame", "the result array"):
        command = shlex.join(["limen", "check", summary["result"], "--truth", output])
    else:
        command = f"limen.check(result, {repr(output) if output else 'sample.table'})"
    return page(
        f"Drew {counted(summary['drawn'], unit)} at random within the classes of {summary['result']}:",
        grid([["class", "share", f"{unit}s", "expected precision"], *rows]),
        paragraph(
            "The precision is the 95% margin of a class's size, if the result is about",
            f"{percent(summary['expected_accuracy'])} right. Change it with `precision` or `size`.",
        ),
        paragraph(
            f"Wrote {output}." if output else "The sample is in .table.",
            f"In its field '{summary['field']}', give each {unit} {answer}.",
            "They are in random order, so work from the top and stop where you must. Then run:",
        ),
        f"  {command}",
    )


def check_words(summary: Summary) -> str:
    return page(
        paragraph(*verdict(summary)),
        grid(class_table(summary)),
        facts(check_facts(summary)),
        confusion_grid(f"Labelled {summary['labels']['unit']}s", summary),
        paragraph(*summary["caveats"]),
        paragraph(*summary["notes"]),
    )


def verdict(summary: Summary) -> Iterator[str]:
    """The answer, in a sentence or two."""
    what, labels = "map" if summary["unit"] == "pixel" else "result", summary["labels"]
    accuracy = _with_interval(summary, "overall_accuracy", percent)
    if summary["design"] == "chosen":
        yield f"The {what} agrees with {accuracy} of the {counted(labels['used'], 'labelled ' + labels['unit'])}."
        return
    if "class" in summary:
        key, unit, write = size_keys(summary)
        size = _with_interval(summary, f"estimated_{key}", write, "_ha" * (key == "area"), f" {unit}")
        mapped = write(summary["mapped_area_ha" if key == "area" else "mapped_count"])
        about = "" if summary["design"] == "census" else "an estimated "
        name = "the class" if summary["class"] == "found" else class_name(summary["class"], summary["unit"])
        yield f"The true {key} of {name} is {about}{size}, where the {what} has {mapped} {unit}."
    yield f"The {what}'s overall accuracy is {accuracy}."
    idle = [at for at, row in enumerate(summary["confusion"]) if summary["unit"] == "row" and not any(row)]
    if 0 < (share := sum(row[at] for row in summary["proportions"] for at in idle)) < 1:
        names = listed(summary["classes"][at] for at in idle)
        rest = percent(min(summary["overall_accuracy"] / (1 - share), 1))
        yield f"That counts the {percent(share)} decided as {names} as wrong, since no row has such a label."
        yield f"Of the rest, {rest} are right."


def size_keys(summary: Summary) -> tuple[str, str, Callable[[float], str]]:
    """Whether sizes are areas or counts, their unit, and how to write one."""
    if summary["area_ha"] is None:
        return "count", f"{summary['unit']}s", lambda count: f"{count:,.0f}"
    return "area", "ha", lambda hectares: number(hectares) if hectares else "0"


def class_table(summary: Summary) -> list[list[str]]:
    """A heading and a row for each class."""
    (key, unit, write), design = size_keys(summary), summary["design"]
    ending, rows = "_ha" * (key == "area"), summary["by_class"]
    columns = {"class": [row["class"] for row in rows]}
    columns[f"{'mapped' if key == 'area' else 'decided'} {unit}"] = [
        write(row[f"mapped_{key}{ending}"]) for row in rows
    ]
    if design == "census":
        columns[f"true {unit}"] = [write(row[f"estimated_{key}{ending}"]) for row in rows]
    elif design != "chosen":
        columns[f"estimated {unit}"] = [
            f"{write(row[f'estimated_{key}{ending}'])} {_PLUS_MINUS} {write(row[f'estimated_{key}_margin{ending}'])}"
            for row in rows
        ]
        columns["95% interval"] = [" to ".join(map(write, row[f"estimated_{key}_interval{ending}"])) for row in rows]
    for heading, name in _ACCURACIES[summary["unit"]].items():
        columns[heading] = [_accuracy(row[name], row[f"{name}_interval"]) for row in rows]
    for name in (name for name in ("auc", "ks") if any(row.get(name) is not None for row in rows)):
        columns[name.upper()] = [figure_text(name, row[name]) for row in rows]
    return [list(columns), *map(list, zip(*columns.values(), strict=True))]


def check_facts(summary: Summary) -> Iterator[tuple[str, str]]:
    labels = summary["labels"]
    fates = [f"{labels[key]:,} {fate}" for key, fate in _FATES.items() if labels.get(key)]
    yield "Truth", "; ".join([f"{counted(labels['used'], labels['unit'])} used", *fates])
    yield "Design", _DESIGNS[summary["design"]]
    if summary["costs"] is not None:
        yield "Cost", _with_interval(summary, "cost", number, unit=f" a {summary['unit']}")
    if summary["unit"] == "pixel":
        yield (
            "Accuracy",
            "user's: how much of what was decided for a class is right; producer's: how much of it was found",
        )
    else:
        yield (
            "Accuracy",
            "sensitivity: how much of a class was found; precision: how much of what was decided for it is right",
        )
    if summary["cost_interval"] is not None:
        yield (
            "Intervals",
            f"{_PLUS_MINUS} is Olofsson's 95% margin; the 95% intervals, in brackets too, also allow for mistakes too "
            "rare to be seen",
        )


def _with_interval(summary: Summary, name: str, write: Callable[[float], str], ending: str = "", unit: str = "") -> str:
    value, interval = write(summary[name + ending]) + unit, summary[f"{name}_interval{ending}"]
    return value if interval is None else f"{value} (95% interval {' to '.join(map(write, interval))})"


def _accuracy(value: float | None, interval: list[float] | None) -> str:
    if value is None:
        return "-"
    return percent(value) if interval is None else f"{value:.0%} ({100 * interval[0]:.0f}-{100 * interval[1]:.0f})"
