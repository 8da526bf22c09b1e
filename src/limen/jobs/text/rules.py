"""The summary of fit in plain words."""

from collections.abc import Iterator

from limen.core.phrases import Summary, confusion_grid, counted, facts, grid, listed, number, page, paragraph, percent
from limen.jobs.text.decisions import closing, decided, input_facts
from limen.maths.rule.scorecard.card import cutoff_sentence, doubling_sentence

_MOST_LINES, _FIRST_LINES = 150, 30
_MOST_RARE = 8  # terms named for being seldom chosen
_HEADINGS = {
    "auc": "AUC",
    "ks": "KS",
    "sensitivity": "sensitivity",
    "specificity": "specificity",
    "precision": "precision",
}


def fit_words(summary: Summary) -> str:
    holdout = summary["holdout"]
    return page(
        shortened(summary["formula"]),
        paragraph(*saving_sentences(summary)),
        grid(_figures(summary)) if summary["unit"] == "row" else "",
        facts([*_size(summary), *input_facts(summary)]),
        _steadiness(summary),
        _confusion(summary),
        confusion_grid(f"Held out, {held_out_words(holdout)}", {**summary, **holdout}) if holdout else "",
        paragraph(*summary["caveats"]),
        decided(summary) if "counts" in summary else "",
        closing(summary),
        "" if "model" in summary["outputs"] else "To keep the rule, add `model` FILE.json.",
    )


def rule_phrase(summary: Summary) -> str:
    if card := summary["scorecard"]:
        return f"A scorecard of {counted(len(card['features']), 'feature')}"
    return f"A formula of {counted(summary['size']['terms'], 'term')}"


def card_parts(card: Summary) -> Summary:
    """With the words that a page puts around its tables."""
    risks = [(each["score"], percent(each["risk"]), each["decision"]) for each in card["risks"]]
    return {**card, "cutoffs": cutoff_sentence(card), "risks": risks, "doubling": doubling_sentence(card)}


def shortened(formula: str) -> str:
    lines = formula.split("\n")
    if len(lines) <= _MOST_LINES:
        return formula
    rest = f"... and {len(lines) - _FIRST_LINES:,} more lines. For all, add `report`, or export `to` text."
    return "\n".join([*lines[:_FIRST_LINES], rest])


def _figures(summary: Summary) -> list[list[str]]:
    """The headings, then a row for the cross-validation and one for any rows that were held out."""
    positive, holdout = summary["positive_class"], summary["holdout"]
    rows = [["mean of the classes" if positive is None else f"finding {positive}", "cost", *_HEADINGS.values()]]
    for name, figures in (("cross-validation", summary), ("held out", holdout)):
        if figures:
            rows.append([name, number(figures["cost"]), *(figure_text(key, figures[key]) for key in _HEADINGS)])
    return rows


def figure_text(key: str, value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}" if key in ("auc", "ks") else percent(value)


def held_out_words(holdout: Summary) -> str:
    where = f"of {holdout['data']}" if holdout["from"] is None else f"from {holdout['from']} on"
    return f"the {counted(holdout['rows'], 'row')} {where}"


def cost_text(figures: Summary) -> str:
    return f"{number(figures['cost'])} \N{PLUS-MINUS SIGN} {number(figures['cost_standard_error'], 2)}"


def recall_words(summary: Summary) -> str:
    """In cross-validation, of each class that has a `min_recall`."""
    kept = (own for own in summary["by_class"] if str(own["class"]) in (summary["min_recall"] or ()))
    return listed(f"{figure_text('sensitivity', own['sensitivity'])} of {own['class']}" for own in kept)


def breaks_recall(summary: Summary) -> bool:
    """Whether the best constant decision does, so that it is no yardstick."""
    return any(label != str(summary["constant_decision"]) for label in summary["min_recall"] or ())


def saving_sentences(summary: Summary) -> Iterator[str]:
    cost, holdout = cost_text(summary), summary["holdout"]
    how = "In cross-validation" + " within the polygons" * summary["in_polygons"]
    yield f"{how} this rule costs {cost} a {summary['unit']} (\N{PLUS-MINUS SIGN} one standard error)."
    constant = f"Always deciding {summary['constant_decision']}, the best without a rule, costs"
    saving = summary["saving"]
    if recalls := recall_words(summary):
        yield f"It catches {recalls}."
    if breaks_recall(summary):
        yield f"{constant} {number(summary['constant_cost'])}, but does not keep the recall."
    elif summary["cost"] >= summary["constant_cost"]:
        yield f"{constant} {number(summary['constant_cost'])}, so the rule saves nothing."
    else:
        amount = f"{number(summary['constant_cost'] - summary['cost'])} a {summary['unit']}"
        saved = amount if saving is None else percent(saving)
        yield f"{constant} {number(summary['constant_cost'])}, so the rule saves {saved}."
    if holdout:
        constant = f"always deciding {holdout['constant_decision']} costs {number(holdout['constant_cost'])}"
        yield f"On {held_out_words(holdout)} it costs {cost_text(holdout)}, where {constant}."


def _size(summary: Summary) -> Iterator[tuple[str, str]]:
    size, costs = summary["size"], summary["cost_by_terms"]
    shared = f", shared by {size['formulas']} formulas with {counted(size['coefficients'], 'coefficient')}"
    if summary["scorecard"]:
        yield "Size", f"{counted(size['terms'], 'term')} in {counted(len(summary['scorecard']['features']), 'feature')}"
    else:
        yield "Size", counted(size["terms"], "term") + (shared if size["formulas"] > 1 else "")
    if costs is not None:
        shown = {0, 1, 2, 3, 5, 10, 20, 50, 100, size["terms"], len(costs) - 1}
        steps = ", ".join(f"{terms}:\xa0{number(cost)}" for terms, cost in enumerate(costs) if terms in shown)
        further = summary["decisions"][len(summary["classes"]) :] if size["formulas"] == 1 else ()
        yield "Cost by terms", f"{steps}{f' (without {listed(further)})' * bool(further)}; choose with `terms`"


def _steadiness(summary: Summary) -> str:
    chosen, folds = summary["times_chosen"] or {}, summary["folds"]
    rarer = sorted((count, term) for term, count in chosen.items() if count < folds)
    if not rarer:
        return "Every fold chose terms on the same features." if chosen else ""
    rows = [f"  {count} of {folds}  {term}" for count, term in rarer[:_MOST_RARE]]
    heading = f"The least steady of the {len(chosen)} terms, and how many folds chose a term on the same features:"
    return "\n".join([heading, *rows])


def _confusion(summary: Summary) -> str:
    confusion = summary["confusion"]
    how = counted(summary["folds"], "fold") + (", whole groups held out" if summary["grouped"] else "")
    how += f", {counted(summary['copies'], 'repeated row')} held out with the originals" * bool(summary["copies"])
    right = sum(row[position] for position, row in enumerate(confusion))
    total = sum(map(sum, confusion))
    heading = f"Cross-validation ({how}) decides {right:,} of {counted(total, summary['unit'])} rightly"
    for position, label in list(enumerate(summary["decisions"]))[len(confusion) :]:
        heading += f", and {sum(row[position] for row in confusion):,} as {label}"
    return confusion_grid(paragraph(heading), summary)
