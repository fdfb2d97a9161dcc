"""The passes over the rows that follow a fit. Each serves all groups at once."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from linfit.design.frame import Layout
from linfit.design.passes import blocks
from linfit.errors import Caution
from linfit.estimation import refinement
from linfit.inference import diagnostics
from linfit.inference.sandwich import Clustered, Heteroskedastic
from linfit.numerics.linalg import Floats, Integers
from linfit.options.fitting import FitOptions
from linfit.reading.table import Place, Table
from linfit.workflows.attempt import Attempt
from linfit.workflows.study import Study

RESIDUAL_COLUMNS = ("fitted", "residual", "leverage", "cooks_distance")
_GROUP_CELLS = 2000  # what one more group costs a refining pass, in cells

Attempts = Mapping[str, Attempt]


def refine(study: Study, attempts: Attempts) -> None:
    cells = sum(each.case.summary.count * each.scaled.size + _GROUP_CELLS for each in attempts.values())
    passes = {
        label: (each.case.terms, refinement.Refinement(each.estimate))
        for label, each in attempts.items()
        if each.ordinary and each.entry.solver.refined and each.problem is each.scaled
        if refinement.worthwhile(each.scaled, each.estimate.sse, cells)
    }
    if passes and not study.source.repeatable:
        study.notes.append(
            Caution(
                "these data are ill-conditioned, and a pipe this long is not read twice: a file would give more digits."
            )
        )
        return
    for label, sums in study.revisit(passes, "refining", exact=True).items():
        passes[label][1].apply(sums, attempts[label].case.summary.count)
        attempts[label].refined = True


def add_sandwich_errors(study: Study, attempts: Attempts, options: FitOptions) -> None:
    if options.cluster is None and options.se in (None, "classical"):
        return
    passes: dict[str, Any] = {
        label: (
            each.case.terms,
            Clustered(each.estimate) if options.cluster else Heteroskedastic(each.estimate, str(options.se)),
        )
        for label, each in attempts.items()
        if each.estimate.factor is not None
    }
    for label, sums in study.revisit(passes, "standard errors").items():
        case = attempts[label].case
        case.notes += passes[label][1].apply(sums, case.summary.count)
        case.sections |= {"clusters": len(sums)} if options.cluster else {}


def diagnose(study: Study, attempts: Attempts) -> None:
    passes = {}
    for label, each in attempts.items():
        if each.ordinary and each.estimate.sigma > 0:
            passes[label] = (each.case.terms, diagnostics.Diagnosis(each.estimate))
        else:
            each.case.notes.append(Caution("--diagnostics needs a converged fit that leaves residuals."))
    for label, sums in study.revisit(passes, "diagnostics").items():
        case, estimate = attempts[label].case, attempts[label].estimate
        assert estimate.unit is not None
        unit, summary = case.basis.coefficients(estimate.unit)[1:], case.basis.unshifted(case.summary)
        inflation = diagnostics.variance_inflation(unit, summary, study.design.intercept)
        figures = {"vif": dict(zip(case.names, inflation.tolist(), strict=True))}
        record: dict[str, Any] = figures | passes[label][1].figures(sums, summary.weight)
        record["influential"] = [
            dict(zip(("file", "line"), study.source.line(row.place), strict=True))
            | {"residual": row.residual, "leverage": row.leverage, "cooks_distance": row.cooks_distance}
            for row in sums.rows
        ]
        record["findings"] = diagnostics.findings(record, summary.count, (estimate.sse / summary.weight) ** 0.5)
        case.sections["diagnostics"] = record


def residuals(study: Study, attempts: Attempts) -> Iterator[tuple[str, Integers, Floats]]:
    """For each chunk: its file, its rows' lines, and `RESIDUAL_COLUMNS`, which are NaN in unused rows."""
    layouts = {label: Layout(each.case.terms) for label, each in attempts.items() if each.solution.status != "diverged"}

    def compute(table: Table) -> tuple[tuple[int, int], Integers, Floats]:
        values = np.full((len(table.lines), len(RESIDUAL_COLUMNS)), np.nan)
        for label, block, rows in blocks(study.design, layouts, table):
            residual, leverage, cooks = attempts[label].estimate.influence(block)
            values[rows] = np.column_stack([attempts[label].estimate.fitted(block.x), residual, leverage, cooks])
        return table.key, table.lines, values

    for key, lines, values in study.source.stream(study.request, compute, "residuals"):
        name, first = study.source.line(Place(key, 0))
        yield name, first + lines, values
