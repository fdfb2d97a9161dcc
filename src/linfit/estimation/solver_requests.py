"""Read what was given as --solver: names with options, classes in Python files, and Solver objects."""

import importlib.util
import os
import re
import sys
from dataclasses import fields
from functools import cache
from types import ModuleType
from typing import TypeAlias

from linfit.errors import LinfitError, UsageError, listed, quoted
from linfit.estimation.solver_choice import SolverChoice, shared_options
from linfit.options.solving import SolverOptions
from linfit.solvers import _registry as registry
from linfit.solvers._solver import Solver

Request: TypeAlias = str | Solver

_IN_FILE = re.compile(r"(?P<path>.+?\.py)(?::(?P<kind>[^:]*)(?::(?P<pairs>.*))?)?")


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
    try:
        solver = registry.configured(name, kinds[class_name], pairs, shared_options(options))
    except LinfitError:
        raise
    except Exception as error:
        raise LinfitError(f"the solver {name} could not be made: {error!r}.") from error
    return SolverChoice(f"{name}:{pairs}" if pairs else name, name, solver)


@cache
def _imported(path: str, modified: int) -> ModuleType:
    """Runs the file, as the user asked. It is run again once it has been `modified`."""
    specification = importlib.util.spec_from_file_location(f"linfit_solver_{len(sys.modules)}_{modified}", path)
    assert specification is not None
    assert specification.loader is not None
    module = importlib.util.module_from_spec(specification)
    sys.modules[module.__name__] = module  # dataclasses look their module up
    try:
        specification.loader.exec_module(module)
    except Exception as error:
        raise LinfitError(f"the solver file {path} failed to load: {type(error).__name__}: {error}.") from error
    return module
