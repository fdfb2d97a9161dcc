"""The part of a fit's report that --show-steps adds."""

from collections.abc import Iterator, Sequence

from linfit.inference.working import MOST_TERMS, Matrices, Matrix, ShownStep
from linfit.report.document import Document, Figures, Paragraph, Table
from linfit.results.fit import FitResult

_LEAST_DIGITS = 8  # in matrices, whose rounding errors a calculation by hand would magnify


def working(result: FitResult, figure: Figures) -> Document:
    if result.steps is None:
        return []
    exact = Figures(max(figure.digits, _LEAST_DIGITS))
    document: Document = []
    if result.matrices is None:
        document.append(Paragraph(f"Matrices are shown only for models of up to {MOST_TERMS} terms.", "dim"))
    else:
        document += _matrices(result, result.matrices, exact)
    document.append(_steps(result, result.steps, figure))
    for step in result.steps[1:-1]:
        if step.hessian is not None:
            document.append(_square(f"Hessian at iteration {step.iteration}", list(step.point), step.hessian, exact))
    return [*document, Paragraph(" ".join(_explanation(result)), "dim")]


def _matrices(result: FitResult, found: Matrices, figure: Figures) -> Iterator[Table]:
    weights = "W" if result.model.weights else ""
    if found.xtx is not None and found.xty is not None:
        rows = [
            [name, *map(figure, row), figure(last)]
            for name, row, last in zip(found.terms, found.xtx, found.xty, strict=True)
        ]
        title = f"Normal equations: Xᵀ{weights}X, then Xᵀ{weights}y"
        yield Table(title, ["Term", *found.terms, f"Xᵀ{weights}y"], rows)
    if found.scaling is not None and found.target_scaling is not None:
        target = f"predictor of {result.target}" if result.loss.rowwise else result.target
        pairs = [*found.scaling.items(), (target, found.target_scaling)]
        rows = [[name, figure(each.centre), figure(each.scale)] for name, each in pairs]
        yield Table("The solver sees (value − centre)/scale", ["Column", "Centre", "Scale"], rows)
    if found.hessian is not None:
        where = " at the start" if result.loss.rowwise else ""
        columns = "raw" if result.solver.textbook else "scaled"
        yield _square(f"Hessian{where}, on {columns} columns", found.terms, found.hessian, figure)


def _square(title: str, names: Sequence[str], matrix: Matrix, figure: Figures) -> Table:
    return Table(title, ["Term", *names], [[name, *map(figure, row)] for name, row in zip(names, matrix, strict=True)])


def _steps(result: FitResult, steps: Sequence[ShownStep], figure: Figures) -> Table:
    """On raw columns the point is the coefficients, so it is not shown twice."""
    scaled = not result.solver.textbook
    rated = any(step.learning_rate > 0 for step in steps)
    rows = []
    for step in steps:
        for place, (name, value) in enumerate(step.coefficients.items()):
            row = ["" if place else figure(step.iteration), name, figure(value)]
            if scaled:
                row.append(figure(step.point[name]))
            row.append(figure(step.gradient[name]))
            if rated:
                row.append("" if place else figure(step.learning_rate))
            rows.append(row)
    header = ["Epoch" if _is_stochastic(result) else "Iteration", "Term", "Coefficient"]
    header += ["w (scaled)", "Gradient"] if scaled else ["Gradient"]
    return Table("Steps", [*header, "Learning rate"] if rated else header, rows, labels=2)


def _explanation(result: FitResult) -> Iterator[str]:
    if result.solver.textbook and not result.loss.rowwise:
        products = "(XᵀWXw − XᵀWy)/Σ weights" if result.model.weights else "(XᵀXw − Xᵀy)/n"
        yield f"The gradient of the mean loss at the coefficients w is {products}."
    else:
        yield "The gradient is that of the mean loss, at the point in the same row."
    if result.penalty or result.bayes:
        yield "It and the Hessian include any ridge, but no lasso."
    if any(step.learning_rate > 0 for step in result.steps or ()):
        yield "A learning rate is that of the step which led to its row."
    if _is_stochastic(result):
        yield "An epoch is many updates, each from the gradient of one batch."
    if not (result.solver.textbook or result.loss.rowwise):
        yield "With --textbook the solver works on raw columns, which is easier to follow by hand."


def _is_stochastic(result: FitResult) -> bool:
    iterative = result.solver.run.iterative
    return iterative is not None and iterative.stochastic
