"""The `solvers` workflow: describe every solver that is installed."""

from dataclasses import dataclass, fields

from linfit.errors import LinfitError
from linfit.solvers import _registry as registry

_ORDER = ("squared", "ridge", "lasso", "bounds", "constraints", "absolute", "quantile", "huber")


@dataclass(frozen=True)
class SolverDescription:
    name: str
    aliases: list[str]
    rule: str
    options: list[str]
    accepts: list[str]
    error: str | None = None  # of a plug-in that cannot be loaded


@dataclass(frozen=True)
class Catalogue:
    solvers: list[SolverDescription]


def catalogue() -> Catalogue:
    return Catalogue([_described(name) for name in registry.names()])


def _described(name: str) -> SolverDescription:
    try:
        kind = registry.find(name)[1]
    except LinfitError as error:
        return SolverDescription(name, [], "", [], [], str(error))
    accepts = [each for each in _ORDER if each in kind.accepts] + sorted(kind.accepts - set(_ORDER))
    return SolverDescription(name, list(kind.aliases), kind.rule, [each.name for each in fields(kind)], accepts)
