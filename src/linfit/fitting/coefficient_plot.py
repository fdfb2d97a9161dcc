"""The coefficient plot: estimates with their intervals, of one fit or of several side by side."""

from collections.abc import Mapping, Sequence

import numpy as np

from linfit.design.design import INTERCEPT, terms_in_reading_order
from linfit.fitting.result import FitResult
from linfit.report.plots.chart import PALETTE, Axis, Chart, Intervals, Mark, Panel, Style, guide

_MOST_TERMS = 40
_ROOM = 0.6  # of the space between two terms, which the fits share


def chart_of(fits: Mapping[str, FitResult], keep: Sequence[str] | None = None) -> Chart:
    return Chart([[panel_of(fits, keep)]])


def panel_of(fits: Mapping[str, FitResult], keep: Sequence[str] | None = None) -> Panel:
    """Unless `keep` names the terms, the intercept is left out, since it would set the scale for all the slopes."""
    terms = list(keep) if keep else _slopes(fits)
    title = "Coefficients"
    if len(terms) > _MOST_TERMS:
        title += f": the largest {_MOST_TERMS} of {len(terms):,}"
        terms = _largest(terms, fits)
    marks: list[Mark] = [guide([0, 0], [-0.5, len(terms) - 0.5])]
    for number, (name, fit) in enumerate(fits.items()):
        rows = {place: fit.coefficients[term] for place, term in enumerate(terms) if term in fit.coefficients}
        shift = _ROOM * (number - (len(fits) - 1) / 2) / len(fits)
        label = name if fit.converged else f"{name} (not converged)".strip()
        intervals = Intervals(
            np.array(list(rows), float) + shift,
            np.array([row.estimate for row in rows.values()]),
            np.array([row.lower for row in rows.values()]),
            np.array([row.upper for row in rows.values()]),
            label or None,
            Style(PALETTE[number % len(PALETTE)], number),
        )
        marks.append(intervals)
    arbitrary = {term for fit in fits.values() for term, row in fit.coefficients.items() if not row.estimable}
    names = [f"{term} (not estimable)" if term in arbitrary else term for term in terms]
    return Panel(title, Axis(_axis_label(fits)), Axis("", names=names), marks)


def _slopes(fits: Mapping[str, FitResult]) -> list[str]:
    slopes = (
        term for fit in fits.values() for term in fit.coefficients if term != INTERCEPT or not fit.model.intercept
    )
    return terms_in_reading_order(dict.fromkeys(slopes)) or [INTERCEPT]


def _largest(terms: Sequence[str], fits: Mapping[str, FitResult]) -> list[str]:
    def size(term: str) -> float:
        return max(
            (abs(fit.coefficients[term].estimate) for fit in fits.values() if term in fit.coefficients), default=0
        )

    chosen = set(sorted(terms, key=size, reverse=True)[:_MOST_TERMS])
    return [term for term in terms if term in chosen]


def _axis_label(fits: Mapping[str, FitResult]) -> str:
    levels = sorted({f"{100 * fit.model.level:g}%" for fit in fits.values() if fit.model.std_errors})
    return f"estimate, with its {' or '.join(levels)} interval" if levels else "estimate"
