"""The commands, and the one place where faults become messages and exit statuses."""

import gc
import os
import signal
import sys
from typing import Annotated, Any

import typer

from linfit import __version__
from linfit.cli.flags import FitOutput, Output, PredictOutput, RaceOutput, expanded
from linfit.cli.messages import say
from linfit.errors import LinfitError
from linfit.options.fitting import FitOptions
from linfit.options.predicting import PredictOptions
from linfit.options.racing import CompareOptions

_YOUNG_OBJECTS = 200_000  # importing makes many objects and no garbage, so collect seldom
_INTERRUPTED, _CLOSED_PIPE, _TERMINATED = 130, 141, 143  # as a shell reports those signals


def _examples(*commands: str) -> str:
    return "\n\n".join(["Examples:", *commands])


app = typer.Typer(
    name="linfit",
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["--help", "-h"]},
    epilog=_examples(
        "linfit fit data.csv --target H --solver sgd",
        "linfit compare data.csv --target H --plot race.png",
        "linfit fit train.csv -t y --lasso cv --save - | linfit predict - new.csv",
    ),
)
Data = Annotated[
    list[str],
    typer.Argument(metavar="DATA", help="Files, globs, or - for standard input.", show_default=False),
]


@app.callback(invoke_without_command=True)
def _root(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Show the version.")] = False,
) -> None:
    """Linear regression from the command line: accurate, streaming, never silently wrong."""
    if version or context.invoked_subcommand is None:
        print(f"linfit {__version__}" if version else context.get_help())
        raise typer.Exit(0 if version else 2)


@app.command(
    epilog=_examples(
        "linfit fit data.csv --target H --solver sgd",
        "linfit fit gems.csv -f 'log(price) ~ log(carat) * cut' --anova --se hc3",
        "linfit fit sales.csv -t revenue -x price --by region --save model.json",
        "zcat big.csv.gz | linfit fit - -t y --format json | jq .coefficients",
    )
)
@expanded
def fit(data: Data, options: FitOptions, output: FitOutput) -> int:
    """Fit a linear model, and report its coefficients and statistics."""
    from linfit.cli.fitting import run_fit

    return run_fit(data, options, output)


@app.command(
    epilog=_examples(
        "linfit compare data.csv -t H --plot race.png",
        "linfit compare data.csv -t H -s sgd:learning_rate=0.1 -s sgd --repeat 5",
        "linfit compare 'runs/*.csv' -t y --each --format csv",
    )
)
@expanded
def compare(data: Data, options: CompareOptions, output: RaceOutput) -> int:
    """Race solvers on the same data, and explain how they converge."""
    from linfit.cli.racing import run_compare

    return run_compare(data, options, output)


@app.command(
    epilog=_examples(
        "linfit predict model.json new.csv > scored.csv",
        "linfit predict model.json --at T=72 --interval prediction",
    )
)
@expanded
def predict(
    model: Annotated[str, typer.Argument(metavar="MODEL", help="A file from fit --save, or -.", show_default=False)],
    data: Annotated[
        list[str] | None, typer.Argument(metavar="DATA", help="Files, globs, or -.", show_default=False)
    ] = None,
    *,
    options: PredictOptions,
    output: PredictOutput,
) -> int:
    """Score new rows with a saved model."""
    from linfit.cli.predicting import run_predict

    return run_predict(model, data or [], options, output)


@app.command(epilog=_examples("linfit solvers --format json | jq -r '.solvers[].name'"))
@expanded
def solvers(output: Output) -> int:
    """List the solvers, with their update rules, options and objectives."""
    from linfit.cli.racing import run_solvers

    return run_solvers(output)


def run(arguments: list[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    try:
        status = app(arguments, prog_name="linfit", standalone_mode=False)
        sys.stdout.flush()
        return int(status or 0)
    except LinfitError as error:
        say("error", str(error))
        return error.exit_status
    except (KeyboardInterrupt, typer.Abort):
        return _INTERRUPTED
    except SystemExit as stop:
        return _CLOSED_PIPE if isinstance(stop.__context__, BrokenPipeError) else int(stop.code or 0)
    except BrokenPipeError:
        return _CLOSED_PIPE
    except MemoryError:
        say("error", "out of memory. Use fewer terms or groups, a lower --memory, or fewer --jobs.")
        return 1
    except OSError as error:
        say("error", f"cannot write the output: {error.strerror or error}.")
        return 1
    except Exception as error:
        usage: Any = error  # Typer does not export the base class of its usage errors
        if not hasattr(usage, "format_message"):
            raise
        command = usage.ctx.command_path if getattr(usage, "ctx", None) else "linfit"
        say("error", f"{usage.format_message()} See: {command} --help")
        return 2


def main() -> None:
    gc.set_threshold(_YOUNG_OBJECTS)
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")  # NumPy's and SciPy's idle threads would spin
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(_TERMINATED))  # so that drafts are removed
    if sys.stdout is None:
        sys.exit("error: standard output is closed.")
    # Always buffered: under PYTHONUNBUFFERED a short write, as to a full disk, would pass unnoticed.
    sys.stdout = open(1, "w", encoding=sys.stdout.encoding, errors="backslashreplace", closefd=False)  # noqa: SIM115
    status = run()
    try:
        sys.stdout.flush()
    except OSError:  # or Python would complain as it exits
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    gc.freeze()  # a last collection would only delay the exit
    sys.exit(status)
