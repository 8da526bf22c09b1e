"""Gaussian Parzen estimates of how many scores lie above a cut."""

import numpy as np

from limen.maths.records import Doubles

_NODES = np.linspace(-4, 4, 65)
_WEIGHTS = np.exp(-(_NODES**2) / 2) / np.exp(-(_NODES**2) / 2).sum()


def automatic_window(scores: Doubles, count: float) -> float:
    """Silverman's rule of thumb (1986, equation 3.31) for `count` independent scores spread like these."""
    low, high = np.quantile(scores, [0.25, 0.75])
    deviation = scores.std()
    return float(0.9 * (min(deviation, (high - low) / 1.34) or deviation) * count**-0.2)


def crossing_window(scores: Doubles, count: float) -> float:
    """The window for finding where two estimated densities cross.

    Blurring both alike hardly moves the crossing, so twice the window that suits one density costs little bias.
    """
    return 2 * automatic_window(scores, count)


def fraction_above(
    scores: Doubles, cuts: Doubles, window: float, bound: float | None = None, reflect: bool = True
) -> Doubles:
    """The estimate's mass from each cut up to the bound, for sorted scores."""

    def above(at: Doubles) -> Doubles:
        # Counting above shifted cuts and averaging over the kernel costs nothing per score.
        return (len(scores) - np.searchsorted(scores, at[:, None] + window * _NODES)) @ _WEIGHTS / len(scores)

    if bound is None or window == 0:
        return above(cuts)
    return above(cuts) - above(2 * bound - cuts if reflect else np.array([bound]))
