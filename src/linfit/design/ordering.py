"""The order in which people expect to read levels. The reference level and the order of JSON keys do not use it."""

import math
import re
from collections.abc import Iterable
from contextlib import suppress
from itertools import groupby

_LEVEL = re.compile(r"\[([^\[\]]*)\]")


def in_reading_order(levels: Iterable[str]) -> list[str]:
    """Numeric if they are all numbers, and otherwise by code point."""
    ordered = sorted(levels)
    with suppress(ValueError):
        if not any(math.isnan(float(level)) for level in ordered):
            return sorted(ordered, key=float)
    return ordered


def terms_in_reading_order(names: Iterable[str]) -> list[str]:
    """Terms that differ only in their levels are put in the order of those, the first factor's varying fastest."""
    found: list[str] = []
    for _, run in groupby(names, key=lambda name: _LEVEL.sub("[]", name)):
        family = list(run)
        for place in range(len(_LEVEL.findall(family[0]))):
            levels = {name: _LEVEL.findall(name)[place] for name in family}
            ranks = {level: rank for rank, level in enumerate(in_reading_order(set(levels.values())))}
            family = [name for _, _, name in sorted((ranks[levels[name]], at, name) for at, name in enumerate(family))]
        found += family
    return found
