"""Read a table without its rows of totals. An ordinary pass only watches for signs of them."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

from linfit.errors import DataError
from linfit.reading.source import Source
from linfit.reading.watch import LABEL_COLUMNS

Result = TypeVar("Result")


def without_totals(source: Source, read: Callable[[], Result]) -> Result:
    """Read the source, and again if it proves to hold totals. They may also be why the first attempt failed."""
    worded = [name for name, each in source.declarations().items() if each.worded and not source.stated(name).as_is]
    source.watch = replace(source.watch, labels=worded[:LABEL_COLUMNS])
    try:
        result = read()
    except DataError:
        if not (source.seen.labelled and source.repeatable and _found_some(source)):
            raise
    else:
        if not ((source.seen.suggests_totals or source.seen.suggests_subtotals) and _found_some(source)):
            source.watch = replace(source.watch, labels=None, summed=())
            return result
    return read()


def _found_some(source: Source) -> bool:
    from linfit.summary.total_judge import give_rules

    return give_rules(source)
