"""Find solvers by file name and by entry point, and build one from `NAME:key=value,...`."""

import pkgutil
from collections.abc import Iterator, Mapping
from dataclasses import fields
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any, TypeGuard

from linfit.errors import LinfitError, UsageError, listed, outside_code, quoted
from linfit.options.flag import Flag, flags_of, spelled
from linfit.solvers._solver import Solver

ENTRY_POINTS = "linfit.solvers"
_DEFAULTS = ("qr", "active-set")  # the first solvers of `accepting` for least squares


class _BuiltIn(Mapping[str, type[Solver]]):
    """The solvers in this folder, in order of rank. Each is imported when it is first looked up."""

    def __init__(self) -> None:
        files = [file.name for file in pkgutil.iter_modules([str(Path(__file__).parent)])]
        self._modules = {file.replace("_", "-"): f"linfit.solvers.{file}" for file in files if not file.startswith("_")}

    def __getitem__(self, name: str) -> type[Solver]:
        module = import_module(self._modules[name])
        return next(kind for kind in vars(module).values() if _is_solver(kind) and kind.__module__ == module.__name__)

    def __contains__(self, name: object) -> bool:
        return name in self._modules

    def __iter__(self) -> Iterator[str]:
        return iter(sorted(self._modules, key=lambda name: self[name].rank))

    def __len__(self) -> int:
        return len(self._modules)


@cache
def built_in() -> Mapping[str, type[Solver]]:
    return _BuiltIn()


def plug_ins() -> dict[str, Any]:
    """Entry points, not yet loaded: a broken one fails only when it is chosen."""
    from importlib.metadata import entry_points

    return {point.name: point for point in entry_points(group=ENTRY_POINTS) if point.name not in built_in()}


def names() -> list[str]:
    return [*built_in(), *sorted(plug_ins())]


def find(name: str) -> tuple[str, type[Solver]]:
    """A solver's own name and class, given its name or an alias."""
    if name in built_in():
        return name, built_in()[name]
    for own, kind in built_in().items():
        if name in kind.aliases:
            return own, kind
    point = plug_ins().get(name)
    if point is None:
        raise UsageError(f"there is no solver {quoted(name)}. Choose from {listed(names(), most=100)}.")
    with outside_code(f"the plug-in solver {name} ({point.value}) failed to load"):
        loaded = point.load()
    if not _is_solver(loaded):
        raise LinfitError(f"the plug-in solver {name} ({point.value}) is not a linfit.solvers.Solver subclass.")
    return name, loaded


def accepting(needs: frozenset[str]) -> list[str]:
    """linfit's own solvers that take an objective, the default first."""
    able = {name: kind for name, kind in built_in().items() if needs <= kind.accepts and kind.stepped}
    if "squared" in needs:
        return list(able)
    # Other losses go first to a solver that was made for them, then to one that uses their curvature.
    return sorted(able, key=lambda name: ("squared" in able[name].accepts, not able[name].second_order))


def default_for(needs: frozenset[str]) -> str | None:
    """The first of `accepting`. For least squares it is found without importing the other solvers."""
    usual = next((name for name in _DEFAULTS if needs <= built_in()[name].accepts), None)
    return usual or next(iter(accepting(needs)), None)


def options_of(kind: type[Solver]) -> dict[str, Flag]:
    """A solver's options. A field with no `Flag` takes its type from its annotation."""
    described = flags_of(kind)
    plain = {"bool": bool, "int": int, "str": str}
    return {
        field.name: described.get(field.name)
        or Flag("", "", next((t for word, t in plain.items() if word in str(field.type)), float))
        for field in fields(kind)
    }


def build(specification: str, shared: Mapping[str, Any]) -> tuple[str, Solver]:
    """Make a solver from its own options, and from those `shared` flags that it has."""
    written, _, rest = specification.partition(":")
    name, kind = find(written.strip())
    return name, configured(name, kind, rest, shared)


def configured(name: str, kind: type[Solver], pairs: str, shared: Mapping[str, Any]) -> Solver:
    """A solver of this class, with the options written as `key=value,...`."""
    known = options_of(kind)
    values = {key: value for key, value in shared.items() if key in known}
    for key, value in values.items():
        known[key].check(f"{spelled(key)} for {name}", value)
    for pair in filter(None, pairs.split(",")):
        key, _, text = (word.strip() for word in pair.partition("="))
        key = key.replace("-", "_")
        if key not in known:
            valid = f"Its options are {listed(known)}." if known else "It has none."
            raise UsageError(f"the solver {name} has no option {quoted(key)}. {valid}")
        values[key] = parsed(f"{key} for {name}", known[key], text)
    return kind(**values)


def parsed(name: str, flag: Flag, text: str) -> Any:
    """An option's value, from its text."""
    try:
        value = {"true": True, "false": False}[text.lower()] if flag.kind is bool else flag.kind(text)
    except (KeyError, ValueError):
        noun = {bool: "true or false", int: "a whole number"}.get(flag.kind, "a number")
        raise UsageError(f"{name} cannot be {quoted(text)}: it must be {noun}.") from None
    flag.check(name, value)
    return value


def _is_solver(kind: object) -> TypeGuard[type[Solver]]:
    return isinstance(kind, type) and issubclass(kind, Solver)
