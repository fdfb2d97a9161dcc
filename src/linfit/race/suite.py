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
from linfit.options.flag import flags_of
from linfit.options.racing import CompareOptions
from linfit.options.solver_options import SolverOptions
from linfit.reading import remote
from linfit.reading.streams import expand

_OF_THE_MACHINE = ("scheduler", "jobs")
_TERMS = ("target", "formula", "features", "poly")


@dataclass(frozen=True, eq=False)
class Task:
    """One problem before its data is read."""

    name: str
    file: str
    inputs: list[Any]
    options: CompareOptions


def tasks_of(inputs: list[Any], options: CompareOptions) -> list[Task]:
    if options.suite is not None:
        if inputs:
            raise UsageError("--suite names each problem's data. Drop the other data files.")
        return _suite(os.fspath(options.suite), options)
    names = [without_secrets(each) if isinstance(each, str) else "DataFrame" for each in inputs]
    if options.each:
        return [Task(name, name, [each], options) for name, each in zip(distinct(names), inputs, strict=True)]
    return [Task(", ".join(names), ", ".join(names), inputs, options)]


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
    keys = _problem_keys()
    if unknown := [key for key in table if key not in keys]:
        raise UsageError(f"there is no key {quoted(unknown[0])}. Choose from {listed(keys, most=100)}.")
    own = dict(table)
    written = own.pop("data", [])
    paths = written if isinstance(written, list) else [written]
    if not (paths and all(each and isinstance(each, str) for each in paths)):
        raise UsageError('it needs the key "data", with the path of a file in quotes, or a list of them.')
    name = str(own.pop("name", "")) or ", ".join(map(without_secrets, paths))
    if "formula" in own or "target" in own:
        own = dict.fromkeys(_TERMS if "formula" in own else ["formula"]) | own
    inputs = [found for each in paths for found in _files(each, folder)]
    return Task(name, ", ".join(map(without_secrets, inputs)), inputs, replace(options, suite=None, **own))


def _problem_keys() -> list[str]:
    """A suite says what is to be fitted. It chooses no solver, and so can name no code."""
    left_out = {*flags_of(SolverOptions), *_OF_THE_MACHINE}
    return ["name", "data", *(key for key in flags_of(Settings) if key not in left_out)]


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
