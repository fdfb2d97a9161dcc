"""One group's objective: its terms, loss, penalty and constraints."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from linfit.design.design import INTERCEPT
from linfit.design.syntax import Phrase
from linfit.errors import DataError, UsageError, quoted
from linfit.estimation.terms import KeptTerms
from linfit.objectives.build import loss_named, problem_for
from linfit.objectives.constraints import Constraint, renumbered
from linfit.objectives.losses import Loss
from linfit.objectives.penalty import Penalty
from linfit.objectives.problem import Problem
from linfit.options.flag import as_list
from linfit.options.objective import ObjectiveOptions

_SENSES: dict[str, Literal["<=", ">=", "="]] = {"<=": "<=", ">=": ">=", "==": "="}


@dataclass(frozen=True, eq=False)
class GroupProblem:
    """What is to be minimised for one group, in the columns' own units."""

    terms: KeptTerms
    loss: Loss
    penalty: Penalty
    constraints: list[Constraint]

    @classmethod
    def of(cls, terms: KeptTerms, options: ObjectiveOptions) -> "GroupProblem":
        """A penalty that is yet to be chosen is 0."""
        ridge, lasso = (
            0.0 if isinstance(value := options.strength(name), str) else value for name in ("ridge", "lasso")
        )
        exempt = None if terms.exempt is None else terms.exempt[terms.kept]
        penalty = Penalty(ridge, lasso, not options.no_standardize, exempt)
        constraints = _constraints(terms, options)
        if any(each.bounded_slope is None for each in constraints):
            if options.strength("lasso"):
                raise UsageError("no solver takes a lasso with constraints on several terms. Use --ridge, or bounds.")
            if options.tuned or (options.likelihood and options.validated):
                raise UsageError("this cross-validation takes only constraints on single slopes. Drop one of the two.")
        return cls(terms, loss_named(options.loss, options.quantile), penalty, constraints)

    def for_solver(self, textbook: bool = False) -> Problem:
        """The same in a solver's coordinates: on scaled columns, or with `textbook` on raw ones."""
        terms = self.terms
        problem = problem_for(
            self.loss, terms.summary, terms.intercept, self.penalty, self.constraints, textbook, terms.singular
        )
        if self.constraints and not textbook:
            problem.check_feasible()
        return problem


def _constraints(terms: KeptTerms, options: ObjectiveOptions) -> list[Constraint]:
    names = [INTERCEPT if terms.intercept else "", *terms.data.names]
    found = [_read(text, names) for text in as_list(options.constraint)]
    if options.nonnegative:
        varying = terms.kept + [each.column for each in terms.removed if each.others]
        found += [Constraint(f"{names[j + 1]} >= 0", np.ones(1), ">=", 0.0, first=j + 1) for j in varying]
    involved = {column + 1: each for each in terms.removed[::-1] for column in (each.column, *each.others)}
    for constraint in found:
        for place in involved.keys() & constraint.places.tolist():
            raise DataError(
                f"{quoted(constraint.text)} has no single meaning, because {terms.why_dropped(involved[place])}. "
                "Leave that term out, or add a small --ridge."
            )
    return renumbered(found, terms.kept, len(terms.data.names)) if found else []


def _read(text: str, names: list[str]) -> Constraint:
    phrase = Phrase(text, "the constraint")
    from linfit.design.statements import statements

    match statements(phrase, names):
        case [statement] if not statement.is_linear:
            raise phrase.fault("each side must be a sum of terms times numbers, as in a + 2*b")
        case [statement] if statement.relation in ("<=", ">=", "=="):
            constant, weights = statement.at(np.zeros(len(names)))
            return Constraint(text, weights, _SENSES[statement.relation], 0.0 - constant)
        case [statement] if statement.relation in ("<", ">"):
            raise phrase.fault("write <= or >=, since a strict inequality has no least SSE")
    raise phrase.fault("it needs exactly one of <=, >= and =; give each its own --constraint")
