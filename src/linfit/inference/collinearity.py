"""Warn of terms that the data can hardly tell apart."""

from collections.abc import Iterator

import numpy as np

from linfit.errors import listed, quoted
from linfit.estimation.group_fit import GroupFit
from linfit.notes import Note, warning

_FAINT_RIDGE = 1e11  # a condition number
_NEARLY_DEPENDENT = 1000  # a variance inflation factor


def notes(fit: GroupFit) -> Iterator[Note]:
    scaled = fit.scaled
    dependent = fit.terms.singular and scaled.summary.count > scaled.size
    if dependent and scaled.penalty.ridge and scaled.spectrum.condition > _FAINT_RIDGE:
        yield warning("this penalty is too weak to separate dependent columns from rounding. Raise it.")
    if fit.ordinary:
        inflation = (scaled.inverse_factor[int(scaled.intercept) :] ** 2).sum(axis=1)
        if inflation.max(initial=0) > _NEARLY_DEPENDENT:
            names = listed(quoted(fit.terms.names[j]) for j in np.flatnonzero(inflation > _NEARLY_DEPENDENT))
            inflated = f"variance inflated up to {inflation.max():.2g} times"
            yield warning(f"{names}: nearly dependent on other terms ({inflated}), so hard to tell apart.")
