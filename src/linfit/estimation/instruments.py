"""Two-stage least squares is least squares on the terms' projection onto the instruments, which the summary gives."""

from dataclasses import dataclass, replace

from linfit.design.blocks import Block, BlockPlan
from linfit.design.design import effect_of
from linfit.errors import DataError, Note, counted, listed, quoted, warning
from linfit.numerics.linalg import Floats, back_substitute, inverse, lengths, triangle
from linfit.summary.dataset import GroupData
from linfit.summary.rank import DEPENDENT, dependences
from linfit.summary.summary import Summary


@dataclass(frozen=True, eq=False)
class Instrumentation:
    """One group's first stage. Its terms are the exogenous ones and then the endogenous ones."""

    structural: Summary  # of the terms as they are, and the target
    endogenous: list[int]  # columns
    exogenous_rank: int
    rank: int  # of the exogenous terms and the instruments together; neither counts an intercept
    rotated: Floats  # R of [a basis of those, terms, target], without the basis's own columns
    notes: list[Note]
    whitened: BlockPlan  # makes the terms and the target, less their means, with the orthonormal basis as `projected`


def instrument(data: GroupData) -> tuple[GroupData, Instrumentation]:
    design = data.design
    summary = data.summary
    effects = [effect_of(term) for term in data.terms]
    instruments = [column for column, effect in enumerate(effects) if effect in design.instruments]
    terms = list(range(len(effects) - len(instruments)))
    endogenous = [column for column in terms if effects[column] in design.endogenous]
    noise = DEPENDENT * lengths(summary.about(0 * summary.mean))[:-1] if data.noise is None else data.noise

    basis = _independent(data, [*(column for column in terms if column not in endogenous), *instruments], noise)
    excluded = [column for column in basis if column in instruments]
    idle = [quoted(data.names[column]) for column in instruments if column not in basis]
    notes = (
        [warning(f"dropped as instruments, being constant or dependent on the others: {listed(idle)}.")] if idle else []
    )
    solvable = _independent(data, terms, noise)
    needed = [column for column in endogenous if column in solvable]
    if len(excluded) < len(needed):
        reason = f" ({listed(idle)} cannot serve, being constant or dependent on the others)" if idle else ""
        raise DataError(
            f"too few instruments: {len(excluded)} for {counted(len(needed), 'endogenous term')}{reason}. "
            "Give at least one for each."
        )

    rows = summary.factor if design.intercept else summary.about(0 * summary.mean)
    upper = triangle(rows[:, [*basis, *terms, -1]])
    rank = len(basis)
    rotated = upper[:, rank:]
    projection = rotated.copy()
    projection[rank:, :-1] = 0
    mean = summary.mean * design.intercept
    projected = replace(summary, mean=mean[[*terms, -1]], factor=triangle(projection))
    first_stage = _Project(basis, mean[basis], mean[terms], back_substitute(upper[:rank, :rank], rotated[:rank, :-1]))
    result = replace(
        data,
        terms=data.terms[: len(terms)],
        summary=projected,
        folds=dict.fromkeys(data.folds, projected),
        blocks=data.blocks.then(first_stage),
        noise=noise[terms],
    )
    if lost := sorted(set(solvable) - set(_independent(result, terms, noise[terms]))):
        raise DataError(
            f"the instruments say nothing of {listed(quoted(data.names[column]) for column in lost)} that the other "
            "terms do not, so the model is not identified. Give other instruments."
        )
    whitened = data.blocks.then(_Whiten(basis, mean, len(terms), inverse(upper[:rank, :rank])))
    return result, Instrumentation(summary.columns(terms), needed, rank - len(excluded), rank, rotated, notes, whitened)


def _independent(data: GroupData, columns: list[int], noise: Floats) -> list[int]:
    """Those of the columns that do not depend on earlier ones."""
    chosen = [*columns, -1]
    part = replace(data.summary, mean=data.summary.mean[chosen], factor=triangle(data.summary.factor[:, chosen]))
    dependent = {each.column for each in dependences(part, data.design.intercept, noise[columns])}
    return [column for place, column in enumerate(columns) if place not in dependent]


@dataclass(frozen=True, eq=False)
class _Project:
    """Leaves a block its terms, and gives it their first-stage fits."""

    basis: list[int]
    basis_mean: Floats
    terms_mean: Floats
    slopes: Floats

    def __call__(self, block: Block) -> Block:
        projected = self.terms_mean + (block.x[:, self.basis] - self.basis_mean) @ self.slopes
        return replace(block, x=block.x[:, : len(self.terms_mean)], projected=projected)


@dataclass(frozen=True, eq=False)
class _Whiten:
    basis: list[int]
    mean: Floats
    terms: int
    whitening: Floats

    def __call__(self, block: Block) -> Block:
        x = block.x - self.mean[:-1]
        return replace(
            block, x=x[:, : self.terms], y=block.y - self.mean[-1], projected=x[:, self.basis] @ self.whitening
        )
