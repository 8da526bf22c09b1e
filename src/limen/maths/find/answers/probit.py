"""Gaussian-process classification by expectation propagation (Rasmussen and Williams, 2006, section 3.6).

A row is a member with probability `Phi(f)`, where the latent `f` has a Gaussian prior. Each answer's likelihood is
replaced by a Gaussian "site". All sites are updated at once, and damped, so that a sweep is one matrix inverse.
"""

from typing import NamedTuple

import numpy as np

from limen.core.records import Array, Doubles

_SWEEPS, _STEP = 12, 0.7
_LEAST_PRECISION = 1e-4  # of a site; that of an answer which was certain beforehand tends to zero


class Sites(NamedTuple):
    """At a row with prior covariances `k` to the answers, `f` gains `k @ heights`, and its variance loses
    `k @ inverse @ k`. `means` and `variances` are of `f` at each answer, had that one not been given.
    """

    heights: Doubles
    inverse: Array
    means: Doubles
    variances: Doubles


def fit_sites(covariance: Doubles, prior: Doubles, signs: Array) -> Sites:
    """`signs` are 1 for a member and -1 for any other row."""
    from scipy.special import log_ndtr

    precisions, shifts = np.zeros((2, len(signs)))
    sites = Sites(np.zeros(len(signs)), np.zeros_like(covariance), prior, np.diag(covariance))
    for _ in range(_SWEEPS):
        means, variances = sites.means, sites.variances
        spread = np.sqrt(1 + variances)
        z = signs * means / spread
        hazard = np.exp(-z * z / 2 - log_ndtr(z)) / np.sqrt(2 * np.pi)
        # The moments of f once the answer is included (equation 3.58).
        new_means = means + signs * variances * hazard / spread
        new_variances = variances - (variances / spread) ** 2 * hazard * (z + hazard)
        wanted = (1 / new_variances - 1 / variances).clip(_LEAST_PRECISION)
        precisions += _STEP * (wanted - precisions)
        shifts += _STEP * (new_means * (wanted + 1 / variances) - means / variances - shifts)
        # The sites are a regression with noise, whose leave-one-out moments are read off the inverse (equation 5.12).
        inverse, targets = np.linalg.inv(covariance + np.diag(1 / precisions)), shifts / precisions
        heights, diagonal = inverse @ (targets - prior), np.diag(inverse)
        sites = Sites(heights, inverse, targets - heights / diagonal, 1 / diagonal - 1 / precisions)
    return sites
