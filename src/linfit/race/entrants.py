"""Who runs in a race: the solvers asked for or the default field, each with every setting of a sweep."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

from linfit.design.design import distinct
from linfit.errors import LinfitError, UsageError
from linfit.estimation import solver_choice
from linfit.estimation.solver_choice import SolverChoice, chosen, requested
from linfit.options.flag import spelled
from linfit.options.racing import CompareOptions
from linfit.race.sweeps import Sweep, check_size, sweep_of
from linfit.solvers import _registry as registry


@dataclass(frozen=True)
class Setting:
    """One point of a sweep: the solver as it was asked for, and the values that it was given."""

    solver: str
    values: dict[str, Any]


@dataclass(frozen=True)
class Entrant:
    """A solver under a label that no other in the race has."""

    label: str
    choice: SolverChoice
    setting: Setting | None = None


@dataclass(frozen=True)
class Absentee:
    """A solver that could not be made, such as a broken plug-in."""

    label: str
    reason: str
    setting: Setting | None = None


def entrants_of(options: CompareOptions, problems: Sequence[CompareOptions]) -> list[Entrant | Absentee]:
    """A fault in a solver that was asked for by name is raised."""
    choices = [chosen(request, options) for request in requested(options)]
    labels = distinct(choice.label for choice in choices)
    found: list[Entrant | Absentee] = [Entrant(*pair) for pair in zip(labels, choices, strict=True)]
    found = found or list(_all_able(options, problems))
    if not options.given("sweep"):
        return found
    sweep = sweep_of(options, (each.choice.solver for each in found if isinstance(each, Entrant)))
    if both := [key for key in sweep if key in solver_choice.shared_options(options)]:
        raise UsageError(f"{spelled(both[0])} does not go with --sweep {both[0]}: drop one of the two.")
    settings = sum(math.prod(map(len, _share_of(sweep, each).values())) for each in found)
    check_size(settings * options.repeat * len(problems))
    return [varied for each in found for varied in _varied(each, _share_of(sweep, each))]


def _all_able(options: CompareOptions, problems: Sequence[CompareOptions]) -> Iterator[Entrant | Absentee]:
    objectives = {solver_choice.known_needs(problem) for problem in problems}
    for name in registry.names():
        try:
            kind = registry.find(name)[1]
            if kind.stepped and any(needs <= kind.accepts for needs in objectives):
                yield Entrant(name, SolverChoice.of(name, options))
        except LinfitError as error:
            yield Absentee(name, str(error))


def _share_of(sweep: Sweep, entrant: Entrant | Absentee) -> Sweep:
    """The options that this solver has, less those that were written after its name."""
    if isinstance(entrant, Absentee):
        return {}
    fixed = re.findall(r"(\w+) *=", entrant.label.replace("-", "_"))
    known = registry.options_of(type(entrant.choice.solver))
    return {key: values for key, values in sweep.items() if key in known and key not in fixed}


def _varied(entrant: Entrant | Absentee, sweep: Sweep) -> Iterator[Entrant | Absentee]:
    if isinstance(entrant, Absentee) or not sweep:
        yield entrant
        return
    choice = entrant.choice
    flags = registry.options_of(type(choice.solver))
    joint = "," if "=" in entrant.label else ":"
    for values in product(*sweep.values()):
        setting = Setting(entrant.label, dict(zip(sweep, values, strict=True)))
        label = entrant.label + joint + ",".join(f"{key}={value}" for key, value in setting.values.items())
        try:
            for key, value in setting.values.items():
                flags[key].check(f"{key} for {choice.name}", value)
            solver = replace(choice.solver, **setting.values)
        except UsageError as error:
            yield Absentee(label, str(error), setting)
        else:
            yield Entrant(label, replace(choice, label=label, solver=solver), setting)
