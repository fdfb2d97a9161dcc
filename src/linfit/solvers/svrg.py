"""Stochastic variance-reduced gradient (Johnson and Zhang), which takes the whole gradient before each epoch."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from linfit.objectives.problem import Problem
from linfit.solvers._solver import Step
from linfit.solvers._variance_reduced import CorrectedSteps, VarianceReduced


@dataclass(frozen=True)
class Svrg(VarianceReduced):
    rule = "z ← w; for each row i: w ← w − η(gᵢ(w) − gᵢ(z) + g(z))"
    rank = 180

    def epochs(self, problem: Problem, point: CorrectedSteps, random: np.random.Generator) -> Iterator[Step]:
        while True:
            snapshot = point.w.copy()
            loss = problem.loss_at(snapshot)
            mean = problem.gradient_on_rows(snapshot)
            for rows, index in problem.epoch(random):
                remembered = rows.weights * loss.derivative(rows.predictor(snapshot), rows.y)
                point.visit(loss, rows, index, remembered, mean, renewal=0.0)
            yield point.step()
