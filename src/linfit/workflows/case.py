"""One group's problem: its terms, the ones that must be dropped, and its penalty and constraints."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from linfit import limits
from linfit.design.design import INTERCEPT, Term
from linfit.design.lists import split_names
from linfit.errors import Caution, DataError, counted, listed, quoted, suggestion
from linfit.estimation import equations
from linfit.estimation.basis import Basis, Polynomial
from linfit.numerics.linalg import Mask
from linfit.objectives.build import problem_for
from linfit.objectives.constraints import Constraint
from linfit.objectives.losses import loss_named
from linfit.objectives.penalty import Penalty
from linfit.objectives.problem import Problem
from linfit.objectives.quadratic import QuadraticProblem
from linfit.reading.spelling import matches
from linfit.results.model import Record, Relation
from linfit.summary.rank import DEPENDENT, Dependence, dependences
from linfit.summary.summary import Summary
from linfit.workflows.study import Study

_MOST_RELATIONS = 50
_MOST_NOTES = 10


class Case:
    def __init__(self, study: Study, label: str) -> None:
        self.study, self.label, self.notes = study, label, list[str]()
        self.tally, self.sections = study.census.tallies[label], Record()
        design, settings = study.design, study.settings
        levels: dict[int, list[str]] = {place: [] for place in design.factors}
        for place, level in self.tally.levels:
            levels[place].append(level)
        self.all_terms = design.terms(levels)
        self.all_names = design.names(self.all_terms)
        self.shrunk = settings.shrunk
        needed = len(self.all_terms) + design.intercept
        if not self.tally.used or (design.by and not self.shrunk and self.tally.used < needed):
            raise DataError(f"too few rows to fit: {self.tally.used} for {counted(needed, 'coefficient')}.")
        folds = study.summaries(label, self.all_terms)
        self.full, exempt = Summary.merged(folds), self._exempt()
        self._check_magnitudes()
        self.dependences = dependences(self.full, design.intercept)
        self.removed = (
            removable(self.full, design.intercept, exempt, self.dependences) if self.shrunk else self.dependences
        )
        gone = {each.column for each in self.removed}
        self.kept = [column for column in range(len(self.all_terms)) if column not in gone]
        if not self.kept and not design.intercept:
            raise DataError("every feature is zero in the used rows, so there is nothing to fit.")
        self.terms, self.names = (
            [self.all_terms[j] for j in self.kept],
            [self.all_names[j] for j in self.kept],
        )
        self.summary = self.full.columns(self.kept)
        self.folds = [fold.columns(self.kept) for fold in folds] if len(folds) > 1 else [self.summary]
        self.dropped = [self.all_names[each.column] for each in self.removed]
        self._remark(levels)
        self.constraints = self._constraints()
        ridge, lasso = (0.0 if (value := settings.strength(name)) == "cv" else value for name in ("ridge", "lasso"))
        self.penalty = Penalty(ridge, lasso, not settings.no_standardize, None if exempt is None else exempt[self.kept])
        self.basis = self._basis(self.terms, self.summary)

    @property
    def labels(self) -> list[str]:
        """The names of the coefficients."""
        return [INTERCEPT] * self.study.design.intercept + self.names

    @property
    def unshiftable(self) -> bool:
        """Whether an absent term makes shifted powers differ from the plain ones."""
        polynomials = self.basis.polynomials
        compared = self.removed and getattr(self.study.settings, "anova", False)
        shifted = any(variable.shift for variable in self.study.design.variables)
        whole = (
            all(each.whole for each in (*polynomials, *self._basis(self.all_terms, self.full).polynomials))
            if shifted
            else True
        )
        return not whole or bool(polynomials and compared)

    @property
    def raw(self) -> Summary:
        """The summary of all terms, as they are written."""
        return self._basis(self.all_terms, self.full).unshifted(self.full)

    @property
    def rows(self) -> dict[str, int]:
        return row_counts(self.study, self.label)

    def problem(self, textbook: bool = False) -> Problem:
        settings, intercept = self.study.settings, self.study.design.intercept
        if settings.loss != "squared":
            return problem_for(loss_named(settings.loss, settings.quantile), self.summary, intercept)
        singular = len(self.removed) < len(self.dependences)
        problem = QuadraticProblem(self.summary, intercept, self.penalty, self.constraints, textbook, singular)
        if self.constraints and not textbook:
            problem.region.check_feasible()
        return problem

    def relations(self) -> list[Relation]:
        """What the dropped terms equalled, so that `predict` can tell when new rows differ."""
        found = []
        for each in self.removed[:_MOST_RELATIONS]:
            columns, weights = [*each.others, each.column], np.array([*each.weights, -1.0])
            mean, deviation = self.full.mean[columns], self.full.deviation[columns]
            tolerance = float(np.abs(weights) @ (1e-5 * deviation + 1e3 * DEPENDENT * np.abs(mean)))
            terms = [self.all_terms[column] for column in columns]
            found.append(
                Relation(self.all_names[each.column], terms, weights, mean * self.study.design.intercept, tolerance)
            )
        return found

    def _basis(self, terms: Sequence[Term], summary: Summary) -> Basis:
        design = self.study.design
        places = {term: place for place, term in enumerate(terms, 1)}
        families: dict[tuple[object, Term], Polynomial] = {}
        for term, place in places.items():
            for owner, power in term:
                if (variable := design.variables[owner]).shift:
                    rest = tuple(part for part in term if part[0] != owner)
                    base = [places[rest]] if rest in places else [] if rest else self._constant(places)
                    family = families.setdefault((variable.expression, rest), Polynomial(variable.shift, base, {}))
                    family.places[int(power)] = place
        return Basis(summary.mean[:-1] * design.intercept, list(families.values()))

    def _constant(self, places: dict[Term, int]) -> list[int]:
        """The places that sum to 1 on every row: the intercept's, or those of all levels of a factor."""
        design = self.study.design
        factors = (
            [places.get((level,), 0) for level in self.tally.levels if level[0] == each] for each in design.factors
        )
        return [0] if design.intercept else next((found for found in factors if all(found)), [])

    def _check_magnitudes(self) -> None:
        sizes = np.abs(self.full.factor).max(axis=0, initial=0) + np.abs(self.full.mean)
        if (tiny := (sizes > 0) & (sizes < 1 / limits.MAGNITUDE)).any():
            name = [*self.all_names, self.study.design.response.name][int(tiny.argmax())]
            raise DataError(
                f"all values of {quoted(name)} are below the limit of {1 / limits.MAGNITUDE:g}. Rescale it."
            )

    def _exempt(self) -> Mask | None:
        """--unpenalized takes terms, or columns, which stand for all terms made of them alone."""
        design, given = self.study.design, self.study.settings.unpenalized
        if not given:
            return None
        owners = [{design.variables[place].column for place, _ in term} for term in self.all_terms]
        columns = list(dict.fromkeys(design.numeric_features + design.text_features))
        exempt = np.zeros(len(owners), bool)
        for name in split_names(given, columns + self.all_names):
            found = matches(name, columns) or matches(name, self.all_names)
            if not found:
                raise DataError(f"--unpenalized: no feature is called {quoted(name)}. {suggestion(name, columns)}")
            exempt |= np.array(
                [owner == {found[0]} or term == found[0] for owner, term in zip(owners, self.all_names, strict=True)],
                bool,
            )
        return exempt

    def _constraints(self) -> list[Constraint]:
        settings, width = self.study.settings, len(self.all_names) + 1
        if not (settings.constraint or settings.nonnegative):
            return []
        names = [INTERCEPT if self.study.design.intercept else "", *self.all_names]
        texts = [settings.constraint] if isinstance(settings.constraint, str) else settings.constraint or []
        found = [equations.constraint(text, names) for text in texts]
        if settings.nonnegative:
            varying = self.kept + [each.column for each in self.removed if each.others]
            found += [Constraint(f"{names[j + 1]} >= 0", np.eye(1, width, j + 1)[0], ">=", 0.0) for j in varying]
        for each in self.removed:
            touched = [constraint for constraint in found if constraint.weights[1:][[each.column, *each.others]].any()]
            if touched:
                raise DataError(
                    f"{quoted(touched[0].text)} has no single meaning, because {self._why(each)}. "
                    "Leave that term out, or add a small --ridge."
                )
        return [replace(each, weights=each.weights[[0, *(j + 1 for j in self.kept)]]) for each in found]

    def _why(self, dependence: Dependence) -> str:
        name = quoted(self.all_names[dependence.column])
        if not dependence.others:
            return f"{name} is constant"
        return (
            f"{name} depends exactly on {listed(quoted(self.all_names[other]) for other in dependence.others)}, "
            "to 12 digits"
        )

    def _remark(self, levels: dict[int, list[str]]) -> None:
        design, used = self.study.design, self.tally.used
        needed = len(self.all_terms) + design.intercept
        if needed > used and not self.shrunk:
            self.notes.append(
                Caution(
                    f"there are more terms ({needed}) than rows ({used}), so the fit is not unique, and "
                    f"{listed(map(quoted, self.dropped))} had to be dropped. --ridge or --lasso can keep them all."
                )
            )
        else:
            self.notes += [Caution(f"dropped a term: {self._why(each)}.") for each in self.removed[:_MOST_NOTES]]
            if more := self.dropped[_MOST_NOTES:]:
                self.notes.append(Caution(f"also dropped, as dependent: {listed(map(quoted, more))}."))
        for place, found in levels.items():
            variable = design.variables[place]
            if len(found) == 1 and not any(place == part[0] for term in self.all_terms for part in term):
                self.dropped.append(variable.name)
                self.notes.append(f"dropped a term: {quoted(variable.name)} is constant ({quoted(found[0])}).")
            elif (usual := self.study.baselines[place]) not in found:
                self.notes.append(
                    Caution(f"{variable.label(usual)} is absent, so the reference level here is {quoted(min(found))}.")
                )


