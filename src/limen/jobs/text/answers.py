"""What answers add to a summary, in plain words."""

from collections.abc import Callable, Iterator, Sequence

from limen.core.phrases import Summary, listed, number, percent
from limen.maths.find.answers.design import MOST_ANSWERS

_SETTLED = 0.02  # of what is found, changed by the last answers


def answer_facts(summary: Summary) -> Iterator[tuple[str, str]]:
    answers = summary.get("answers")
    if not answers or not answers["answered"] + answers["unanswered"]:
        return
    is_several = "estimates" in summary or "classes" in summary
    kinds = {"members": "of the classes" if is_several else "yes", "others": "none of them" if is_several else "no"}
    parts = [
        f"{answers[key]:,} {word}" for key, word in (kinds | {"cannot_tell": "cannot tell"}).items() if answers[key]
    ]
    waiting = f"; {answers['unanswered']:,} not yet answered" * bool(answers["unanswered"])
    yield "Answers", f"{answers['answered']:,}" + f": {', '.join(parts)}" * bool(parts) + waiting


def advice(summary: Summary) -> str:
    """On when to stop."""
    answers, sentences = summary.get("answers") or {}, []
    if answers.get("margin") is not None:
        size = "area" if summary.get("area_ha") or summary.get("estimated_area_ha") else "count"
        whose, classes = f"The {size}", summary.get("estimates", ())
        if estimated := [own["class"] for own in classes if own["share"] is not None]:
            whose += f" of {'every major class' if len(estimated) == len(classes) else listed(estimated)}"
        known = f"{whose} is known to within {percent(answers['margin'])} of itself"
        if answers["margin"] > 1:
            which = f"The {size} of some class" if "estimates" in summary else whose
            sentences.append(f"{which} is not yet known even roughly. If it is rare, more examples help most.")
        elif needed := answers["more_needed"]:
            wanted = f"{100 * answers['wanted_margin']:g}%"
            many = f"about {number(float(f'{needed:.2g}'), 1)} more answers"
            if needed + answers["answered"] > MOST_ANSWERS:
                many = f"more than the {MOST_ANSWERS:,} answers that a study holds"
            sentences.append(f"{known}; {wanted} would take {many}.")
        else:
            sentences.append(f"{known}.")
    if (changed := answers.get("changed")) is not None:
        what = "map" if summary["unit"] == "pixel" else "result"
        verdict = "has settled" if changed < _SETTLED else "is still changing"
        sentences.append(
            f"The {what} {verdict}: the last {answers['recent']} answers changed {percent(changed)} of what is found."
        )
    return " ".join(sentences)


def estimate_table(summary: Summary) -> list[Sequence[object]]:
    """For several classes: the headings, then a row for each."""
    has_area = summary["area_ha"] is not None
    size = (
        ("estimated_area_ha", "estimated_area_interval_ha")
        if has_area
        else ("estimated_count", "estimated_count_interval")
    )

    def spelt(value: float | None, interval: Sequence[float], spell: Callable[[float], str]) -> str:
        if value is None:
            return "unknown"
        low, high = spell(interval[0] * (interval[0] > interval[1] / 1000)), spell(interval[1])
        return f"at most {high}" if not value and interval[1] else f"{spell(value)} ({low} to {high})"

    rows = [
        [
            own["class"],
            spelt(own[size[0]], own[size[1]], number if has_area else "{:,.0f}".format),
            *(spelt(own[key], own[f"{key}_interval"], percent) for key in ("precision", "miss_rate")),
        ]
        for own in summary["estimates"]
    ]
    return [["class", "hectares" if has_area else f"{summary['unit']}s", "precision", "miss rate"], *rows]
