"""Find subtotals by their numbers alone, whatever they are called."""

from contextlib import closing
from dataclasses import replace

import numpy as np

from linfit.errors import pasteable, quoted
from linfit.numerics.sums import subtotals
from linfit.reading.source import Source
from linfit.reading.table import Table
from linfit.reading.values import numbers_of
from linfit.reading.watch import RowRule, Watch, label_cells
from linfit.summary.total_survey import Surveying

SEARCHED_ROWS = 20_000
_MOST_RULES = 300


def rules(source: Source, job: Surveying, watch: Watch) -> list[RowRule]:
    """Going by the columns that were watched. A table that is too long to be searched to its end is refused."""
    surveyed = {column.name for column in job.columns}
    if any(column.as_is for column in job.columns if column.kind == "text") or not job.measures:
        return []
    if not {column.name for column in watch.summed} <= surveyed:
        return []
    tables, whole = _first_tables(source, job)
    values = np.vstack(
        [np.column_stack([numbers_of(each, column, strict=False) for column in watch.summed]) for each in tables]
    )
    places = [(table, row) for table in tables for row in range(len(table.lines))]
    name = (job.texts or [job.columns[0].name])[0]
    runs = subtotals(values, whole)
    found = []
    for place in runs if job.texts or max(runs.values(), default=0) > 2 else ():  # Fibonacci's numbers are runs of two
        table, row = places[place]
        cells = job.cells(table, row)
        named = (each for each, texts in watch.mentions.items() if cells.get(each) in texts)
        if not any(label_cells(table.columns[each][row : row + 1])[0] for each in named):
            found.append(job.rule(cells, name))
    if whole and len(found) <= _MOST_RULES:
        return found
    doubt = (
        "this row is the sum of a run of rows beside it, and so are many others. Delete these subtotals, or write "
        f'"Total" in their column {quoted(name)}; or pass {pasteable("--as-is", name)} if they are data.'
    )
    return [replace(rule, doubt=doubt) for rule in found[:_MOST_RULES]]


def _first_tables(source: Source, job: Surveying) -> tuple[list[Table], bool]:
    """And whether they are all."""
    tables: list[Table] = []
    count = 0
    with closing(source.peek(job.request)) as waiting:
        for table in waiting:
            if count >= SEARCHED_ROWS:
                return tables, False
            tables.append(table)
            count += len(table.lines)
    return tables, True
