"""The coefficients in a report: the equation, the table, and how many of their digits are known."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from linfit.design.design import INTERCEPT, terms_in_reading_order
from linfit.fitting.result import FitResult
from linfit.inference.coefficients import Coefficient
from linfit.objectives.losses import is_likelihood
from linfit.report.document import Decimals, Figures, Paragraph, Table

NOT_ESTIMABLE = "†"

_SHORT_EQUATION = 78
_FEW_ZEROS = 20
_VAGUE_T = 0.01  # a test statistic that is less certain than this leaves its p-value one digit


@dataclass(frozen=True)
class Digits:
    """Writes a figure with no more digits than a bound on its error leaves known, unless all are wanted."""

    figure: Figures
    certified: bool = True

    def __call__(self, value: float, bound: float | None, most: int | None = None) -> str:
        if not (self.certified and bound and math.isfinite(bound) and value and math.isfinite(value)):
            return self.figure(value, most)
        last_place = math.ceil(math.log10(2 * bound))  # with rounding, the error is then under one unit of it
        known = math.floor(math.log10(abs(value))) - last_place + 1
        if (-last_place if isinstance(self.figure, Decimals) else known) >= (most or self.figure.digits):
            return self.figure(value, most)
        rounded = round(value, -last_place) + 0.0
        if not rounded and last_place > 0:  # a plain 0 would claim its units
            return f"0e+{last_place:02}"
        if rounded and not -5 <= last_place <= 0:
            return f"{rounded:.{max(math.floor(math.log10(abs(rounded))) - last_place, 0)}e}"
        return f"{rounded:.{min(max(-last_place, 0), 5)}f}"

    def estimate(self, row: Coefficient) -> str:
        return self(row.estimate, row.error_bound)

    def p(self, value: float, t_bound: float | None) -> str:
        return self.figure(value, 1) if self.is_vague(t_bound) and value >= 1e-300 else self.figure.p(value)

    def is_vague(self, t_bound: float | None) -> bool:
        return self.certified and _VAGUE_T < (t_bound or 0) < math.inf

    def remarks(self, rows: Iterable[Coefficient]) -> Iterator[Paragraph]:
        """What a reader of these rows should know."""
        rows = list(rows)
        if not all(row.estimable for row in rows):
            yield Paragraph(
                f"{NOT_ESTIMABLE} Not estimable: its figures depend on which dependent term was dropped.", "yellow"
            )
        if any(self.estimate(row) != self.figure(row.estimate) for row in rows):
            yield Paragraph(
                "Estimates show only the digits that the solver's gap certifies. --digits shows more.", "dim"
            )
        elif self.certified and any(row.error_bound is not None and not math.isfinite(row.error_bound) for row in rows):
            yield Paragraph("The solver's gap certifies the loss, and here no digit of the estimates.", "dim")


def t_bound(row: Coefficient) -> float | None:
    """How far an estimate can be from the optimum's, in standard errors."""
    return row.error_bound / row.std_error if row.error_bound and row.std_error > 0 else None


def marked(name: str, estimable: bool) -> str:
    return name if estimable else f"{name} {NOT_ESTIMABLE}"


def estimates(result: FitResult, digits: Digits) -> Iterator[Paragraph | Table]:
    rows = {name: result.coefficients[name] for name in terms_in_reading_order(result.coefficients)}
    if len(equation := _equation(result, rows, digits)) <= _SHORT_EQUATION:
        yield Paragraph(equation, "bold")
    zeros = {name for name, row in rows.items() if row.estimate == 0 and result.penalty}
    if len(zeros) > _FEW_ZEROS:
        rows = {name: row for name, row in rows.items() if name not in zeros}
    yield _table(result, rows, digits)
    if len(zeros) > _FEW_ZEROS:
        yield Paragraph(f"The other {len(zeros):,} slopes are exactly 0. --format csv lists them.")
    yield from digits.remarks(rows.values())
    if (title := result.loss.ratio_name) and (slopes := [name for name in rows if not _is_intercept(result, name)]):
        yield _ratios(result, title, slopes, digits)


def interval_titles(level: float) -> list[str]:
    tail = 50 * (1 - level)
    return [f"{tail:.6g}%", f"{100 - tail:.6g}%"]


def _is_intercept(result: FitResult, name: str) -> bool:
    return name == INTERCEPT and result.model.intercept


def _equation(result: FitResult, rows: dict[str, Coefficient], digits: Digits) -> str:
    text = ""
    for name, row in rows.items():
        constant = _is_intercept(result, name)
        if not (row.estimate or constant):
            continue
        size = digits(abs(row.estimate), row.error_bound)
        negative = row.estimate < 0 and bool(size.strip("0."))
        if text:
            text += " - " if negative else " + "
        elif negative:
            text = "-"
        text += size + ("" if constant else f" {name}")
    more = [*filter(None, [result.model.offset]), *(["effects"] if result.absorbed else [])]
    left = result.target
    if is_likelihood(result.loss):
        left = f"{result.loss.link.scale} of {result.model.event or result.target}"
    return f"{left} = {' + '.join([text or '0', *more])}"


def _table(result: FitResult, rows: dict[str, Coefficient], digits: Digits) -> Table:
    figure = digits.figure

    def std_error(row: Coefficient) -> str:
        """Under a likelihood, the errors move with the estimates."""
        vague = is_likelihood(result.loss) and digits.is_vague(t_bound(row))
        return figure(row.std_error, 1 if vague else None)

    lower, upper = interval_titles(result.model.level)
    rough = max(figure.digits - 3, min(figure.digits, 2))
    columns: dict[str, tuple[str, Callable[[Coefficient], str]]] = {
        "estimate": ("Mean" if result.bayes else "Estimate", digits.estimate),
        "std_error": ("Sd" if result.bayes else "Std. error", std_error),
        "t": ("t" if result.statistics.chi_squared is None else "z", lambda row: digits(row.t, t_bound(row), rough)),
        "p_value": ("p", lambda row: digits.p(row.p_value, t_bound(row))),
        "lower": (lower, lambda row: digits(row.lower, row.error_bound)),
        "upper": (upper, lambda row: digits(row.upper, row.error_bound)),
    }
    shown = [
        column
        for key, column in columns.items()
        if key == "estimate" or any(not math.isnan(getattr(row, key)) for row in rows.values())
    ]
    cells = [[marked(name, row.estimable), *(write(row) for _, write in shown)] for name, row in rows.items()]
    return Table(None, ["Term", *(title for title, _ in shown)], cells)


def _ratios(result: FitResult, title: str, names: list[str], digits: Digits) -> Table:
    assert result.ratios is not None
    width = 3 if result.model.std_errors else 1
    cells = []
    for name in names:
        ratio = result.ratios[name]
        row = result.coefficients[name]
        values = (ratio.estimate, ratio.lower, ratio.upper)[:width]
        cells.append(
            [marked(name, row.estimable), *(digits(value, value * (row.error_bound or 0)) for value in values)]
        )
    return Table(None, ["Term", title.capitalize(), *interval_titles(result.model.level)][: width + 1], cells)
