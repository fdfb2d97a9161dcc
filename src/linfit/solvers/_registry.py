"""Find solvers by file name and by entry point, and build one from `NAME:key=value,...`."""

import pkgutil
from collections.abc import Mapping
from dataclasses import fields
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from linfit.errors import LinfitError, UsageError, listed, quoted
from linfit.options.flag import Flag, flags_of, spelled
from linfit.solvers._solver import Solver

ENTRY_POINTS = "linfit.solvers"


@cache
def built_in() -> dict[str, type[Solver]]:
    found = {}
    for file in pkgutil.iter_modules([str(Path(__file__).parent)]):
        if not file.name.startswith("_"):
            module = import_module(f"linfit.solvers.{file.name}")
            found[file.name.replace("_", "-")] = next(
                kind for kind in vars(module).values() if _is_solver(kind) and kind.__module__ == module.__name__
            )
    return dict(sorted(found.items(), key=lambda item: item[1].rank))


def plug_ins() -> dict[str, Any]:
    """Entry points, not yet loaded: a broken one fails only when it is chosen."""
    from importlib.metadata import entry_points

    return {point.name: point for point in entry_points(group=ENTRY_POINTS) if point.name not in built_in()}


def names() -> list[str]:
    return [*built_in(), *sorted(plug_ins())]


def find(name: str) -> tuple[str, type[Solver]]:
    """A solver's own name and class, given its name or an alias."""
    for own, kind in built_in().items():
        if name == own or name in kind.aliases:
            return own, kind
    point = plug_ins().get(name)
    if point is None:
        raise UsageError(f"there is no solver {quoted(name)}. Choose from {listed(names(), most=100)}.")
    try:
        loaded = point.load()
    except Exception as error:
        raise LinfitError(f"the plug-in solver {name} ({point.value}) failed to load: {error!r}.") from error
    if not _is_solver(loaded):
        raise LinfitError(f"the plug-in solver {name} ({point.value}) is not a linfit.solvers.Solver subclass.")
    return name, loaded


def accepting(needs: frozenset[str]) -> list[str]:
    """The built-in solvers that take an objective, the default first."""
    able = {name: kind for name, kind in built_in().items() if needs <= kind.accepts}
    if "squared" in needs:
        return list(able)
    # Other losses go first to a solver that was made for them, then to one that uses their curvature.
    return sorted(able, key=lambda name: ("squared" in able[name].accepts, not able[name].second_order))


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
    known = options_of(kind)
    values = {key: value for key, value in shared.items() if key in known}
    for key, value in values.items():
        known[key].check(f"{spelled(key)} for {name}", value)
    for pair in filter(None, rest.split(",")):
        key, _, text = (word.strip() for word in pair.partition("="))
        key = key.replace("-", "_")
        if key not in known:
            valid = f"Its options are {listed(known)}." if known else "It has none."
            raise UsageError(f"the solver {name} has no option {quoted(key)}. {valid}")
        values[key] = _parse(f"{key} for {name}", known[key], text)
    return name, kind(**values)


def _parse(name: str, flag: Flag, text: str) -> Any:
    try:
        value = {"true": True, "false": False}[text.lower()] if flag.kind is bool else flag.kind(text)
    except (KeyError, ValueError):
        noun = {bool: "true or false", int: "a whole number"}.get(flag.kind, "a number")
        raise UsageError(f"{name} cannot be {quoted(text)}: it must be {noun}.") from None
    flag.check(name, value)
    return value


def _is_solver(kind: object) -> bool:
    return isinstance(kind, type) and issubclass(kind, Solver)
