"""The summaries of find and apply in plain words. They say nothing that the JSON summary does not hold."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from limen.core.phrases import Summary, counted, facts, grid, listed, number, page, paragraph, percent
from limen.jobs.text.answers import advice, answer_facts, estimate_table

_FAR_LARGER = 1.5  # times the class's size, from which a balanced map needs explaining
_HAIR, _NEARLY_ALL = 1e-4, 0.95  # a bound beyond these says nothing
_TELLING = 0.1  # a rate that may be anything from less than this up to all is unknown
_FATES = {
    "outside": "outside the scene",
    "on_nodata": "on nodata",
    "conflicting": "claimed by two classes",
    "unlabelled": "without a label",
    "erased": "erased",
}


def decision_words(summary: Summary) -> str:
    """Of find or apply."""
    rows = [*answer_facts(summary), *(input_facts(summary) if "examples" in summary else ())]
    if "decided" not in summary:
        start = "There is no model yet: add an example, or answer questions until one is of the class."
        if summary["share_interval"]:
            rows.insert(
                0, ("True share", bound(summary["share_interval"], lambda *ends: " to ".join(map(percent, ends))))
            )
        return page(start, facts(rows) if rows else "", *map(paragraph, warnings(summary)))
    if "found" not in summary:
        table = (
            "estimates" in summary and f"True sizes and errors, with 90% intervals:\n{grid(estimate_table(summary))}"
        )
        inputs = facts(rows) if rows else ""
        return page(decided(summary), table or "", inputs, *map(paragraph, warnings(summary)), closing(summary))
    rows = [*estimate_facts(summary), *rows]
    return page(
        summary.get("formula") or "",
        paragraph(found_sentence(summary)),
        facts(rows) if rows else "",
        *(paragraph(text) for text in warnings(summary)),
        closing(summary),
    )


def ask_words(summary: Summary) -> str:
    unit, [file] = "point" if summary["unit"] == "pixel" else "row", summary["outputs"].values()
    *named, last, unsure = summary["choices"]
    if len(named) == 1:
        named = [f"yes if it is {summary.get('class') or 'of the class'},"]
    return page(
        decision_words({**summary, "outputs": {}}) if summary["answers"]["answered"] else paragraph(*summary["notes"]),
        paragraph(
            f"Wrote {counted(summary['asked'], 'question')} to {file}. In its field '{summary['field']}', give each",
            f"{unit} {', '.join(named)} or {last}; failing that, '{unsure}'.",
            "Work from the top, and stop where you must.",
            f"Then add `answers` {file} to this command for more questions, or to `limen find` for the result.",
        ),
    )


def warnings(summary: Summary) -> list[str]:
    """What a reader of find's figures must know, a paragraph each."""
    doubted = summary.get("doubted") and (
        f"Left out, as quite unlike the other examples of the same class: {listed(summary['doubted'])}. Correct a "
        "wrong label; if it is right, add another example like it."
    )
    rarity = " ".join(_rarity_sentences(summary)) if "found" in summary else ""
    texts = [doubted, rarity, _assumptions(summary), *summary.get("caveats", ()), advice(summary)]
    return [text for text in texts if text]


def _assumptions(summary: Summary) -> str:
    if summary.get("miss_rate") is None or "miss_rate_interval" in summary:
        return ""
    text = "The miss rate assumes that the examples are a random draw from the class."
    if summary["share"] is None or summary["share_given"]:
        return text
    return f"{text} The other figures also assume that the {summary['unit']}s most like them all belong to it."


def found_sentence(summary: Summary) -> str:
    what, (found, among) = class_name(summary["class"], summary["unit"]), among_unlabelled(summary)
    counts = f"{found:,} of {counted(among, 'unlabelled ' * (among < summary['decided']) + summary['unit'])}"
    if summary["mapped_area_ha"] is None:
        return f"Found {what} in {counts} ({percent(found / max(among, 1))})."
    area = f"{number(summary['mapped_area_ha'])} of {number(summary['area_ha'])} ha"
    return f"Found {what} on {area} ({percent(summary['mapped_area_ha'] / summary['area_ha'])}; {counts})."


