"""Who runs in a race: the solvers asked for or the default field, each with every setting of a sweep."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np

from linfit.design.design import distinct
from linfit.errors import LinfitError, UsageError, listed, quoted
from linfit.estimation import solver_choice
from linfit.estimation.solver_choice import SolverChoice, chosen, requested
from linfit.options.flag import BELOW_ONE, Flag, as_list, spelled
from linfit.options.racing import CompareOptions
from linfit.solvers import _registry as registry
from linfit.solvers._solver import Solver

MOST_RUNS = 1000
_RANGE = re.compile(r"(?P<low>.+?)\.\.(?P<high>[^:]+)(?::(?P<count>\d{1,9}))?")
_RANGE_VALUES = 7
Sweep = dict[str, list[Any]]  # each option's values, in the order given


def sweep_of(given: Any, solvers: Iterable[Solver]) -> Sweep:
    """Every value suits at least one of the solvers."""
    flags: dict[str, list[Flag]] = {}
    for solver in solvers:
        for key, flag in registry.options_of(type(solver)).items():
            flags.setdefault(key, []).append(flag)
    sweep: Sweep = {}
    for key, text in _pairs(given):
        if key not in flags:
            valid = f"Choose from {listed(flags, most=40)}." if flags else "These solvers have none."
            raise UsageError(f"--sweep: no solver here has the option {quoted(key)}. {valid}")
        if key in sweep:
            raise UsageError(f"--sweep names {key} twice. Give all its values at once, as in {key}=A,B,C.")
        if not text:
            raise UsageError(f"--sweep {key} needs values, as in {key}=A,B,C or {key}=LOW..HIGH.")
        words = [word for part in text.split(",") for word in _expanded(key, part.strip(), flags[key][0])]
        sweep[key] = list(dict.fromkeys(_value(key, word, flags[key]) for word in words))
    return sweep


def check_size(runs: int) -> None:
    if runs > MOST_RUNS:
        raise UsageError(f"this sweep has {runs:,} runs, and the limit is {MOST_RUNS:,}. Try fewer values or solvers.")


def _pairs(given: Any) -> list[tuple[str, str]]:
    if isinstance(given, Mapping):
        given = {
            key: ",".join(map(str, values)) if isinstance(values, Iterable) and not isinstance(values, str) else values
            for key, values in given.items()
        }
    parts = (str(each).partition("=") for each in as_list(given))
    return [(key.strip().lstrip("-").replace("-", "_"), text.strip()) for key, _, text in parts]


def _expanded(key: str, text: str, flag: Flag) -> list[str]:
    """A range is spaced by equal ratios, unless it is of a share such as momentum, or reaches 0."""
    found = _RANGE.fullmatch(text)
    if found is None or flag.kind not in (int, float):
        return [text]
    low, high = (_value(key, found[end], [flag]) for end in ("low", "high"))
    count = int(found["count"] or _RANGE_VALUES)
    if not (-math.inf < low < high < math.inf) or count < 2:
        raise UsageError(f"--sweep {key}={text}: write LOW..HIGH, or LOW..HIGH:COUNT for 2 or more values.")
    check_size(count)
    spaced = np.linspace if low <= 0 or flag.valid is BELOW_ONE else np.geomspace
    inner = spaced(float(low), float(high), count)[1:-1]
    digits = 3 if high > 2 * low and count < 100 else 6
    words = [str(round(value)) if flag.kind is int else f"{value:.{digits}g}" for value in inner]
    return [found["low"], *words, found["high"]]


def _value(key: str, text: str, flags: Sequence[Flag]) -> Any:
    faults = []
    for flag in flags:
        try:
            return registry.parsed(f"--sweep {key}", flag, text)
        except UsageError as fault:
            faults.append(fault)
    raise faults[0]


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
    sweep = sweep_of(options.sweep, (each.choice.solver for each in found if isinstance(each, Entrant)))
    if both := [key for key in sweep if key in solver_choice.shared_options(options)]:
        raise UsageError(f"{spelled(both[0])} does not go with --sweep {both[0]}: drop one of the two.")
    settings = sum(math.prod(map(len, _share_of(sweep, each).values())) for each in found)
    check_size(settings * options.repeat * len(problems))
    return [varied for each in found for varied in _varied(each, _share_of(sweep, each))]


def _all_able(options: CompareOptions, problems: Sequence[CompareOptions]) -> Iterator[Entrant | Absentee]:
    objectives = {solver_choice.known_needs(problem) for problem in problems}
    for name in registry.names():
        try:
            accepts = registry.find(name)[1].accepts
            if any(needs <= accepts for needs in objectives):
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
