"""Warn of terms that the data can hardly tell apart."""

from collections.abc import Iterator

import numpy as np

from linfit.errors import listed, quoted
from linfit.estimation.group_fit import GroupFit
from linfit.inference.diagnostics import variance_inflation
from linfit.notes import Note, warning
from linfit.objectives.quadratic import QuadraticProblem

_FAINT_RIDGE = 1e11  # a condition number
NEARLY_DEPENDENT = 1000  # a variance inflation factor


def notes(fit: GroupFit) -> Iterator[Note]:
    scaled = fit.scaled
    dependent = fit.terms.singular and scaled.summary.count > scaled.size
    if dependent and scaled.penalty.ridge and scaled.spectrum.condition > _FAINT_RIDGE:
        yield warning("this penalty is too weak to separate dependent columns from rounding. Raise it.")
    if not fit.ordinary or fit.instrumentation is not None:
        return
    # Powers of a number far from zero are always alike, so it is the shifted ones that decide whether to warn.
    if (scaled.inverse_factor[int(scaled.intercept) :] ** 2).sum(axis=1).max(initial=0) > NEARLY_DEPENDENT:
        assert isinstance(scaled, QuadraticProblem)
        inflation = variance_inflation(fit, scaled.bread)
        named = np.flatnonzero(inflation >= min(NEARLY_DEPENDENT, inflation.max()))
        largest = format(inflation.max(), ".0f" if 1e6 <= inflation.max() < 1e10 else ".6g")  # as tables write it
        yield warning(
            f"{listed(quoted(fit.terms.names[j]) for j in named)}: nearly dependent on other terms "
            f"(variance inflated up to {largest} times), so hard to tell apart."
        )