def class_name(name: object, unit: str) -> str:
    """As the object of a sentence. A map's classes are nouns, but a table's are as often "yes" or "bad"."""
    if name is None or not isinstance(name, str) or name.isdigit():
        return "the class" if name is None else f"class {name}"
    is_noun = unit == "pixel" and name.lower() not in ("yes", "y", "true", "found")
    return name if is_noun else f"the class '{name}'"


def among_unlabelled(summary: Summary) -> tuple[int, int]:
    examples_found = summary.get("examples", {}).get("found", 0)
    return summary["found"] - examples_found, summary["unlabelled"]


def amount(summary: Summary, *shares: float) -> str:
    """A share of the unlabelled rows, or a range of them, in hectares where there is an area."""
    if summary["area_ha"] is not None:
        return " to ".join(number(share * summary["area_ha"]) for share in shares) + " ha"
    *least, most = (share * summary["unlabelled"] for share in shares)
    return " to ".join([*(f"{count:,.0f}" for count in least), counted(most, summary["unit"])])


def has_estimate(summary: Summary) -> bool:
    """Answers that met no member of the class give only a bound."""
    return summary["share"] is not None and ("miss_rate_interval" not in summary or summary["answers"]["members"] > 0)


def estimate_facts(summary: Summary) -> Iterator[tuple[str, str]]:
    """Only those that the examples support."""
    share, interval, units = summary["share"], summary["share_interval"], f"{summary['unit']}s"
    size = "count" if summary["area_ha"] is None else "area"
    if has_estimate(summary):
        text = f"{amount(summary, share)} ({percent(share)})"
        if summary["share_given"]:
            yield f"Given {size}", text
        else:
            yield f"Estimated {size}", f"{text}, 90% interval {amount(summary, *interval)}"
    elif text := bound(interval, lambda *shares: amount(summary, *shares)):
        yield f"True {size}", text
    for name, key, meaning in (
        ("Miss rate", "miss_rate", "of the class is not found"),
        ("False-alarm rate", "false_alarm_rate", f"of the {units} outside the class are taken for it"),
        ("Precision", "precision", f"of the found {units} belong to it"),
    ):
        if text := rate_with_interval(summary, key):
            yield name, f"{text} {meaning}"


def rate_with_interval(summary: Summary, key: str) -> str:
    """The order in which areas were summed must not turn none or all into nearly so."""
    estimate, interval = summary[key], summary.get(f"{key}_interval")
    text = rate(estimate and round(estimate, 10), summary[f"{key}_range"])
    return f"{text} ({' to '.join(percent(round(end, 10)) for end in interval)})" if text and interval else text


def rate(estimate: float | None, extremes: Sequence[float] | None) -> str:
    if estimate is not None:
        return percent(estimate)
    if extremes and extremes[0] < _TELLING and extremes[1] >= _NEARLY_ALL:
        return ""
    return bound(extremes, lambda *rates: " to ".join(map(percent, rates)))


def bound(extremes: Sequence[float] | None, spell: Callable[..., str]) -> str:
    """A range of fractions by whichever of its ends says something."""
    low, high = extremes or (0, 1)
    if spell(low) == spell(high):
        return spell(high)
    if low < _HAIR:
        return f"at most {spell(high)}" if high < _NEARLY_ALL else ""
    return f"at least {spell(low)}" if high >= _NEARLY_ALL else spell(low, high)


