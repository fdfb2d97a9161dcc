"""From the summarised data to each group's terms, with effects absorbed and instruments applied."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from linfit import limits
from linfit.design.design import Design, effect_of
from linfit.design.formula import Formula
from linfit.errors import DataError, UsageError
from linfit.estimation.group_problem import GroupProblem
from linfit.estimation.terms import KeptTerms, check_rows
from linfit.objectives.build import loss_named
from linfit.objectives.losses import is_likelihood
from linfit.options.fit_options import Settings
from linfit.options.flag import spelled
from linfit.options.objective import CONSTRAINTS, PENALTIES
from linfit.summary.dataset import Dataset, GroupData

if TYPE_CHECKING:
    from linfit.estimation.absorption.within import Absorption
    from linfit.estimation.instruments import Instrumentation


_NEED_PLAIN_ROWS = ("bayes", "folds", "fold_column", "diagnostics")


@dataclass(frozen=True, eq=False)
class Group:
    """One group's terms, and how its data were transformed to give them."""

    terms: KeptTerms
    absorption: Absorption | None = None
    instrumentation: Instrumentation | None = None


def groups_of(
    dataset: Dataset, labels: Sequence[str], options: Settings
) -> tuple[dict[str, Group], dict[str, DataError]]:
    """Those of these groups that can be fitted, and the reason for each that cannot."""
    design = dataset.design
    found: dict[str, tuple[GroupData, Absorption | None]] = {}
    failures: dict[str, DataError] = {}
    for label in labels:
        try:
            coefficients = len(dataset.terms(label)) + design.intercept
            check_rows(
                dataset.rows(label).sample_size, coefficients, must_suffice=bool(design.by) and not options.shrunk
            )
            found[label] = (dataset.group(label), None)
        except DataError as error:
            failures[label] = error
    if design.absorbed:
        absorbed, more = _absorbed(dataset, {label: data for label, (data, _) in found.items()}, options)
        found = dict(absorbed)
        failures |= more
    groups = {}
    for label, (data, absorption) in found.items():
        try:
            instrumentation = None
            if design.instruments:
                from linfit.estimation.instruments import instrument

                data, instrumentation = instrument(data)
            groups[label] = Group(KeptTerms.of(data, options.shrunk, options.unpenalized), absorption, instrumentation)
        except DataError as error:
            failures[label] = error
    return groups, failures


def _absorbed(
    dataset: Dataset, groups: Mapping[str, GroupData], options: Settings
) -> tuple[dict[str, tuple[GroupData, Absorption]], dict[str, DataError]]:
    from linfit.estimation.absorption.within import absorb

    loss = loss_named(options.loss)
    if not is_likelihood(loss):
        return absorb(dataset, groups)
    from linfit.estimation.absorption.reweighting import reweight

    def pose(data: GroupData) -> GroupProblem:
        return GroupProblem.of(KeptTerms.of(data, options.shrunk, options.unpenalized), options)

    return reweight(dataset, groups, loss, pose, options.memory_bytes)


def with_references(design: Design, groups: Mapping[str, Group]) -> Iterator[Design]:
    """Designs to try, in which factors lose their reference level in products that proved to have a term too many.

    In `treat:C(t) | id`, the effects of id stand in for `treat`, which only the rows can show.
    """
    found = set()
    for terms in (group.terms for group in groups.values() if not group.terms.shrunk):
        data = terms.data
        effects = {effect_of(data.terms[each.column]) for each in terms.removed}
        for term in (term for term in data.terms if len(term) > 1 and effect_of(term) in effects):
            found |= {(effect_of(term), place) for place, part in term if data.usual_references.get(place) == part}
    chosen = {(effect, place) for effect, place in found if design.variables[place].column in design.references}
    tried = [found, chosen] if design.absorbed or chosen else []
    yield from (replace(design, contrasted=each) for each in dict.fromkeys(map(frozenset, tried)) if each)


def refuse_pairings(options: Settings) -> None:
    """The options that do not go with absorbed effects or with instruments, either of which a formula may bring."""

    formula = None if options.formula is None else Formula.read(options.formula)

    def given(*names: str) -> list[str]:
        flags = options.given(*(name for name in names if hasattr(options, name)))
        return [f"{flag} {options.loss}" if flag == "--loss" else flag for flag in flags]

    if formula and formula.instruments and (flags := given("loss", *_NEED_PLAIN_ROWS, *PENALTIES, *CONSTRAINTS)):
        raise UsageError(f"{flags[0]} does not go with instruments: two-stage least squares takes plain squared loss.")
    if not (options.absorb or (formula and formula.absorbed)):
        return
    if options.binomial:
        raise UsageError(
            f"--loss {options.loss} does not go with --absorb (or | in a formula): where levels have few rows, an "
            "effect for each biases the slopes, and for pairs it doubles them. "
            "Use --loss squared, or if each level has "
            f"{limits.ROWS_PER_LOGISTIC_LEVEL} rows or more, make the column a feature with --categorical."
        )
    if options.robust:
        raise UsageError(
            f"--loss {options.loss} does not go with --absorb (or | in a formula): where levels have few rows, their "
            "effects fit some rows exactly, which biases the scale and the quantiles. If levels have many rows, make "
            "the column a feature with --categorical."
        )
    flags = given(*_NEED_PLAIN_ROWS, "means")
    if options.tuned:
        flags.append(f"{spelled(options.tuned)} cv")
    if (kind := getattr(options, "se", None)) in ("hc2", "hc3"):
        flags.append(f"--se {kind}")
    if flags:
        raise UsageError(
            f"{flags[0]} does not go with --absorb (or | in a formula), which keeps no errors or leverages of the "
            "effects. Write each factor among the terms, as C(NAME)."
        )
    if options.likelihood and options.lasso_share:
        raise UsageError(
            f"--lasso {options.lasso} does not go with --absorb under --loss {options.loss}: the effects are estimated "
            "at a known penalty. Give it as a number."
        )
    if options.shrunk and not options.no_standardize:
        raise UsageError(f"{given(*PENALTIES)[0]} does not go with --absorb, unless you pass --no-standardize too.")
