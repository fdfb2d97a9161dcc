"""Covariances that are estimated from the rows' scores, in one more pass: one file for each kind."""

from collections.abc import Mapping
from typing import Any

from linfit.estimation.group_fit import GroupFit
from linfit.inference.covariance import Uncertainty
from linfit.inference.sandwiches.base import Sandwich
from linfit.inference.sandwiches.clustered import Clustered
from linfit.inference.sandwiches.heteroskedastic import Heteroskedastic
from linfit.options.inference import InferenceOptions
from linfit.summary.dataset import Dataset


def with_sandwiches(
    dataset: Dataset, fits: Mapping[str, GroupFit], classical: Mapping[str, Uncertainty], options: InferenceOptions
) -> dict[str, Uncertainty]:
    """Each fit's uncertainty, with the covariance that the options ask for wherever a classical one is valid."""
    sandwiches = {
        label: _sandwich(fit, options, each)
        for label, fit in fits.items()
        if options.sandwich and (each := classical[label]).covariance is not None
    }
    passes = {label: (fits[label].terms.blocks, each) for label, each in sandwiches.items()}
    sums = dataset.run(passes, "standard errors")
    return {**classical, **{label: sandwiches[label].uncertainty(each) for label, each in sums.items()}}


def _sandwich(fit: GroupFit, options: InferenceOptions, classical: Uncertainty) -> Sandwich[Any]:
    assert classical.covariance is not None
    if clusters := fit.terms.data.design.clusters:
        return Clustered(fit.estimate, classical.covariance, clusters)
    return Heteroskedastic(fit.estimate, classical.covariance, str(options.se))
