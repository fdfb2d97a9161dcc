"""The report of one fit."""

import math
from collections.abc import Callable

from linfit.design.design import INTERCEPT
from linfit.errors import counted, listed, quoted
from linfit.report import sections
from linfit.report.document import ABSENT, Document, Facts, Figures, Paragraph, Table
from linfit.results.model import Record

_SHORT_EQUATION = 78
_FEW_ZEROS = 20
_ERRORS = {"nid": "sandwich (nid)", "huber": "Huber's", "cluster": "clustered"}


def report(record: Record, figure: Figures) -> Document:
    solver = record["solver"]
    document: Document = [Paragraph(f"{headline(record)}, {counted(record['rows']['used'], 'row')}", "bold cyan")]
    if solver["status"] != "converged":
        text = f"NOT CONVERGED ({solver['status']}): these figures are the last iterate's, not the solution."
        document.append(Paragraph(text, "bold red"))
    if len(equation := _equation(record, figure)) <= _SHORT_EQUATION:
        document.append(Paragraph(equation, "bold"))
    zeros = [name for name, row in record["coefficients"].items() if row["estimate"] == 0 and "penalty" in record]
    zeros = zeros if len(zeros) > _FEW_ZEROS else []
    document.append(_coefficients(record, figure, set(zeros)))
    if zeros:
        document.append(Paragraph(f"The other {len(zeros):,} slopes are exactly 0. --format csv lists them."))
    if record["dropped"]:
        document.append(Paragraph(f"Dropped as dependent or constant: {listed(map(quoted, record['dropped']))}."))
    document += [
        _statistics(record, figure),
        *sections.objective(record, figure),
        *sections.checks(record, figure),
    ]
    warm = "path" in record.get("cross_validation", {}) and solver["iterations"] == 1  # the path had done the work
    iterated = "convergence" in solver and not warm
    document += sections.curvature(record["curvature"], figure, iterated)
    return document + (_convergence(solver, figure) if iterated else [])


def headline(record: Record) -> str:
    model, penalty = record["model"], record.get("penalty", {})
    names = {
        "absolute": "Least absolute deviations",
        "huber": "Huber",
        "quantile": f"Quantile {model['quantile']}",
    }
    kinds = [name for name in ("ridge", "lasso") if penalty.get(name)]
    kind = (
        "Elastic net" if len(kinds) == 2 else "".join(kinds).capitalize() or ("Bayesian" if "bayes" in record else "")
    )
    kind = names.get(model["loss"]) or kind or "Least squares"
    weights = f", weighted by {model['weights']}" if model["weights"] else ""
    return f"{kind} fit of {record['target']} by {record['solver']['name']}{weights}"


def r_squared_label(record: Record) -> str:
    return "R²" if record["model"]["intercept"] else "R² (uncentred)"


def _equation(record: Record, figure: Figures) -> str:
    text = ""
    for place, (name, row) in enumerate(record["coefficients"].items()):
        value, constant = row["estimate"], name == INTERCEPT and not place and record["model"]["intercept"]
        if value or constant:
            sign = (" - " if text else "-") if value < 0 else " + " * bool(text)
            text += sign + figure(abs(value)) + ("" if constant else f" {name}")
    return f"{record['target']} = {text or 0}"


def _coefficients(record: Record, figure: Figures, hidden: set[str]) -> Table:
    tail, bayes = 50 * (1 - record["model"]["level"]), "bayes" in record
    columns: dict[str, tuple[str, Callable[[float], str]]] = {
        "estimate": ("Mean" if bayes else "Estimate", figure),
        "std_error": ("Sd" if bayes else "Std. error", figure),
        "t": ("t", figure.rough),
        "p_value": ("p", figure.p),
        "lower": (f"{tail:.6g}%", figure),
        "upper": (f"{100 - tail:.6g}%", figure),
    }
    table = {name: row for name, row in record["coefficients"].items() if name not in hidden}
    shown = {
        key: each
        for key, each in columns.items()
        if key == "estimate" or any(not math.isnan(row[key]) for row in table.values())
    }
    rows = [[name, *(form(row[key]) for key, (_, form) in shown.items())] for name, row in table.items()]
    return Table(None, ["Term", *(title for title, _ in shown.values())], rows)


def _statistics(record: Record, figure: Figures) -> Facts:
    stats, model = record["statistics"], record["model"]
    errors = _ERRORS.get(model["std_errors"], model["std_errors"])
    clusters = f", {record['clusters']:,}" if "clusters" in record else ""
    plain = model["std_errors"] in ("classical", "posterior", None)
    test = figure(stats["f_statistic"])
    laplace = {"absolute": " (Laplace)", "quantile": " (asym. Laplace)"}.get(model["loss"], "")
    return figure.facts(
        None,
        ("Summed loss", None if model["loss"] == "squared" else stats["loss"]),
        ("Scale (MAD)", stats.get("scale")),
        ("SSE", stats["sse"]),
        (f"Log-likelihood{laplace}", stats["log_likelihood"]),
        ("Sigma (at weight 1)" if model["weights"] else "Sigma", stats["sigma"]),
        ("Sigma (MLE)", stats["sigma_mle"]),
        ("Residual df", stats["df_residual"]),
        ("Std. errors", None if plain else errors + clusters),
        (r_squared_label(record), stats["r_squared"]),
        ("Adjusted R²", stats["adj_r_squared"]),
        ("AIC", stats["aic"]),
        ("BIC", stats["bic"]),
        (
            "F" if plain else "F (Wald)",
            test if test == ABSENT else f"{test} (p {figure.p(stats['f_p_value'])})",
        ),
    )


def _convergence(solver: Record, figure: Figures) -> Document:
    rows = [
        [figure(point["iteration"]), figure(point["sse"]), figure(point["log_likelihood"])]
        + [figure.rough(point[key]) for key in ("gap", "gradient_norm", "step_norm", "learning_rate")]
        for point in solver["convergence"]
    ]
    unit = "Epoch" if solver["stochastic"] else "Iteration"
    header = [unit, "SSE", "Log-likelihood", "Gap", "Gradient", "Step", "Rate"]
    summary = (
        f"{solver['name']}: {solver['status']} after {counted(solver['iterations'], unit.lower())} "
        f"in {figure.rough(solver['seconds'])} s."
    )
    if solver["observed_rate"] is not None and solver["iterations"] > 2:
        theory = (
            "" if solver["predicted_rate"] is None else f"; theory predicts {sections.rate(solver['predicted_rate'])}"
        )
        summary += f" Each multiplied the gap by {sections.rate(solver['observed_rate'])}{theory}."
    return [Table("Convergence", header, rows, labels=0), Paragraph(summary)]
