"""A fit's coefficients as they are reported: the intercept, and the slopes of the terms as written."""

from dataclasses import replace

import numpy as np

from linfit.estimation.group_fit import GroupFit
from linfit.inference.covariance import Covariance
from linfit.inference.wald import Estimates

_PINNED = 1e-11  # what rounding leaves of the error of an intercept that constraints fix


def reported(fit: GroupFit, covariance: Covariance | None) -> Estimates:
    """The intercept is first, and is 0 in a model that has none."""
    basis = fit.terms.basis
    centred = Estimates(fit.estimate.centred, covariance)
    found = centred.mapped(basis.coefficients, basis.coefficients(fit.estimate.centred, fit.estimate.low))
    if fit.group.constraints and covariance is not None and found.covariance is not None:
        root = found.covariance.root.copy()
        if np.abs(root[0]).sum() <= _PINNED * np.abs(covariance.root[0]).sum():
            root[0] = 0
        return replace(found, covariance=replace(found.covariance, root=root))
    return found
