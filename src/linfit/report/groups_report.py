"""The report of many fits, side by side."""

import math
from collections.abc import Callable
from typing import Any

from linfit.errors import counted
from linfit.report import sections
from linfit.report.document import ABSENT, Document, Figures, Paragraph, Table
from linfit.report.fit_report import headline, r_squared_label
from linfit.results.model import Record

_FEW = 12  # more groups than this get a row each, and not a column


def report(record: Record, figure: Figures) -> Document:
    groups, by = record["groups"], record["by"]
    fitted = {label: each for label, each in groups.items() if each["coefficients"]}
    first, few = next(iter(fitted.values())), len(groups) <= _FEW
    lines = []
    for name in dict.fromkeys(name for each in fitted.values() for name in each["coefficients"]):
        found = [each["coefficients"].get(name, {}) for each in groups.values()]
        lines.append([name, *(figure(row.get("estimate")) for row in found)])
        errors = [row.get("std_error", math.nan) for row in found]
        if not all(map(math.isnan, errors)):
            lines.append(
                [
                    "" if few else "(s.e.)",
                    *("" if math.isnan(each) else f"({figure(each)})" for each in errors),
                ]
            )
    for label, read in _summaries(first, few).items():
        cells = [value if isinstance(value := read(each), str) else figure(value) for each in groups.values()]
        if set(cells) not in ({ABSENT}, {"converged"}):
            lines.append([label, *cells])
    title = f"{headline(first)}, for each {by}: {counted(len(groups), 'fit')}"
    header, *rows = [["Term", *groups], *lines] if few else zip([by, *groups], *lines, strict=True)
    document: Document = [Paragraph(title, "bold cyan"), Table(None, header, rows)]
    if kind := first["model"]["std_errors"]:
        document.append(Paragraph(f"Standard errors ({kind}) are in brackets.", "dim"))
    for label, each in fitted.items():
        if more := [*(sections.objective(each, figure) if few else ()), *sections.checks(each, figure)]:
            document += [Paragraph(f"{by}: {label}", "bold"), *more]
    return document


def _summaries(first: Record, few: bool) -> dict[str, Callable[[Record], Any]]:
    def read(section: str, key: str) -> Callable[[Record], Any]:
        return lambda record: record.get(section, {}).get(key)

    robust = first["model"]["loss"] != "squared"
    found = {"Rows": read("rows", "used"), r_squared_label(first): read("statistics", "r_squared")}
    found |= {"Summed loss" if robust else "SSE": read("statistics", "loss")}
    if few:
        found |= {
            "Sigma": read("statistics", "sigma"),
            "Log-likelihood": read("statistics", "log_likelihood"),
        }
    else:
        found |= {
            name.capitalize(): read("penalty", name)
            for name in ("ridge", "lasso")
            if first.get("penalty", {}).get(name)
        }
        found |= {"Held-out RMSE": read("cross_validation", "rmse")}
    return found | {"Status": read("solver", "status")}
