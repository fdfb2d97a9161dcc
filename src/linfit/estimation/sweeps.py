"""Read --sweep: the values to try for each option of some solvers."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from linfit.errors import UsageError, listed, quoted
from linfit.options.flag import BELOW_ONE, Flag, as_list
from linfit.solvers import _registry as registry
from linfit.solvers._solver import Solver

MOST_RUNS = 1000
_RANGE = re.compile(r"(?P<low>.+?)\.\.(?P<high>[^:]+)(?::(?P<count>\d{1,9}))?")
_RANGE_VALUES = 7

Sweep = dict[str, list[Any]]  # each option's values, in the order given


def sweep_of(given: Any, solvers: Iterable[Solver]) -> Sweep:
    """Every value suits at least one of the solvers."""
    flags: dict[str, list[Flag]] = {}
    for solver in solvers:
        for key, flag in registry.options_of(type(solver)).items():
            flags.setdefault(key, []).append(flag)
    sweep: Sweep = {}
    for key, text in _pairs(given):
        if key not in flags:
            valid = f"Choose from {listed(flags, most=40)}." if flags else "These solvers have none."
            raise UsageError(f"--sweep: no solver here has the option {quoted(key)}. {valid}")
        if key in sweep:
            raise UsageError(f"--sweep names {key} twice. Give all its values at once, as in {key}=A,B,C.")
        if not text:
            raise UsageError(f"--sweep {key} needs values, as in {key}=A,B,C or {key}=LOW..HIGH.")
        words = [word for part in text.split(",") for word in _expanded(key, part.strip(), flags[key][0])]
        sweep[key] = list(dict.fromkeys(_value(key, word, flags[key]) for word in words))
    return sweep


def check_size(runs: int) -> None:
    if runs > MOST_RUNS:
        raise UsageError(f"this sweep has {runs:,} runs, and the limit is {MOST_RUNS:,}. Try fewer values or solvers.")


def _pairs(given: Any) -> list[tuple[str, str]]:
    if isinstance(given, Mapping):
        given = {
            key: ",".join(map(str, values)) if isinstance(values, Iterable) and not isinstance(values, str) else values
            for key, values in given.items()
        }
    parts = (str(each).partition("=") for each in as_list(given))
    return [(key.strip().lstrip("-").replace("-", "_"), text.strip()) for key, _, text in parts]


def _expanded(key: str, text: str, flag: Flag) -> list[str]:
    """A range is spaced by equal ratios, unless it is of a share such as momentum, or reaches 0."""
    found = _RANGE.fullmatch(text)
    if found is None or flag.kind not in (int, float):
        return [text]
    low, high = (_value(key, found[end], [flag]) for end in ("low", "high"))
    count = int(found["count"] or _RANGE_VALUES)
    if not (-math.inf < low < high < math.inf) or count < 2:
        raise UsageError(f"--sweep {key}={text}: write LOW..HIGH, or LOW..HIGH:COUNT for 2 or more values.")
    check_size(count)
    spaced = np.linspace if low <= 0 or flag.valid is BELOW_ONE else np.geomspace
    inner = spaced(float(low), float(high), count)[1:-1]
    digits = 3 if high > 2 * low and count < 100 else 6
    words = [str(round(value)) if flag.kind is int else f"{value:.{digits}g}" for value in inner]
    return [found["low"], *words, found["high"]]


def _value(key: str, text: str, flags: Sequence[Flag]) -> Any:
    faults = []
    for flag in flags:
        try:
            return registry.parsed(f"--sweep {key}", flag, text)
        except UsageError as fault:
            faults.append(fault)
    raise faults[0]
