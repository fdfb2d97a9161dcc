"""The rows of a race's CSV, and of --trace."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from linfit.inference.runs import History
from linfit.race.race_result import RaceResult, RaceRun, Run
from linfit.solvers._solution import Point

_MAIN = (
    *("file", "solver", "status", "iterations", "passes", "seconds", "sse", "log_likelihood", "loss", "gap"),
    *("coefficient_error", "reason", "problem", "total_seconds", "objective", "tolerance", "seed"),
    *("finish_iterations", "finish_passes", "finish_seconds"),
)
_RANGES = ("iterations_min", "iterations_max", "seconds_min", "seconds_max")


def runs(result: RaceResult) -> Iterator[Sequence[Any]]:
    """One row for each run."""
    terms = dict.fromkeys(f"coefficient[{name}]" for run in result.runs for name in run.coefficients)
    swept = dict.fromkeys(f"sweep[{key}]" for run in result.runs if run.sweep for key in run.sweep.values)
    header = [*_MAIN, *(_RANGES if result.repeat > 1 else ()), *swept, *terms]
    yield header
    for run in result.runs:
        yield list(map(_cells(run).get, header))


def trace(histories: Mapping[tuple[str, str], History], extra: str | None) -> Iterator[Sequence[Any]]:
    """Histories are keyed by file or group, and solver. `extra` names a column for the former."""
    coefficients = {key: history.coefficients() for key, history in histories.items()}
    terms = dict.fromkeys(name for each in coefficients.values() for name in each)
    yield ["solver", *Point._fields, *([extra] if extra else []), "passes", *(f"coefficient[{name}]" for name in terms)]
    for (label, solver), history in histories.items():
        own = coefficients[label, solver]
        for place, point in enumerate(history.trace.points):
            values = [own[name][place] if name in own else None for name in terms]
            yield [solver, *point, *([label] if extra else []), 1 + history.trace.passes[place], *values]


def _cells(run: Run) -> dict[str, Any]:
    """By the names of their columns."""
    cells = dict(vars(run))
    if run.sweep is not None:
        cells |= {f"sweep[{key}]": value for key, value in run.sweep.values.items()}
    if not isinstance(run, RaceRun):
        return cells
    cells |= vars(run.run)
    cells |= {f"coefficient[{name}]": value for name, value in run.coefficients.items()}
    if run.finish is not None:
        cells |= {f"finish_{name}": value for name, value in vars(run.finish).items()}
    if run.repeats is not None:
        for name, spread in (("iterations", run.repeats.iterations), ("seconds", run.repeats.seconds)):
            cells |= {f"{name}_min": spread.min, f"{name}_max": spread.max}
    return cells
