"""The step from option classes to Typer: each of their fields becomes a flag of its own."""

import inspect
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import fields
from typing import Any

import typer
from typer.core import TyperCommand, TyperGroup

from linfit.cli.messages import say
from linfit.errors import quoted
from linfit.options.flag import Checked, Flag, flags_of, spelled

_COMMON = "Common options"
_PANELS = (_COMMON, "Model", "Prediction", "Objective", "Solver", "Inference", "Output", "Data", "Scale")
_NO_VALUE = " "  # as a metavar; without one, Typer shows a Python type


class Command(TyperCommand):
    def get_params(self, ctx: Any) -> Any:
        return _without_types(super().get_params(ctx))


class Group(TyperGroup):
    def get_params(self, ctx: Any) -> Any:
        return _without_types(super().get_params(ctx))


def _without_types(parameters: list[Any]) -> list[Any]:
    """Keep Python's types out of the help of the flags that Typer adds. --help joins the common options."""
    has_common = any(getattr(each, "rich_help_panel", None) == _COMMON for each in parameters)
    for each in parameters:
        each.metavar = each.metavar or _NO_VALUE
        if has_common and "--help" in each.opts:
            each.rich_help_panel = _COMMON
    return parameters


def expanded(command: Callable[..., int], common: Sequence[str] = ()) -> Callable[..., int]:
    """The command with a flag for each field of its option classes. Its help leads with the `common` fields."""
    declared = inspect.signature(command).parameters.values()
    classes = {each.name: each.annotation for each in declared if Checked in getattr(each.annotation, "__mro__", ())}
    flags = {name: flag for kind in classes.values() for name, flag in flags_of(kind).items()}
    defaults = {field.name: field.default for kind in classes.values() for field in fields(kind)}

    def call(**values: Any) -> int:
        typed = {name: values.pop(name) for name in flags}
        given = {name: _kept(name, flags[name], value) for name, value in typed.items() if value}
        for parameter, kind in classes.items():
            values[parameter] = kind(**{name: given[name] for name in flags_of(kind) if name in given})
        return command(**values)

    leading = [name for name in common if name in flags]
    others = sorted((name for name in flags if name not in leading), key=lambda name: _place(flags[name].panel))
    parameters = [
        *(each for each in declared if each.name not in classes),
        *(_parameter(name, flags[name], defaults[name], _COMMON) for name in leading),
        *(_parameter(name, flags[name], defaults[name], flags[name].panel) for name in others),
    ]
    call.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    call.__annotations__ = {each.name: each.annotation for each in parameters}
    call.__name__ = command.__name__
    call.__doc__ = command.__doc__
    return call


def _place(panel: str) -> int:
    return _PANELS.index(panel) if panel in _PANELS else len(_PANELS)


def _kept(name: str, flag: Flag, values: Any) -> Any:
    """Typer collects every value of every flag, so that none is dropped in silence."""
    if flag.many or flag.kind is bool:
        return values
    last = values[-1]
    if len(values) > 1:
        say("warning", f"{spelled(name)} takes one value, but was given {len(values)}. Using {quoted(last)}.")
    return last if flag.kind is str else _number(last)


def _number(text: str) -> object:
    """Text that is no number stays text, which its option then refuses."""
    for kind in (int, float):
        with suppress(ValueError):
            return kind(text)
    return text


def _parameter(name: str, flag: Flag, default: object, panel: str) -> inspect.Parameter:
    def complete(incomplete: str) -> list[str]:
        return [choice for choice in flag.choices or _solvers() if choice.startswith(incomplete)]

    is_switch = flag.kind is bool
    option = typer.Option(
        False if is_switch else None,
        *filter(None, [spelled(name), flag.short]),
        help=flag.help if is_switch or default is None else f"{flag.help} Default: {default}.",
        metavar=flag.metavar,
        rich_help_panel=panel,
        show_default=False,
        autocompletion=complete if flag.choices or name == "solver" else None,
    )
    annotation = bool if is_switch else list[str]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=option, annotation=annotation)


def _solvers() -> list[str]:
    from linfit.solvers._registry import names

    return names()
