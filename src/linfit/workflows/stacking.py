"""Fit the ordinary groups of a plain least squares --by all at once, and leave the others to the general steps.

Python's work for each group would otherwise cost a hundred times its arithmetic.
"""

from dataclasses import fields
from time import perf_counter

from linfit.estimation import refinement
from linfit.estimation.stacked import Limits, StackedFits
from linfit.inference import collinearity
from linfit.inference.stacked import StackedInference
from linfit.options.fitting import FitOptions
from linfit.options.reading import Reading
from linfit.results.stacked import Member, StackedGroups
from linfit.summary.dataset import Dataset

# Options that choose only the rows and the terms. Any other calls for the general steps.
_PLAIN = {
    *(each.name for each in fields(Reading)),
    *("target", "features", "exclude", "categorical", "reference", "poly", "formula", "weights", "no_intercept"),
    *("where", "by", "level", "memory"),
}
_STACK_CELLS = 1 << 17
_MOST_TERMS = 60  # beyond this, a group's arithmetic outweighs the general steps


def fit_in_stacks(dataset: Dataset, options: FitOptions) -> StackedGroups:
    if not _is_plain(dataset, options):
        return StackedGroups()
    design = dataset.design
    extents = dataset.found.extents
    terms = design.terms({place: list(levels) for place, levels in dataset.found.levels.items()})
    coefficients = len(terms) + design.intercept
    complete = extents.complete(coefficients).tolist()
    labels = [label for label, code in extents.codes.items() if complete[code]]
    condition = refinement.tolerated_condition(refinement.cost(dataset.found.rows.used * coefficients, len(labels)))
    if not condition or not 0 < len(terms) <= _MOST_TERMS:
        return StackedGroups()
    limits = Limits(condition, collinearity.NEARLY_DEPENDENT, refinement.NEARLY_EXACT)
    members = {}
    size = _STACK_CELLS // (len(terms) + 1) ** 2
    for start in range(0, len(labels), size):
        summaries = dataset.found.stack(labels[start : start + size], terms)
        began = perf_counter()
        stack = StackedInference(StackedFits.of(summaries, design.intercept, limits), options.level)
        seconds = (perf_counter() - began) / len(summaries)
        for place, given in enumerate(stack.fits.places.tolist()):
            members[labels[start + given]] = Member(stack, place, seconds)
    if not members:
        return StackedGroups()
    pattern, _ = members.popitem()
    return StackedGroups(members, pattern)


def _is_plain(dataset: Dataset, options: FitOptions) -> bool:
    design = dataset.design
    if design.by is None or design.absorbed or design.instruments or design.offset or design.classes:
        return False
    if any(variable.shift for variable in design.variables):
        return False
    return not options.given(*(each.name for each in fields(options) if each.name not in _PLAIN))
