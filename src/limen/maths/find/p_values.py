"""Conformal p-values, and selections whose share of mistakes is chosen in advance.

A row's p-value is the fraction of held-out examples that score no higher. For a member drawn like the examples it is
uniform, so a small one is evidence that the row is not of the class.
"""

import numpy as np

from limen.core.records import Array, Doubles, Mask, require
from limen.maths.find.threshold import NEVER


def conformal_p_values(scores: Array, examples: Array) -> Doubles:
    return (1 + np.searchsorted(np.sort(examples), scores, "right")) / (len(examples) + 1)


def benjamini_hochberg(p_values: Doubles, rate: float) -> Mask:
    """The rows to declare not of the class; on average at most `rate` of them are members."""
    require(0 < rate < 1, f"the false discovery rate is {rate}; give a fraction between 0 and 1")
    ordered = np.sort(p_values)
    passing = ordered[ordered <= rate * np.arange(1, len(ordered) + 1) / len(ordered)]
    return p_values <= passing.max(initial=-1.0)


def discovery_threshold(examples: Doubles, unlabelled: Doubles, share: float, rate: float) -> float:
    """The lowest threshold at which at most `rate` of the accepted rows are estimated not to be members.

    Members' p-values are uniform, so `share * (1 - p)` of all rows are members with a p-value above `p`, and whatever
    else lies there is a false discovery. Scores are sorted.
    """
    cuts = np.unique(examples)
    members = share * (1 - conformal_p_values(np.nextafter(cuts, -np.inf), examples))
    accepted = 1 - np.searchsorted(unlabelled, cuts) / len(unlabelled)
    return float(cuts[members >= (1 - rate) * accepted].min(initial=NEVER))
