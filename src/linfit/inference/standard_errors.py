"""Choose each fit's covariance: the one that its model implies, or a sandwich from one more pass."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from linfit.errors import warning
from linfit.estimation.estimate import Estimate
from linfit.estimation.solving import GroupFit
from linfit.inference.distributions import Normal
from linfit.inference.wald import Covariance, Uncertainty
from linfit.numerics.linalg import EPSILON, Floats, back_substitute
from linfit.objectives.losses import is_likelihood
from linfit.objectives.problem import has_likelihood
from linfit.objectives.quadratic import QuadraticProblem
from linfit.summary.dataset import Dataset

if TYPE_CHECKING:
    from linfit.inference.sandwich import Sandwich


_LEAST_RESOLUTION = 1e-6
_MOST_RESOLUTION = 0.02


def uncertainties(
    dataset: Dataset, fits: Mapping[str, GroupFit], se: str | None, lags: int | None
) -> dict[str, Uncertainty]:
    """Each fit's covariance, of the kind that `se` or the clusters ask for wherever its own model's is valid."""
    if se == "hac" and dataset.design.time is None:
        from linfit.inference.newey_west import check_time_order

        check_time_order(dataset.source, dataset.plan)
    found = {label: _of_model(fit) for label, fit in fits.items()}
    kinds = {label: kind for label, fit in fits.items() if (kind := kind_of_errors(fit, se))}
    return found | _by_sandwich(dataset, fits, found, kinds, lags) if kinds else found


def _of_model(fit: GroupFit) -> Uncertainty:
    loss = fit.group.loss
    if not fit.converged:
        return Uncertainty(None)
    if is_likelihood(loss):
        estimate = fit.estimate
        if estimate.bread is None or (loss.family.dispersed and estimate.df <= 0):
            return Uncertainty(None)
        known = Covariance("classical", estimate.bread, Normal())
        return Uncertainty(Covariance.classical(estimate) if loss.family.dispersed else known)
    if loss.rowwise:
        from linfit.inference import robust_errors

        return robust_errors.uncertainty(fit)
    return _least_squares(fit)


def _least_squares(fit: GroupFit) -> Uncertainty:
    estimate = fit.estimate
    if fit.tuning.posterior is not None:
        from linfit.inference.mixture import posterior_covariance

        return Uncertainty(posterior_covariance(fit.tuning.posterior))
    if fit.sloppy:
        text = f"{fit.choice.name}'s own error is not small beside the residuals,"
        return Uncertainty(None, [warning(f"{text} so standard errors and tests are left out. Use --solver qr.")])
    if estimate.bread is None or estimate.df <= 0:
        return Uncertainty(None)
    return Uncertainty(Covariance.classical(estimate))


def kind_of_errors(fit: GroupFit, se: str | None) -> str | None:
    """None for those that the fit's own model implies. A likelihood implies none unless its counts are whole."""
    if fit.terms.data.design.clusters:
        return "cluster"
    if se is None and has_likelihood(fit.problem) and not fit.problem.profile.whole:
        return "hc1"
    return None if se == "classical" else se


def _by_sandwich(
    dataset: Dataset,
    fits: Mapping[str, GroupFit],
    classical: Mapping[str, Uncertainty],
    kinds: Mapping[str, str],
    lags: int | None,
) -> dict[str, Uncertainty]:
    found = {}
    sandwiches = {}
    for label, kind in kinds.items():
        fit = fits[label]
        if (covariance := classical[label].covariance) is not None:
            found[label] = replace(classical[label], covariance=None)
            if (estimate := classical[label].scoring or _at_optimum(fit)).df > 0:
                sandwiches[label] = sandwich_for(fit, estimate, covariance, kind, lags, fit.terms.names)
            elif estimate.bread is None:
                found[label] = Uncertainty(None, [warning("these errors are undefined: some term has only outliers.")])
    sums = dataset.run(
        {label: (fits[label].terms.blocks, each) for label, each in sandwiches.items()}, "standard errors"
    )
    for label, blind in _blind(dataset, fits, sandwiches, sums, "hac" in kinds.values()).items():
        sandwiches[label] = replace(sandwiches[label], blind=blind)
    return found | {label: sandwiches[label].uncertainty(each) for label, each in sums.items()}


def _blind(
    dataset: Dataset, fits: Mapping[str, GroupFit], sandwiches: Mapping[str, Any], sums: Mapping[str, Any], hac: bool
) -> dict[str, tuple[Floats, ...]]:
    """The directions that rest on one cluster, time or row, where the sandwich's own sums do not show them."""
    design = dataset.design
    by_time = sandwiches.items() if design.time is not None and design.unit is None else ()
    shared_times = any(each.uncertainty(sums[label]).times_repeat for label, each in by_time)
    if not (design.clusters or shared_times or (hac and design.absorbed)):
        return {}
    from linfit.inference.blind import Summed, blind_directions, blind_in_time

    terms = {label: fits[label].terms for label in sandwiches}
    if hac:
        return blind_in_time(dataset, terms, sandwiches, shared_times)
    summed = {
        label: Summed(replace(each.data, blocks=each.blocks), sandwiches[label], sums[label])
        for label, each in terms.items()
    }
    return blind_directions(dataset, summed)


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
        from linfit.inference.clustered import Clustered

        kinds = tuple(design.columns[name] for name in design.clusters)
        return Clustered(*shared, kinds, names, levels, by_clusters_alone=has_likelihood(fit.problem) and not levels)
    if design.time is not None:
        from linfit.inference.newey_west import ByTime

        return ByTime(*shared, lags, design.unit)
    if kind == "hac":
        from linfit.inference.newey_west import NeweyWest, default_lags

        return NeweyWest(*shared, default_lags(estimate.count) if lags is None else lags)
    from linfit.inference.sandwich import Heteroskedastic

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
