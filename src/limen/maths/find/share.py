"""How much of the class there is among the unlabelled rows."""

import numpy as np

from limen.maths.records import Doubles


def estimate_share(examples: Doubles, unlabelled: Doubles) -> float:
    """`F(a) / a` where the class is nearly alone, for sorted scores."""
    above = len(unlabelled) - np.searchsorted(unlabelled, np.median(examples))
    return float(min(above / len(unlabelled) / np.mean(examples >= np.median(examples)), 0.99))
