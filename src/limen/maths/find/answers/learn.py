"""From a posterior to a model that saves and applies as any other."""

import numpy as np
from msgspec.structs import replace

from limen.core.records import Array, Doubles, Floats, require
from limen.maths.find.answers.process import Posterior
from limen.maths.find.assessment import Evidence, Interval, Rates
from limen.maths.find.model import Finder
from limen.maths.find.settings import FindSettings
from limen.maths.find.several.model import MultiFinder
from limen.maths.find.share import Membership
from limen.maths.find.threshold import NEVER, Curve

_STEPS = 400
_UNMEASURED = "This model's answers were too few to measure it. For figures, see `limen ask` or `limen sample`."


def refuse_idle(settings: FindSettings) -> None:
    require(settings.share is None, "answers estimate the share, so `share` would have no effect; leave it out")
    require(settings.statistic == "auto", "answers teach only the default statistic; leave out `statistic`")


def threshold_of(posterior: Posterior, sizes: Doubles, settings: FindSettings) -> float:
    """For one class.

    The overlap is that of the posterior's mean. Doubt about the mean would spread a little of the class over
    everything, and with few answers that makes a map far too large.
    """
    from scipy.special import ndtr

    if settings.threshold is not None:
        return float(np.float32(settings.threshold))
    latents, fixed = posterior.latents[0], (settings.acceptance, settings.false_discovery_rate)
    if settings.criterion == "overlap" and fixed == (None, None):
        curve = _curve(latents, ndtr(latents.astype(float)), sizes)
    else:
        curve = _curve(latents, posterior.refinement.probabilities(latents[None])[0], sizes)
    if settings.acceptance is not None:
        best = int(np.searchsorted(curve.acceptance, settings.acceptance).clip(max=len(curve.threshold) - 1))
    elif settings.false_discovery_rate is not None:
        is_clean = curve.share * curve.acceptance >= (1 - settings.false_discovery_rate) * curve.accepted
        best = int(np.flatnonzero(is_clean)[-1])
    else:
        best = curve.best(settings.criterion, settings.miss_cost)
    return float(np.float32(curve.threshold[best]))


def decisions_of(latents: Array, threshold: float) -> Array:
    """A row for each class, true where it is decided."""
    return latents >= np.float32(threshold) if len(latents) == 1 else latents == latents.max(axis=0)


def refined(posterior: Posterior, sizes: Doubles, settings: FindSettings) -> Finder | MultiFinder:
    """It claims nothing until it is `measured`."""
    model, refinement = posterior.prior.model, posterior.refinement
    if isinstance(model, MultiFinder):
        return replace(model, refinement=refinement)
    latents, threshold = posterior.latents[0], threshold_of(posterior, sizes, settings)
    curve = _curve(latents, refinement.probabilities(latents[None])[0], sizes)
    levels = np.linspace(-6, 6, 241) * refinement.spreads[0]
    membership = Membership(levels, refinement.probabilities(levels[None])[0], curve.share, (0.0, 1.0))
    median = float(np.interp(0.5, curve.acceptance[1:-1], curve.threshold[1:-1]))
    chosen, core, total = (Rates(cut, *curve.at(cut)) for cut in (threshold, median, 0.0))
    # Held-out examples have no surroundings here, so each gets the latent that is typical of its likeness.
    likeness = posterior.prior.pool.likeness[0]
    examples = np.interp(model.likeness(model.example_scores)[0], np.sort(likeness), np.sort(latents))
    return replace(
        model,
        settings=settings,
        refinement=refinement,
        threshold=threshold,
        acceptance=chosen.members,
        curve=curve,
        membership=membership,
        evidence=Evidence(curve.share, (0.0, 1.0), chosen, core, total, None, _UNMEASURED, ()),
        example_scores=examples.astype(np.float32),
        unlabelled_scores=np.quantile(latents, (np.arange(2_000) + 0.5) / 2_000).astype(np.float32),
    )


def measured(finder: Finder, share: float, interval: Interval, miss_rate: float, miss_range: Interval) -> Finder:
    """With the figures that the answers gave, and its curve bent through them."""
    share, curve, evidence = min(share, 1 - 1e-9), finder.curve, finder.evidence
    knots = [0, np.clip(finder.acceptance, 1e-9, 1 - 1e-9), 1], [0, 1 - miss_rate, 1]
    chosen, core, total = (
        replace(rates, members=float(np.interp(rates.members, *knots)))
        for rates in (evidence.chosen, evidence.core, evidence.total)
    )
    return replace(
        finder,
        acceptance=1 - miss_rate,
        curve=replace(curve, acceptance=np.interp(curve.acceptance, *knots), share=share),
        membership=replace(finder.membership, share=share, interval=interval),
        evidence=Evidence(share, interval, chosen, core, total, miss_range, None, ()),
    )


def _curve(latents: Floats, probabilities: Doubles, sizes: Doubles) -> Curve:
    """Its thresholds are spread evenly over the members, and again over the rows. Each lies between two rows."""
    order = np.argsort(-latents, kind="stable")
    ordered, rows = latents[order].astype(float), np.cumsum(sizes[order]) / sizes.sum()
    members = np.cumsum((probabilities * sizes)[order]) / sizes.sum()
    share, steps = float(np.clip(members[-1], 1e-12, 1 - 1e-9)), np.linspace(0, 1, _STEPS)
    picked = np.r_[np.searchsorted(members, steps * members[-1]), np.searchsorted(rows, steps[::4])]
    lasts = np.unique(np.searchsorted(-ordered, -ordered[picked.clip(max=len(order) - 1)], "right") - 1)
    cuts = (ordered[lasts] + np.r_[ordered[1:], ordered[-1] - 1][lasts]) / 2
    acceptance = (members[lasts] / share).clip(max=1)
    return Curve(np.r_[NEVER, cuts, -NEVER], np.r_[0, acceptance, 1], np.r_[0, rows[lasts], 1], share)
