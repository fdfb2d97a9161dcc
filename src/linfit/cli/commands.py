"""The commands as Typer sees them: their arguments, a flag for each field of their options, and their help."""

import inspect
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from linfit import __version__
from linfit.cli.flags import FitOutput, Output, PlotOutput, PredictOutput, RaceOutput, SimulateOutput
from linfit.cli.messages import say
from linfit.errors import UsageError, quoted
from linfit.options.fit_options import FitOptions
from linfit.options.flag import Checked, Flag, flags_of, spelled
from linfit.options.racing import CompareOptions, SimulateOptions
from linfit.options.saved_models import PredictOptions, TableOptions

# Each command's own text explains its arguments, since Typer's list of them shows their Python types.
Data = Annotated[list[str], typer.Argument(metavar="DATA", hidden=True)]
OptionalData = Annotated[list[str] | None, typer.Argument(metavar="DATA", hidden=True)]
Model = Annotated[str, typer.Argument(metavar="MODEL", hidden=True)]
Models = Annotated[list[str], typer.Argument(metavar="MODEL", hidden=True)]
_COMMON = "Common options"
_PANELS = (_COMMON, "Model", "Prediction", "Objective", "Solver", "Inference", "Output", "Data", "Scale")
_NO_VALUE = " "  # as a metavar; without one, Typer shows a Python type


def fit(data: Data, options: FitOptions, output: FitOutput) -> int:
    """Fit a linear model, and report its coefficients and statistics.

    DATA is files, globs, or - for standard input.
    """
    from linfit.cli.fit_command import run_fit

    return run_fit(data, options, output)


def compare(data: OptionalData = None, *, options: CompareOptions, output: RaceOutput) -> int:
    """Race solvers on the same data, and explain how they converge.

    DATA is files, globs, or - for standard input.
    """
    from linfit.cli.race_commands import run_compare

    if not (data or options.suite):
        raise UsageError("name a DATA file to race on. See: linfit compare --help")
    return run_compare(data or [], options, output)


def predict(model: Model, data: OptionalData = None, *, options: PredictOptions, output: PredictOutput) -> int:
    """Score new rows with a saved model.

    MODEL is a file from fit --save, and DATA is files or globs. Either may be - for standard input.
    """
    from linfit.cli.predict_command import run_predict

    return run_predict(model, data or [], options, output)


def table(models: Models, options: TableOptions, output: PlotOutput) -> int:
    """Put saved models side by side, and test those that are nested.

    Each MODEL is a file from fit --save, or - for standard input.
    """
    from linfit.cli.table_command import run_table

    return run_table(models, options, output)


def simulate(options: SimulateOptions, output: SimulateOutput) -> int:
    """Write a problem of chosen size and difficulty as CSV, and say its true coefficients."""
    from linfit.cli.race_commands import run_simulate

    return run_simulate(options, output)


def solvers(output: Output) -> int:
    """List the solvers, with their update rules, options and objectives."""
    from linfit.cli.race_commands import run_solvers

    return run_solvers(output)


@dataclass(frozen=True)
class _Help:
    examples: Sequence[str]
    common: Sequence[str] = ()  # the options that most people need


_COMMANDS: dict[Callable[..., int], _Help] = {
    fit: _Help(
        [
            "linfit fit data.csv --target H --solver sgd",
            "linfit fit gems.csv -f 'log(price) ~ log(carat) * cut' --anova --se hc3",
            "linfit fit sales.csv -t revenue -x price --by region --save model.json",
            "zcat big.csv.gz | linfit fit - -t y --format json | jq .coefficients",
        ],
        common=["target", "features", "formula", "where", "loss", "solver", "format", "save", "plot"],
    ),
    compare: _Help(
        [
            "linfit compare data.csv -t H --plot race.png",
            "linfit compare data.csv -t H -s sgd:learning_rate=0.1 -s sgd --repeat 5",
            "linfit compare data.csv -t y -s cd,saga,sklearn --sweep lasso=1%,10%",
            "linfit compare 'runs/*.csv' -t y --each --format csv",
        ],
        common=["target", "features", "formula", "solver", "rank", "format", "plot", "report"],
    ),
    predict: _Help(
        [
            "linfit predict model.json new.csv > scored.csv",
            "linfit predict model.json --at T=72 --interval prediction",
        ],
        common=["at", "interval", "level", "output", "format"],
    ),
    table: _Help(
        [
            "linfit table short.json long.json",
            "linfit table m*.json --stars --decimals 2 --label age=Age --format latex",
        ],
        common=["keep", "label", "stars", "ratios", "decimals", "digits", "format", "plot", "quiet"],
    ),
    simulate: _Help(
        [
            "linfit simulate | linfit fit - -t y",
            "linfit simulate --rows 5000 --columns 50 --condition 1e4 --nonzero 5 -o hard.csv",
        ]
    ),
    solvers: _Help(["linfit solvers --format json | jq -r '.solvers[].name'"]),
}


_EXAMPLES = [
    "linfit fit data.csv --target H --solver sgd",
    "linfit compare data.csv --target H --plot race.png",
    "linfit fit train.csv -t y --lasso cv --save - | linfit predict - new.csv",
]


def application(first_word: str | None = None) -> typer.Typer:
    """The program. If its first word names a command, it has only that one, since each takes time to build."""
    named = [command for command in _COMMANDS if command.__name__ == first_word]
    app = typer.Typer(
        name="linfit",
        cls=Group,
        add_completion=not named,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["--help", "-h"]},
        epilog=_epilog(_EXAMPLES),
    )
    app.callback(invoke_without_command=True)(_root)
    for command in named or _COMMANDS:
        shown = _COMMANDS[command]
        app.command(cls=Command, epilog=_epilog(shown.examples))(expanded(command, shown.common))
    return app


def _root(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Show the version.")] = False,
) -> None:
    """Linear regression from the command line: accurate, streaming, never silently wrong."""
    if version or context.invoked_subcommand is None:
        print(f"linfit {__version__}" if version else context.get_help())
        raise typer.Exit(0 if version else 2)


def _epilog(examples: Sequence[str]) -> str:
    return "\n\n".join(["Examples:", *examples])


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
    if flag.if_repeated and len(set(values)) > 1:
        raise UsageError(f"{spelled(name)} takes one value, but was given {len(values)}. {flag.if_repeated}")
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
