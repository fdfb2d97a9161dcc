"""List the names that programs rely on. Run this file to add new ones to the newest list in released/."""

import contextlib
import dataclasses
import io
import json
import shlex
from pathlib import Path

import numpy as np
import typer.main

import linfit
import linfit.solvers
from linfit.cli.main import app, run
from linfit.options.fitting import FitOptions
from linfit.options.flag import flags_of
from linfit.options.predicting import PredictOptions
from linfit.options.racing import CompareOptions
from linfit.solvers import _registry as registry
from linfit.summary.summary import Summary

RELEASED = Path(__file__).parent / "released"
NEWEST = RELEASED / "interface-3.txt"
FILE = shlex.quote(str(Path(__file__).parent.parent / "sample_data" / "penguins.csv"))
DATA = f"{FILE} -t body_mass_g -x sex,year"
COMMANDS = [
    f"fit {DATA} -s gd --anova --diagnostics --cluster island --folds 3",
    f"fit {DATA} --lasso cv --nonnegative",
    f"fit {DATA} --bayes",
    f"fit {DATA} --loss huber",
    f"fit {DATA} --by species",
    f"fit {DATA} --se hc1 --test year --means sex --where 'bill_depth_mm > 14' --holdout 'bill_depth_mm > 20'",
    f"fit {DATA} --loss poisson --offset 'log(bill_depth_mm)' --anova --test year --folds 3 --holdout 'year > 2008'",
    f"fit {FILE} -t sex -x body_mass_g --loss logistic --ridge cv --folds 2 --holdout 'year > 2008'",
    f"fit {FILE} -f 'body_mass_g ~ sex | island | year ~ bill_depth_mm + bill_length_mm' --cluster species,year",
    f"fit {FILE} -f 'body_mass_g ~ sex | year ~ bill_depth_mm + bill_length_mm'",
    f"fit {DATA} --se hac --time year --unit island",
    f"fit {DATA} -s gd --show-steps 1",
    f"compare {DATA} -s gd --sweep learning_rate=0.5,1",
    f"compare {DATA} -s qr -s gd --each --repeat 2",
    f"table {shlex.quote(str(RELEASED))}/format-1/plain.json",
    "solvers",
]
KEYED_BY_DATA = ("json fit .groups", "json compare .ranking[].ratios")
OF_PROBLEM = ("size", "value", "gradient", "curvature_along", "proximal", "spectrum", "matrix", "target", "batches")


def printed(line):
    with contextlib.redirect_stdout(io.TextIOWrapper(io.BytesIO(), "utf-8")) as stream:
        assert run([*shlex.split(line), "--quiet"]) == 0
        return stream.buffer.getvalue().decode()


def paths(value, path):
    if isinstance(value, dict):
        for key, each in value.items():
            yield f"{path}.{key}"
            yield from paths(each, f"{path}.{key}") if f"{path}.{key}" not in KEYED_BY_DATA else ()
    elif isinstance(value, list):
        for each in value:
            yield from paths(each, f"{path}[]")


def names():
    for name, command in typer.main.get_command(app).commands.items():
        yield from (f"flag {name} {flag}" for each in command.params for flag in each.opts if flag.startswith("-"))
    for line in COMMANDS:
        command = line.split()[0]
        yield from paths(json.loads(printed(f"{line} --format json")), f"json {command} ")
        yield from (f"csv {command} {key}" for key in printed(f"{line} --format csv").splitlines()[0].split(","))
    for flag in ("--trace", "--residuals"):
        yield from (f"csv {flag} {key}" for key in printed(f"fit {DATA} {flag} -").splitlines()[0].split(","))
    for function, options in (("fit", FitOptions), ("compare", CompareOptions), ("predict", PredictOptions)):
        for field in dataclasses.fields(options):
            yield f"keyword {function} {field.name}={field.default!r}{'' if field.kw_only else ' positional'}"
            yield from (f"choice {function} {field.name} {each}" for each in flags_of(options)[field.name].choices)
    for name, kind in registry.built_in().items():
        words = [*kind.aliases, *registry.options_of(kind), *kind.accepts]
        yield from (f"solver {name} {word}" for word in words)
    for module in (linfit, linfit.solvers):
        yield from (f"python {module.__name__}.{name}" for name in module.__all__ if hasattr(module, name))
    frame = shlex.split(DATA)[0]
    made = [linfit.fit(frame, "year", features="sex"), linfit.compare(frame, "year", features="sex", solver="qr")]
    for kind, thing in (("Model", made[0]), ("Race", made[1]), ("Solver", linfit.solvers.Solver)):
        yield from (f"python {kind}.{name}" for name in dir(thing) if not name.startswith("_"))
    yield from (f"python Step {place} {name}" for place, name in enumerate(linfit.solvers.Step._fields))
    problem = linfit.solvers.Problem(Summary.of(np.eye(3)))
    yield from (f"python Problem.{name}" for name in OF_PROBLEM if hasattr(problem, name))
    yield from (f"status {kind.__name__} {kind.exit_status}" for kind in (linfit.DataError, linfit.UsageError))


def recorded():
    return {name for path in RELEASED.glob("interface*.txt") for name in path.read_text().splitlines()}


if __name__ == "__main__":
    with NEWEST.open("a") as stream:
        stream.writelines(f"{name}\n" for name in sorted(set(names()) - recorded()))
