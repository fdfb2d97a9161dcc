"""Read --solver or choose the default, and refuse a solver that cannot take the problem."""

import importlib.util
import os
import re
import sys
from dataclasses import dataclass, fields
from functools import cache
from types import ModuleType
from typing import TypeAlias

from linfit.errors import Note, UsageError, listed, note, outside_code, quoted
from linfit.objectives.build import loss_named
from linfit.options.fit_options import FitOptions, Settings
from linfit.options.flag import spelled
from linfit.options.objective import ObjectiveOptions
from linfit.options.solver_options import SolverOptions
from linfit.solvers import _registry as registry
from linfit.solvers._solver import Solver

_SHARED = ("learning_rate", "schedule", "momentum", "batch_size", "decay")
_SPLINE = re.compile(r"\b[nb]s *\(")
_WORDS = {
    "lasso": "a lasso",
    "ridge": "a ridge",
    "bounds": "bounds",
    "constraints": "constraints on several terms or on the intercept",
}
Request: TypeAlias = str | Solver
_IN_FILE = re.compile(r"(?P<path>.+?\.py)(?::(?P<kind>[^:]*)(?::(?P<pairs>.*))?)?")


@dataclass(frozen=True)
class SolverChoice:
    """A solver as it was asked for. The label has its options too."""

    label: str
    name: str
    solver: Solver

    @classmethod
    def of(cls, specification: str, options: SolverOptions) -> "SolverChoice":
        name, solver = registry.build(specification, shared_options(options))
        return cls(name + "".join(specification.partition(":")[1:]), name, solver)

    def needs_rows(self, options: ObjectiveOptions) -> bool:
        return self.solver.reads_rows or loss_named(options.loss).rowwise

    def objection(self, needs: frozenset[str]) -> str | None:
        """Why it cannot take an objective."""
        lacking = needs - self.solver.accepts
        if not lacking and not needs <= self.solver.takes:
            return f"{self.name} takes this objective only without a batch size"
        if not lacking:
            return None
        words = listed(_WORDS.get(each, f"{each} loss") for each in sorted(lacking))
        *others, last = able(needs)
        choices = f"{', '.join(others)} or {last}" if others else last
        return f"{self.name} cannot take {words}; use {choices}"

    def check(self, needs: frozenset[str]) -> None:
        if objection := self.objection(needs):
            raise UsageError(f"{objection}.")


def shared_options(options: SolverOptions) -> dict[str, object]:
    """The flags that were given for every solver that has them."""
    return {name: value for name in _SHARED if (value := getattr(options, name)) is not None}


def able(needs: frozenset[str]) -> list[str]:
    """The solvers that take an objective, the default first."""
    return registry.accepting(needs)


def default_for(needs: frozenset[str]) -> str:
    name = registry.default_for(needs)
    assert name is not None
    return name


def known_needs(options: ObjectiveOptions) -> frozenset[str]:
    """As much of `Problem.needs` as the options show."""
    present = {
        "ridge": options.strength("ridge") or options.bayes,
        "lasso": options.strength("lasso"),
        "bounds": options.nonnegative,
    }
    return frozenset([options.loss, *(name for name, there in present.items() if there)])


def check_flags(settings: Settings, choices: list[SolverChoice]) -> list[Note]:
    """Refuse a solver's option that none of these has. Return notes on other flags that change nothing."""
    for option in _SHARED:
        if settings.given(option) and not any(option in registry.options_of(type(each.solver)) for each in choices):
            others = [name for name, kind in registry.built_in().items() if option in registry.options_of(kind)]
            names = listed(dict.fromkeys(each.name for each in choices))
            raise UsageError(f"{spelled(option)} is no option of {names}. It is one of {listed(others)}; see --solver.")
    idle: dict[str, list[str]] = {}
    if all(each.solver.direct for each in choices):
        idle["no solver here iterates"] = settings.given("max_iter", "tol", "stop", "norm", "init")
    elif not any(each.solver.summarised for each in choices):
        idle["each solver here chooses its own start"] = settings.given("init")
    if not settings.shrunk:
        idle["there is no penalty"] = settings.given("no_standardize", "unpenalized")
    if settings.given("seed") and not _random(settings, choices):
        idle["nothing here is random"] = settings.given("seed")
    if not _may_keep_rows(settings, choices):
        idle["no solver here keeps rows"] = settings.given("memory")
    return [note(f"{listed(flags)} had no effect: {why}.") for why, flags in idle.items() if flags]


