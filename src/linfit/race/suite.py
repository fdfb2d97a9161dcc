"""The problems of a race: its data as one, each file alone, or those of a suite file."""

import glob
import os
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from linfit.design.design import distinct
from linfit.errors import DataError, UsageError, listed, quoted, without_secrets
from linfit.options.fit_options import Settings
from linfit.options.flag import as_list, flags_of
from linfit.options.racing import CompareOptions, SimulateOptions
from linfit.options.solver_options import SolverOptions
from linfit.race.simulation import Simulation
from linfit.race.sweeps import penalties_of
from linfit.reading import remote
from linfit.reading.streams import expand

_OF_THE_MACHINE = ("scheduler", "jobs")
_TERMS = ("target", "formula", "features", "poly")


@dataclass(frozen=True, eq=False)
class Task:
    """One data set before it is read, and the options of each problem on it."""

    name: str
    file: str
    inputs: list[Any]
    variants: dict[str, CompareOptions]  # by their swept penalties, in words; with none, by ""

    @property
    def problems(self) -> dict[str, CompareOptions]:
        """By name."""
        return {", ".join(filter(None, [self.name, words])): each for words, each in self.variants.items()}


def tasks_of(inputs: list[Any], options: CompareOptions) -> list[Task]:
    if options.suite is not None:
        if inputs:
            raise UsageError("--suite names each problem's data. Drop the other data files.")
        return _suite(os.fspath(options.suite), options)
    names = [without_secrets(each) if isinstance(each, str) else "DataFrame" for each in inputs]
    variants = penalties_of(options)
    if options.each:
        return [Task(name, name, [each], variants) for name, each in zip(distinct(names), inputs, strict=True)]
    return [Task(", ".join(names), ", ".join(names), inputs, variants)]


def _suite(path: str, options: CompareOptions) -> list[Task]:
    try:
        with open(path, "rb") as stream:
            document = tomllib.load(stream)
    except OSError as error:
        raise DataError(f"cannot read {path}: {error.strerror or error}.") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is not valid TOML: {error}.") from None
    if unknown := [key for key in document if key != "problem"]:
        raise UsageError(f"{path} has the unknown key {quoted(unknown[0])}. A suite holds only [[problem]] tables.")
    tables = document.get("problem")
    if not (tables and isinstance(tables, list) and all(isinstance(each, dict) for each in tables)):
        raise UsageError(f"{path} needs a [[problem]] table for each problem, with its data and its target or formula.")
    tasks = []
    for number, table in enumerate(tables, 1):
        try:
            tasks.append(_task(table, os.path.dirname(path), options))
        except UsageError as error:
            raise UsageError(f"{path}, problem {number}: {error}") from None
    names = distinct(task.name for task in tasks)
    return [replace(task, name=name) for task, name in zip(tasks, names, strict=True)]


def _task(table: Mapping[str, Any], folder: str, options: CompareOptions) -> Task:
    """The command's options hold wherever the table does not give its own."""
    _check_keys(table, _problem_keys())
    own = dict(table)
    name = str(own.pop("name", ""))
    if "simulate" in own:
        simulation = _simulation(own, options.loss)
        own = {"loss": simulation.options.loss, **({} if "formula" in own else {"target": "y"}), **own}
        inputs: list[Any] = [simulation]
        file = written = simulation.name
    else:
        paths = as_list(own.pop("data", None))
        if not (paths and all(each and isinstance(each, str) for each in paths)):
            raise UsageError(
                'it needs the key "data", with the path of a file in quotes or a list of them, or the key "simulate".'
            )
        inputs = [found for each in paths for found in _files(each, folder)]
        file, written = (", ".join(map(without_secrets, each)) for each in (inputs, paths))
    if "formula" in own or "target" in own:
        own = dict.fromkeys(_TERMS if "formula" in own else ["formula"]) | own
    return Task(name or written, file, inputs, penalties_of(replace(options, suite=None, **own), fixed=own))


def _simulation(problem: dict[str, Any], loss: str) -> Simulation:
    """Takes the table out of the problem. Its loss is the problem's, unless it has its own."""
    table = problem.pop("simulate")
    if "data" in problem or not isinstance(table, dict):
        raise UsageError('"simulate" stands in place of "data", as in: simulate = {rows = 500, condition = 100}.')
    _check_keys(table, list(flags_of(SimulateOptions)))
    return Simulation(SimulateOptions(**{"loss": problem.get("loss", loss), **table}))


def _check_keys(table: Mapping[str, Any], keys: list[str]) -> None:
    if unknown := [key for key in table if key not in keys]:
        raise UsageError(f"there is no key {quoted(unknown[0])}. Choose from {listed(keys, most=100)}.")


def _problem_keys() -> list[str]:
    """A suite says what is to be fitted. It chooses no solver, and so can name no code."""
    left_out = {*flags_of(SolverOptions), *_OF_THE_MACHINE}
    return ["name", "data", "simulate", *(key for key in flags_of(Settings) if key not in left_out)]


def _files(path: str, folder: str) -> list[str]:
    """A pattern that matches nothing stays as it is, so that only its own problem fails."""
    if remote.is_url(path):
        return [path]
    joined = os.path.join(folder or (os.curdir if path == "-" else ""), path)
    if os.path.lexists(joined) or not glob.has_magic(path):
        return [joined]
    try:
        return expand([os.path.join(glob.escape(folder), path)])
    except DataError:
        return [joined]
