"""The present figures, as they narrow."""

from collections.abc import Sequence

from nicegui import ui

from limen.core.phrases import Summary, number, percent
from limen.errors import with_flags
from limen.frontends.app.session import State
from limen.jobs.text import answers as answer_words
from limen.jobs.text import decisions as words

_WIDTH, _HEIGHT = 320, 56


def draw_figures(state: State) -> None:
    summary = state.summary
    answered = sum(summary.get("answers", {}).get(kind, 0) for kind in ("members", "others"))
    if state.fault:
        ui.label(f"No model: {with_flags(state.fault)}").classes("doubt")
    elif "decided" not in summary:
        answer = ", or an answer that names the class" * bool(state.choices)
        ui.label(f"There is no model until there is an example{answer}.").classes("hint")
        if interval := summary.get("share_interval"):
            ui.label(f"at most {percent(interval[1])} of the {summary['unit']}s").classes("estimate")
    elif "found" in summary:
        _of_one(summary, state.history)
    else:
        _of_several(summary)
    for text in (answer_words.advice(summary), *(summary["caveats"] if answered else ()), *summary.get("notes", ())):
        if text:
            ui.label(with_flags(text)).classes("advice")
    if "decided" in summary:
        more = "Answer ten questions or more for the true size and the errors. " * (not answered)
        ui.label(f"{more}These figures are of a sample; Write counts in full.").classes("hint")


def _of_one(summary: Summary, history: Sequence[tuple[int, float, float, float]]) -> None:
    if summary["share"] is None or "miss_rate_interval" not in summary:
        ui.label(words.found_sentence(summary))
        return
    size = "count" if summary["area_ha"] is None else "area"
    heading = f"{'Estimated' if words.has_estimate(summary) else 'True'} {size}"
    ui.label(f"{heading}, from {summary['answers']['answered']:,} answers").classes("hint")
    with ui.row().classes("items-baseline gap-x-3 gap-y-0"):
        if words.has_estimate(summary):
            ui.label(words.amount(summary, summary["share"])).classes("estimate")
            ui.label(f"90% interval {words.amount(summary, *summary['share_interval'])}").classes("interval")
        else:
            ui.label(f"at most {words.amount(summary, summary['share_interval'][1])}").classes("estimate")
    if len(history) > 1:
        ui.html(_funnel(history), sanitize=False).classes("w-full")
    found = (
        summary["found"] / summary["unlabelled"]
        if summary["area_ha"] is None
        else summary["mapped_area_ha"] / summary["area_ha"]
    )
    rows = [["Found", words.amount(summary, found)]]
    for name, key in (("Precision", "precision"), ("Miss rate", "miss_rate")):
        if summary[key] is not None:
            rows.append([name, "{} ({} to {})".format(*map(percent, (summary[key], *summary[f"{key}_interval"])))])
    _table(rows, has_heading=False)


def _of_several(summary: Summary) -> None:
    """The errors of each class are left to the report."""
    sizes, spell = summary["areas_ha"] or summary["counts"], number if summary["areas_ha"] else "{:,}".format
    found = {str(name): spell(size) for name, size in zip(summary["classes"], sizes, strict=True)}
    unit = "ha" if summary["areas_ha"] else f"{summary['unit']}s"
    if "estimates" not in summary:
        return _table([["", f"Found, {unit}"], *found.items()])
    rows = ([name, found.get(str(name), "0"), size] for name, size, *_ in answer_words.estimate_table(summary)[1:])
    return _table([["", f"Found, {unit}", "True, with 90% interval"], *rows])


def _funnel(history: Sequence[tuple[int, float, float, float]]) -> str:
    """The estimate and its interval against the number of answers. It holds only numbers."""
    counts, middles, lows, highs = zip(*history, strict=True)
    across = [_WIDTH * (count - counts[0]) / (counts[-1] - counts[0]) for count in counts]

    def line(values: Sequence[float]) -> list[str]:
        span = max(highs) - min(lows) or 1
        return [f"{x:.1f},{_HEIGHT * (max(highs) - value) / span:.1f}" for x, value in zip(across, values, strict=True)]

    return (
        f'<svg class="funnel" viewBox="0 0 {_WIDTH} {_HEIGHT}" preserveAspectRatio="none" role="img" '
        f'aria-label="The interval from {counts[0]} to {counts[-1]} answers">'
        f'<polygon points="{" ".join(line(highs) + line(lows)[::-1])}"/>'
        f'<polyline points="{" ".join(line(middles))}"/></svg>'
    )


def _table(rows: Sequence[Sequence[object]], has_heading: bool = True) -> None:
    with ui.element("table").classes("figures"):
        for position, row in enumerate(rows):
            with ui.element("tr"):
                for cell in row:
                    with ui.element("th" if has_heading and not position else "td"):
                        ui.label(str(cell))