def _random(settings: Settings, choices: list[SolverChoice]) -> bool:
    drawn = isinstance(settings.init, str) and settings.init == "random"
    may_draw = any(each.solver.reads_rows or each.name not in registry.built_in() for each in choices)
    has_spline = bool(_SPLINE.search(settings.formula or ""))  # whose knots may come from a sample
    holds_out = isinstance(settings, FitOptions) and bool(settings.holdout_share)
    return bool(settings.fold_count) or holds_out or drawn or may_draw or has_spline


def _may_keep_rows(settings: Settings, choices: list[SolverChoice]) -> bool:
    """Decoded rows are also kept between the passes that effects, splines and folds need."""
    passes_again = settings.fold_count or settings.given("absorb", "formula")
    return bool(passes_again) or any(each.needs_rows(settings) for each in choices)


def requested(options: SolverOptions) -> list[Request]:
    """Each solver that was asked for, in order."""
    given = options.solver
    found: list[Request] = []
    for each in given if isinstance(given, list | tuple) else [given]:
        if isinstance(each, str):
            found += _split(each)
        elif isinstance(each, Solver):
            found.append(each)
        elif each is not None:
            raise UsageError(f"solver takes names and linfit.solvers.Solver objects, not {each!r}.")
    return found


def chosen(request: Request, options: SolverOptions) -> SolverChoice:
    if isinstance(request, Solver):
        return _of_object(request, options)
    if in_file := _IN_FILE.fullmatch(request):
        return _of_file(in_file["path"], in_file["kind"] or "", in_file["pairs"] or "", options)
    return SolverChoice.of(request, options)


def files_of(options: SolverOptions) -> list[str]:
    """The Python files that solvers are to be taken from."""
    found = (_IN_FILE.fullmatch(each) for each in requested(options) if isinstance(each, str))
    return [each["path"] for each in found if each]


def _split(text: str) -> list[str]:
    """In `sgd,adam:beta1=0.8,batch_size=8,gd`, a pair with no name before it belongs to the last solver."""
    found: list[str] = []
    for part in text.split(","):
        is_pair = "=" in part and ":" not in part
        if is_pair and found and ":" in found[-1]:
            found[-1] += f",{part}"
        elif part.strip() or not found:
            found.append(part.strip())
    return found


def _of_object(solver: Solver, options: SolverOptions) -> SolverChoice:
    """The shared flags fill the options that the object has left at their defaults."""
    kind = type(solver)
    name = next((name for name, each in registry.built_in().items() if each is kind), kind.__name__)
    values = {field: getattr(solver, field.name) for field in fields(solver)}
    own = {field.name: value for field, value in values.items() if repr(value) != repr(field.default)}
    shared = {key: value for key, value in shared_options(options).items() if key in registry.options_of(kind)}
    if shared:
        solver = kind(**shared | own)
    pairs = ",".join(f"{key}={value}" for key, value in own.items())
    return SolverChoice(f"{name}:{pairs}" if pairs else name, name, solver)


def _of_file(path: str, class_name: str, pairs: str, options: SolverOptions) -> SolverChoice:
    if not os.path.isfile(path):
        raise UsageError(f"there is no file {path} to take a solver from.")
    module = _imported(os.path.abspath(path), os.stat(path).st_mtime_ns)
    kinds = {key: each for key, each in vars(module).items() if isinstance(each, type) and issubclass(each, Solver)}
    if class_name not in kinds:
        own = [f"{path}:{key}" for key, each in kinds.items() if each.__module__ == module.__name__]
        remedy = f"Choose from {listed(own)}." if own else "It defines no subclass of linfit.solvers.Solver."
        fault = f"{path} has no solver {quoted(class_name)}" if class_name else f"name a class of {path}"
        raise UsageError(f"{fault}. {remedy}")
    name = f"{path}:{class_name}"
    with outside_code(f"the solver {name} could not be made"):
        solver = registry.configured(name, kinds[class_name], pairs, shared_options(options))
    return SolverChoice(f"{name}:{pairs}" if pairs else name, name, solver)


@cache
def _imported(path: str, modified: int) -> ModuleType:
    """Runs the file, as the user asked. It is run again once it has been `modified`."""
    specification = importlib.util.spec_from_file_location(f"linfit_solver_{len(sys.modules)}_{modified}", path)
    assert specification is not None
    assert specification.loader is not None
    module = importlib.util.module_from_spec(specification)
    sys.modules[module.__name__] = module  # dataclasses look their module up
    with outside_code(f"the solver file {path} failed to load"):
        specification.loader.exec_module(module)
    return module
