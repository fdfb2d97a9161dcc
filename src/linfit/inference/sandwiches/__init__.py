"""Covariances that are estimated from the rows' scores, in one more pass: one file for each kind."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from linfit.estimation.estimate import Estimate
from linfit.estimation.group_fit import GroupFit
from linfit.inference.covariance import Covariance, Uncertainty
from linfit.inference.sandwiches.base import Sandwich
from linfit.inference.sandwiches.clustered import Clustered
from linfit.inference.sandwiches.heteroskedastic import Heteroskedastic
from linfit.inference.sandwiches.newey_west import ByTime, NeweyWest, default_lags
from linfit.inference.sandwiches.single_clusters import Summed, blind_directions
from linfit.numerics.linalg import EPSILON, back_substitute
from linfit.objectives.likelihood import LikelihoodProblem
from linfit.objectives.quadratic import QuadraticProblem
from linfit.options.inference import InferenceOptions
from linfit.summary.dataset import Dataset

_LEAST_RESOLUTION = 1e-6
_MOST_RESOLUTION = 0.02


def kind_of_errors(fit: GroupFit, options: InferenceOptions) -> str | None:
    """None for those that the fit's own model implies. A likelihood implies none unless its counts are whole."""
    if fit.terms.data.design.clusters:
        return "cluster"
    if options.se is None and isinstance(fit.problem, LikelihoodProblem) and not fit.problem.profile.whole:
        return "hc1"
    return None if options.se == "classical" else options.se


def with_sandwiches(
    dataset: Dataset, fits: Mapping[str, GroupFit], classical: Mapping[str, Uncertainty], options: InferenceOptions
) -> dict[str, Uncertainty]:
    """Each fit's uncertainty, with the covariance that the options ask for wherever a classical one is valid."""
    found = dict(classical)
    sandwiches = {}
    for label, fit in fits.items():
        if (kind := kind_of_errors(fit, options)) and (covariance := classical[label].covariance) is not None:
            found[label] = replace(classical[label], covariance=None)
            if fit.estimate.df > 0:
                sandwiches[label] = sandwich_for(fit, _at_optimum(fit), covariance, kind, options.lags, fit.terms.names)
    sums = dataset.run(
        {label: (fits[label].terms.blocks, each) for label, each in sandwiches.items()}, "standard errors"
    )
    clustered = {
        label: Summed(replace(fits[label].terms.data, blocks=fits[label].terms.blocks), each, sums[label])
        for label, each in sandwiches.items()
        if isinstance(each, Clustered)
    }
    for label, blind in blind_directions(dataset, clustered).items():
        sandwiches[label] = replace(clustered[label].sandwich, blind=blind)
    return found | {label: sandwiches[label].uncertainty(each) for label, each in sums.items()}


def sandwich_for(
    fit: GroupFit,
    estimate: Estimate,
    classical: Covariance,
    kind: str,
    lags: int | None,
    names: Sequence[str] = (),
    corrected: bool = True,
) -> Sandwich[Any]:
    """For an estimate on the fit's rows. The slopes that have `names` are checked for resting on few clusters."""
    design = fit.terms.data.design
    shared = (estimate, classical, _resolution(fit), corrected)
    if kind == "cluster":
        levels = {}
        if fit.absorption is not None:
            effects = fit.absorption.effects
            sizes = enumerate(effects.sizes)
            levels = {design.absorbed[place]: size for place, size in sizes if place not in effects.rank.redundant}
        return Clustered(*shared, tuple(design.columns[name] for name in design.clusters), names, levels)
    if design.time is not None:
        return ByTime(*shared, lags, design.unit)
    if kind == "hac":
        return NeweyWest(*shared, default_lags(estimate.count) if lags is None else lags)
    return Heteroskedastic(*shared, kind)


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
