"""Covariances that are estimated from the rows' scores, in one more pass: one file for each kind."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from linfit.estimation.estimate import Estimate
from linfit.estimation.group_fit import GroupFit
from linfit.inference.covariance import Covariance, Uncertainty
from linfit.inference.sandwiches.base import Sandwich
from linfit.inference.sandwiches.clustered import Clustered
from linfit.inference.sandwiches.heteroskedastic import Heteroskedastic
from linfit.inference.sandwiches.newey_west import NeweyWest, default_lags
from linfit.numerics.linalg import EPSILON, back_substitute
from linfit.objectives.quadratic import QuadraticProblem
from linfit.options.inference import InferenceOptions
from linfit.summary.dataset import Dataset

_LEAST_RESOLUTION = 1e-6
_MOST_RESOLUTION = 0.02


def with_sandwiches(
    dataset: Dataset, fits: Mapping[str, GroupFit], classical: Mapping[str, Uncertainty], options: InferenceOptions
) -> dict[str, Uncertainty]:
    """Each fit's uncertainty, with the covariance that the options ask for wherever a classical one is valid."""
    sandwiches = {
        label: _sandwich(fit, covariance, options)
        for label, fit in fits.items()
        if options.sandwich and fit.estimate.df > 0 and (covariance := classical[label].covariance) is not None
    }
    passes = {label: (fits[label].terms.blocks, each) for label, each in sandwiches.items()}
    sums = dataset.run(passes, "standard errors")
    unchanged = {
        label: replace(each, covariance=None) if options.sandwich else each for label, each in classical.items()
    }
    return {**unchanged, **{label: sandwiches[label].uncertainty(each) for label, each in sums.items()}}


def _sandwich(fit: GroupFit, classical: Covariance, options: InferenceOptions) -> Sandwich[Any]:
    shared = (_at_optimum(fit), classical, _resolution(fit))
    if fit.terms.data.design.clusters:
        return Clustered.of(fit, *shared)
    if options.se == "hac":
        return NeweyWest(*shared, default_lags(fit.estimate.count) if options.lags is None else options.lags)
    return Heteroskedastic(*shared, str(options.se))


def _at_optimum(fit: GroupFit) -> Estimate:
    """The covariance is the optimum's. An iterative solver's own error would pass for variation among the scores."""
    scaled = fit.scaled
    if fit.choice.solver.direct or not isinstance(scaled, QuadraticProblem):
        return fit.estimate
    return replace(fit.estimate, centred=scaled.coordinates.centred(back_substitute(*scaled.triangular)))


def _resolution(fit: GroupFit) -> float:
    """Scores are no more exact than the residuals, which rounding and the solver's gap both limit."""
    estimate = fit.estimate
    if isinstance(fit.scaled, QuadraticProblem):
        data = fit.absorption.data if fit.absorption else fit.terms.data
        size = math.hypot(data.summary.mean[-1], data.summary.deviation[-1]) * math.sqrt(data.summary.weight)
        error = 100 * EPSILON * size / (estimate.sigma or math.inf)
    else:
        error = 10 * math.sqrt(fit.solution.gap * estimate.count)
    return min(max(error, _LEAST_RESOLUTION), _MOST_RESOLUTION)
