"""Read --sweep: the values of solvers' options, which make entrants, and of penalties, which make problems."""

import math
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np

from linfit.errors import UsageError, listed, quoted
from linfit.options.flag import BELOW_ONE, NOT_NEGATIVE, Flag
from linfit.options.objective import PENALTIES
from linfit.options.racing import CompareOptions
from linfit.solvers import _registry as registry
from linfit.solvers._solver import Solver

Sweep = dict[str, list[Any]]  # each option's values, in the order given

_RANGE_VALUES = 7
_STRENGTH = Flag("", "", float, valid=NOT_NEGATIVE)

_RANGE = re.compile(r"(?P<low>.+?)\.\.(?P<high>[^:]+)(?::(?P<count>\d{1,9}))?")

MOST_RUNS = 1000


def sweep_of(options: CompareOptions, solvers: Iterable[Solver]) -> Sweep:
    """Of the solvers' options. Every value suits at least one of them."""
    flags: dict[str, list[Flag]] = {}
    for solver in solvers:
        for key, flag in registry.options_of(type(solver)).items():
            flags.setdefault(key, []).append(flag)
    sweep: Sweep = {}
    for key, parts in _parts(options).items():
        if key in PENALTIES:
            continue
        if key not in flags:
            valid = listed([*flags, *PENALTIES], most=40)
            raise UsageError(f"--sweep: no solver here has the option {quoted(key)}. Choose from {valid}.")
        words = [word for part in parts for word in _expanded(key, part, flags[key][0])]
        sweep[key] = list(dict.fromkeys(_value(key, word, flags[key]) for word in words))
    return sweep


def penalties_of(options: CompareOptions, fixed: Collection[str] = ()) -> dict[str, CompareOptions]:
    """The options at each combination of the swept penalties that are not `fixed`, by words that describe it."""
    swept = {key: parts for key, parts in _parts(options).items() if key in PENALTIES and key not in fixed}
    if both := options.given(*swept):
        raise UsageError(f"{both[0]} does not go with --sweep {both[0][2:]}: drop one of the two.")
    values = [dict.fromkeys(word for part in parts for word in _strengths(key, part)) for key, parts in swept.items()]
    check_size(math.prod(map(len, values)))
    settings: list[dict[str, Any]] = [dict(zip(swept, each, strict=True)) for each in product(*values)]
    return {", ".join(map("=".join, each.items())): replace(options, **each) for each in settings}


def _parts(options: CompareOptions) -> dict[str, list[str]]:
    found = {}
    for key, text in options.swept:
        if key in found:
            raise UsageError(f"--sweep names {key} twice. Give all its values at once, as in {key}=A,B,C.")
        if not text:
            raise UsageError(f"--sweep {key} needs values, as in {key}=A,B,C or {key}=LOW..HIGH.")
        found[key] = [part.strip() for part in text.split(",")]
    return found


def _strengths(key: str, text: str) -> list[str]:
    if text == "cv":
        raise UsageError(f"--sweep {key} takes numbers. To choose one by cross-validation, use --{key} cv.")
    if "%" not in text or ".." not in text:
        return _expanded(key, text, _STRENGTH)
    if text.count("%") != 2:
        raise UsageError(f"--sweep {key}={text}: write both ends as shares, as in 1%..100%.")
    return [f"{word}%" for word in _expanded(key, text.replace("%", ""), _STRENGTH)]


def check_size(runs: int) -> None:
    if runs > MOST_RUNS:
        raise UsageError(f"this sweep has {runs:,} runs, and the limit is {MOST_RUNS:,}. Try fewer values or solvers.")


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