def row_counts(study: Study, label: str) -> dict[str, int]:
    tally = study.census.tallies[label]
    counts = {"read": tally.read, "used": tally.used, "missing": tally.missing}
    return counts | {"zero_weight": tally.read - tally.used - tally.missing}


def removable(summary: Summary, intercept: bool, exempt: Mask | None, found: list[Dependence]) -> list[Dependence]:
    """Under a penalty, only constant columns and dependences among unpenalised ones leave the fit open."""
    sizes = np.abs(summary.mean[:-1])
    constant = (summary.deviation[:-1] <= DEPENDENT * sizes) & (intercept | (sizes == 0))
    removed = {each.column: each for each in found if constant[each.column]}
    if found and exempt is not None:
        free = np.flatnonzero(exempt).tolist()
        for each in dependences(summary.columns(free), intercept):
            removed[free[each.column]] = Dependence(free[each.column], [free[j] for j in each.others], each.weights)
    return [removed[column] for column in sorted(removed)]


def cases(study: Study) -> dict[str, Case | DataError]:
    """Every group in order. One that cannot be fitted stands as its error."""
    found: dict[str, Case | DataError] = {}
    for label in study.labels:
        try:
            found[label] = Case(study, label)
        except DataError as error:
            if study.design.by is None:
                raise
            found[label] = error
    if any(isinstance(case, Case) and case.unshiftable for case in found.values()):
        study.survey(shifted=False)
        return cases(study)
    return found
