"""The commands: their arguments, their help, and the module that runs each."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated

import typer

from linfit import __version__
from linfit.cli.flags import FitOutput, Output, PlotOutput, PredictOutput, RaceOutput
from linfit.cli.parameters import Command, Group, expanded
from linfit.errors import UsageError
from linfit.options.fitting import FitOptions
from linfit.options.predicting import PredictOptions
from linfit.options.racing import CompareOptions
from linfit.options.tabling import TableOptions

# Each command's own text explains its arguments, since Typer's list of them shows their Python types.
Data = Annotated[list[str], typer.Argument(metavar="DATA", hidden=True)]
OptionalData = Annotated[list[str] | None, typer.Argument(metavar="DATA", hidden=True)]
Model = Annotated[str, typer.Argument(metavar="MODEL", hidden=True)]
Models = Annotated[list[str], typer.Argument(metavar="MODEL", hidden=True)]


def fit(data: Data, options: FitOptions, output: FitOutput) -> int:
    """Fit a linear model, and report its coefficients and statistics.

    DATA is files, globs, or - for standard input.
    """
    from linfit.cli.fitting import run_fit

    return run_fit(data, options, output)


def compare(data: OptionalData = None, *, options: CompareOptions, output: RaceOutput) -> int:
    """Race solvers on the same data, and explain how they converge.

    DATA is files, globs, or - for standard input.
    """
    from linfit.cli.racing import run_compare

    if not (data or options.suite):
        raise UsageError("name a DATA file to race on. See: linfit compare --help")
    return run_compare(data or [], options, output)


def predict(model: Model, data: OptionalData = None, *, options: PredictOptions, output: PredictOutput) -> int:
    """Score new rows with a saved model.

    MODEL is a file from fit --save, and DATA is files or globs. Either may be - for standard input.
    """
    from linfit.cli.predicting import run_predict

    return run_predict(model, data or [], options, output)


def table(models: Models, options: TableOptions, output: PlotOutput) -> int:
    """Put saved models side by side, and test those that are nested.

    Each MODEL is a file from fit --save, or - for standard input.
    """
    from linfit.cli.tabling import run_table

    return run_table(models, options, output)


def solvers(output: Output) -> int:
    """List the solvers, with their update rules, options and objectives."""
    from linfit.cli.racing import run_solvers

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
            "linfit compare 'runs/*.csv' -t y --each --format csv",
        ],
        common=["target", "features", "formula", "solver", "repeat", "format", "plot", "report"],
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
            "linfit table m*.json --keep price,region --stars --digits 3 --format latex",
        ],
        common=["keep", "stars", "digits", "format", "plot", "quiet"],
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
