"""List the names that the manual shows, on which programs may rely. Run this file to record new ones."""

import contextlib
import dataclasses
import io
import json
import re
import shlex
from operator import attrgetter
from pathlib import Path

import numpy as np
import typer.main
from problems import make, sample

import linfit
import linfit.solvers
from linfit.cli.commands import application
from linfit.cli.main import run
from linfit.options.fit_options import FitOptions
from linfit.options.flag import flags_of
from linfit.options.racing import CompareOptions
from linfit.options.saved_models import PredictOptions
from linfit.solvers import _registry as registry
from linfit.solvers._outside import Task

RELEASED = Path(__file__).parent / "released"
RECORD = RELEASED / "interface.txt"
ROOT = Path(__file__).parent.parent
MANUAL = "".join(page.read_text(encoding="utf-8") for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")])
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
    f"fit {FILE} -f 'body_mass_g ~ sex | island' --loss negbin --frequency 'I(year - 2006)'",
    f"fit {DATA} --loss gamma --diagnostics",
    f"fit {DATA} -s gd --show-steps 1",
    f"fit {DATA} --let age=year-2000 --margins sex --test 'year / Intercept' --holdout 20%",
    f"compare {DATA} -s gd --sweep learning_rate=0.5,1",
    f"compare {DATA} -s qr -s gd --each --repeat 2",
    f"table {shlex.quote(str(RELEASED))}/format-1/plain.json",
    "solvers",
]
KEYED_BY_DATA = ("json fit .groups", "json compare .ranking[].ratios")
MEMBERS = {
    "Model": "coefficients table covariance predict record save metrics test means margins",
    "Race": "record runs",
    "Solver": "rule accepts stochastic steps",
    "Step": "w learning_rate passes dual",
    "Problem": "size value gradient proximal expansion curvature_along spectrum.largest spectrum.least matrix target "
    "batches row_curvature_at ridge summary.count",
    "Expansion": "hessian",
    "Batch": "x index derivatives",
    "Task": "x y weights loss ridge lasso intercept shape seed offset lower upper",
}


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


def _present():
    for name, command in typer.main.get_command(application()).commands.items():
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
    problem = make("squared", *sample("squared"))
    start = np.zeros(problem.size)
    things = {
        "Model": linfit.fit(frame, "year", features="sex"),
        "Race": linfit.compare(frame, "year", features="sex", solver="qr"),
        "Solver": registry.find("gd")[1](),
        "Step": linfit.solvers.Step(start),
        "Problem": problem,
        "Expansion": problem.expansion(start),
        "Batch": next(problem.batches(start, 2, np.random.default_rng(0))),
    }
    things["Task"] = Task._make(Task._fields)
    for kind, members in MEMBERS.items():
        attrgetter(*members.split())(things[kind])
        yield from (f"python {kind}.{name}" for name in members.split())
    yield from (f"python Step {place} {name}" for place, name in enumerate(linfit.solvers.Step._fields[:2]))
    yield from (f"status {kind.__name__} {kind.exit_status}" for kind in (linfit.DataError, linfit.UsageError))


def names():
    """Flags and their keywords are shown by --help. A key or a column is shown if the manual has its word."""
    words = set(re.findall(r"\w+", MANUAL))
    for name in _present():
        last = re.findall(r"\w+", re.sub(r"\[.*?\]", "", name))[-1]
        if last in words or not name.startswith(("json", "csv")):
            yield name


def recorded():
    return set(RECORD.read_text().splitlines())


if __name__ == "__main__":
    RECORD.write_text("".join(f"{name}\n" for name in sorted(recorded() | set(names()))))