def _rarity_sentences(summary: Summary) -> Iterator[str]:
    found, among = among_unlabelled(summary)
    share, by_total = summary["share"], summary["accepted_by_total"]
    if summary["criterion"] != "balanced" or not summary["threshold_chosen"] or share is None:
        return
    most = share if summary["share_interval"] is None else summary["share_interval"][1]
    if found > max(_FAR_LARGER * share, most) * among:
        if share * among < 1:
            yield f"The class seems to be all but absent from these {summary['unit']}s, so expect false alarms."
        else:
            times = number(found / (share * among), 2)
            yield f"What was found is {times} times the class's estimated size, so do not quote it as that size."
        yield "The balanced criterion counts missing 1% of the class as badly as taking in 1% of everything else."
        if by_total is not None:
            yield f"`criterion` total counts every mistake alike, and would find {amount(summary, by_total)}."


def input_facts(summary: Summary) -> Iterator[tuple[str, str]]:
    examples, names = summary["examples"], summary["features"]
    account = [f"{counted(examples['used'], summary['unit'])} used"]
    if examples["drawn"] < examples["used"]:
        account[0] += f" (through a sample of {examples['drawn']:,})"
    if "found" in examples:
        account[0] += f", of which the model accepts {examples['found']:,}"
    account += [f"{examples[key]:,} {fate}" for key, fate in _FATES.items() if examples.get(key)]
    yield "Examples", "; ".join(account)
    if "counter_examples" in examples:
        count = summary.get("corrected")
        among = "of them" + ' or of those answered "no"' * bool(summary.get("answers", {}).get("others"))
        corrected = f"; {count:,} {among} looked like examples, and were corrected" if count else ""
        yield "Counter-examples", counted(examples["counter_examples"], summary["unit"]) + corrected
    yield f"{'Bands' if summary['unit'] == 'pixel' else 'Columns'} used", f"{len(names):,}: {listed(names, 30)}"
    by_reason = defaultdict(list)
    for name, reason in summary["left_out"].items():
        by_reason[reason].append(name)
    if by_reason:
        yield "Left out", "; ".join(f"{listed(columns)} ({reason})" for reason, columns in by_reason.items())


def decision_table(summary: Summary) -> list[Sequence[object]]:
    """The headings, then a row for each class."""
    heading = "class" if summary["decisions"] == summary["classes"] else "decision"
    columns = {heading: summary["decisions"], f"{summary['unit']}s": [f"{count:,}" for count in summary["counts"]]}
    columns["share"] = [percent(count / max(summary["decided"], 1)) for count in summary["counts"]]
    if summary["areas_ha"] is not None:
        columns["hectares"] = [number(area) for area in summary["areas_ha"]]
    if summary["codes"]:
        columns["map value"] = summary["codes"]
    return [list(columns), *zip(*columns.values(), strict=True)]


def decided(summary: Summary) -> str:
    table = grid(decision_table(summary))
    smoothed = ", each with the help of its neighbours" * summary["neighbours"]
    return f"Decided {counted(summary['decided'], summary['unit'])}{smoothed}:\n{table}"


def closing(summary: Summary) -> str:
    files = dict(summary["outputs"])
    if "regions" in files:
        files["regions"] += f" ({counted(summary['regions'], 'region')})"
    wrote = paragraph(f"Wrote {listed(files.values())}.") if files else ""
    notes = list(summary["notes"])
    if summary["command"] == "apply" and summary["corrected"]:
        corrected = counted(summary["corrected"], "pixel")
        notes.append(f"The model learned from this scene, so its counter-examples correct {corrected}, as in find.")
    return page(paragraph(*drift_sentences(summary)), paragraph(*notes), wrote)


def drift_sentences(summary: Summary) -> Iterator[str]:
    if undecided := summary.get("undecided"):
        yield (
            f"Left undecided, as nodata: {counted(undecided, 'pixel')} "
            f"({percent(undecided / (undecided + summary['decided']))}) unlike all that the model learned from, "
            "such as cloud. `force` decides them."
        )
    if shifts := [f"{name} {number(index, 2)}" for name, index in (summary.get("drift") or {}).items()]:
        yield (
            f"The data has drifted from what the model learned. Population stability index: {listed(shifts)}. "
            "Over 0.25 is a large shift, which the model's accuracy may not survive."
        )
