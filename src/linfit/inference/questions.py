"""Answer --test and --means for every group."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

from linfit.design.lookup import split_names
from linfit.errors import DataError, listed, quoted
from linfit.estimation.group_fit import GroupFit
from linfit.inference import hypotheses
from linfit.inference.coefficients import reported
from linfit.inference.covariance import Covariance, Uncertainty
from linfit.inference.grids import Grid, reference_grids
from linfit.inference.hypotheses import Hypothesis
from linfit.inference.means import MarginalMeans, factor_named, marginal_means
from linfit.notes import Note, note, warning
from linfit.options.flag import as_list
from linfit.options.inference import InferenceOptions
from linfit.summary.dataset import Dataset


@dataclass(frozen=True)
class Answers:
    tests: list[Hypothesis] | None = None
    means: dict[str, MarginalMeans] | None = None
    notes: list[Note] = field(default_factory=list)


def answer(
    dataset: Dataset, fits: Mapping[str, GroupFit], uncertainties: Mapping[str, Uncertainty], options: InferenceOptions
) -> dict[str, Answers]:
    """A question that only some groups can answer gives the others a warning. One that none can is an error."""
    flags = options.given("test", "means")
    if not flags:
        return {}
    design = dataset.design
    factors = [factor_named(design, name) for name in split_names(options.means, design.text_features)]
    grids = reference_grids(dataset, fits) if factors else {}
    found = {}
    errors = []
    for label, fit in fits.items():
        covariance = uncertainties[label].covariance
        if covariance is None:
            found[label] = Answers(notes=[warning(f"{listed(flags)} needs a converged fit with standard errors.")])
            continue
        try:
            found[label] = _answers(fit, covariance, grids.get(label, {}), factors, options)
        except DataError as error:
            errors.append(error)
            found[label] = Answers(notes=[warning(str(error))])
    if len(errors) == len(fits):
        raise errors[0]
    return found


def _answers(
    fit: GroupFit, covariance: Covariance, grid: Grid, factors: list[str], options: InferenceOptions
) -> Answers:
    coefficients = reported(fit, covariance)
    tests = [hypotheses.test(text, fit.terms, coefficients, options.level) for text in as_list(options.test)]
    means = {factor: marginal_means(fit, covariance, grid, factor, options.level) for factor in factors}
    undefined = [f"--test {quoted(each.text)}" for each in tests if math.isnan(each.p_value)]
    for factor, each in means.items():
        if any(math.isnan(row.std_error) for rows in (each.levels, each.pairs) for row in rows.values()):
            undefined.append(f"some of --means {quoted(factor)}")
    notes = (
        [warning(f"no test for {listed(undefined)}: its variance is zero or singular by construction.")]
        if undefined
        else []
    )
    design = fit.terms.data.design
    multiplied = {
        design.variables[place].column
        for effect in design.effects
        if len(effect) > 1
        for place in effect
        if place in design.factors
    }
    if averaged := [quoted(factor) for factor in factors if factor in multiplied]:
        notes.append(note(f"the means of {listed(averaged)} average over an interaction, which may hide differences."))
    return Answers(tests or None, means or None, notes)
