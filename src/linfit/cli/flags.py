"""The options that only the command line has, and the step from option classes to Typer."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Annotated, Any

import typer

from linfit.options.flag import Checked, Flag, between, flags_of, spelled
from linfit.options.reading import Texts

_FORMATS = ("table", "json", "csv", "markdown", "latex")
_PANELS = ("Model", "Prediction", "Objective", "Solver", "Inference", "Output", "Data", "Scale")


@dataclass(frozen=True, kw_only=True)
class Output(Checked):
    format: Annotated[
        str | None, Flag("Output", "table, json, csv, markdown or latex.", metavar="NAME", choices=_FORMATS)
    ] = None
    digits: Annotated[
        int | None,
        Flag("Output", "Significant digits. Default: 6, or all in CSV.", int, "N", valid=between(1, 17)),
    ] = None
    quiet: Annotated[bool, Flag("Output", "No notes or progress; warnings remain.", bool, short="-q")] = False


@dataclass(frozen=True, kw_only=True)
class RaceOutput(Output):
    trace: Annotated[str | None, Flag("Output", "Write the iterations as CSV.", metavar="FILE")] = None
    plot: Annotated[str | None, Flag("Output", "PNG, SVG or PDF; - draws in the terminal.", metavar="FILE")] = None


@dataclass(frozen=True, kw_only=True)
class FitOutput(RaceOutput):
    each: Annotated[bool, Flag("Data", "Fit each file alone.", bool)] = False
    save: Annotated[str | None, Flag("Output", "Write the model; - is standard output.", metavar="FILE")] = None
    residuals: Annotated[str | None, Flag("Inference", "Write each row's residual and influence.", metavar="FILE")] = (
        None
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        self.refuse_together(["each"], ["save", "residuals"], "fit the files one by one, or join them and use --by.")


@dataclass(frozen=True, kw_only=True)
class PredictOutput(Output):
    at: Annotated[Texts, Flag("Prediction", "Score one point, not a file.", metavar="COL=VALUE", many=True)] = None
    no_inputs: Annotated[bool, Flag("Output", "Write only the new columns.", bool)] = False
    output: Annotated[
        str | None, Flag("Output", "Write here; a folder with --scheduler.", metavar="FILE", short="-o")
    ] = None
    escape_formulas: Annotated[bool, Flag("Output", "Keep spreadsheets from running cells.", bool)] = False


def expanded(command: Callable[..., int]) -> Callable[..., int]:
    """Let Typer see each field of a command's option classes as a flag of its own."""
    parameters = list(inspect.signature(command).parameters.values())
    classes = {each.name: each.annotation for each in parameters if Checked in getattr(each.annotation, "__mro__", ())}
    options = [(kind, name, flag) for kind in classes.values() for name, flag in flags_of(kind).items()]
    options.sort(key=lambda option: _PANELS.index(option[2].panel))

    def call(**values: Any) -> int:
        made = {name: kind(**{key: values.pop(key) for key in flags_of(kind)}) for name, kind in classes.items()}
        return command(**values, **made)

    signature = [each for each in parameters if each.name not in classes] + [_parameter(*each) for each in options]
    call.__signature__ = inspect.Signature(signature)  # type: ignore[attr-defined]
    call.__annotations__ = {each.name: each.annotation for each in signature}
    call.__name__, call.__doc__ = command.__name__, command.__doc__
    return call


def _parameter(options: Any, name: str, flag: Flag) -> inspect.Parameter:
    default = next(field.default for field in fields(options) if field.name == name)

    def complete(incomplete: str) -> list[str]:
        return [choice for choice in flag.choices or _solvers() if choice.startswith(incomplete)]

    option = typer.Option(
        *filter(None, [spelled(name), flag.short]),
        help=flag.help + (f" Default: {default}." if default is not None and flag.kind is not bool else ""),
        metavar=flag.metavar or " ",
        rich_help_panel=flag.panel,
        show_default=False,
        autocompletion=complete if flag.choices or name == "solver" else None,
    )
    kind: Any = list[str] if flag.many else flag.kind
    annotation = Annotated[kind | None if default is None else kind, option]  # type: ignore[valid-type]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


def _solvers() -> list[str]:
    from linfit.solvers._registry import names

    return names()
