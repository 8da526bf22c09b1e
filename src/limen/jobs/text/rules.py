"""The summary of fit in plain words."""

from collections.abc import Iterator

from limen.core.phrases import Summary, confusion_grid, counted, facts, number, page, paragraph, percent
from limen.jobs.text.decisions import closing, decided, input_facts


def fit_words(summary: Summary) -> str:
    return page(
        summary["formula"],
        paragraph(*saving_sentences(summary)),
        facts([*_size(summary), *input_facts(summary)]),
        _confusion(summary),
        paragraph(*summary["caveats"]),
        decided(summary) if "counts" in summary else "",
        closing(summary),
        "" if "model" in summary["outputs"] else "To keep the rule, add `model` FILE.json.",
    )


def saving_sentences(summary: Summary) -> Iterator[str]:
    cost = f"{number(summary['cost'])} \N{PLUS-MINUS SIGN} {number(summary['cost_standard_error'], 2)}"
    where = " of the polygons" * summary["in_polygons"]
    yield f"On held-out {summary['unit']}s{where} this rule costs {cost} a {summary['unit']}."
    constant = f"Always deciding {summary['constant_decision']}, the best without a rule, costs"
    saving = summary["saving"]
    if summary["cost"] >= summary["constant_cost"]:
        yield f"{constant} {number(summary['constant_cost'])}, so the rule saves nothing."
    else:
        saved = number(summary["constant_cost"] - summary["cost"]) if saving is None else percent(saving)
        yield f"{constant} {number(summary['constant_cost'])}, so the rule saves {saved}."


def _size(summary: Summary) -> Iterator[tuple[str, str]]:
    size, costs = summary["size"], summary["cost_by_terms"]
    shared = f", shared by {size['formulas']} formulas with {counted(size['coefficients'], 'coefficient')}"
    yield "Size", counted(size["terms"], "term") + (shared if size["formulas"] > 1 else "")
    if costs is not None:
        shown = {0, 1, 2, 3, 5, 10, 20, 50, 100, size["terms"], len(costs) - 1}
        steps = ", ".join(f"{terms}:\xa0{number(cost)}" for terms, cost in enumerate(costs) if terms in shown)
        yield "Cost by terms", f"{steps}; choose with `terms`"


def _confusion(summary: Summary) -> str:
    confusion = summary["confusion"]
    how = counted(summary["folds"], "fold") + (", whole groups held out" if summary["grouped"] else "")
    how += f", {counted(summary['copies'], 'repeated row')} held out with the originals" * bool(summary["copies"])
    right = sum(row[position] for position, row in enumerate(confusion))
    total = sum(map(sum, confusion))
    heading = f"Cross-validation ({how}) decides {right:,} of {counted(total, summary['unit'])} rightly"
    return confusion_grid(heading, summary)
