"""SAGA (Defazio, Bach and Lacoste-Julien), which remembers one number for each row."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from linfit.objectives.problem import Problem
from linfit.solvers._solver import Step
from linfit.solvers._variance_reduced import CorrectedSteps, VarianceReduced


@dataclass(frozen=True)
class Saga(VarianceReduced):
    rule = "for each row i: w ← w − η(gᵢ − mᵢ + mean m); mᵢ ← gᵢ"
    rank = 170

    def epochs(self, problem: Problem, point: CorrectedSteps, random: np.random.Generator) -> Iterator[Step]:
        memory = np.zeros(problem.summary.count)
        mean = np.zeros(problem.size)
        while True:
            loss = problem.loss_at(point.w)
            for rows, index in problem.epoch(random):
                remembered = memory[index]
                point.visit(loss, rows, index, remembered, mean, renewal=1 / len(memory))
                memory[index] = remembered
            yield point.step()
