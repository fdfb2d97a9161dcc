"""The `solvers` command: describe every solver that is installed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields

from linfit.errors import LinfitError
from linfit.report.document import Document, Figures, Paragraph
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


def report(found: Catalogue, figure: Figures) -> Document:
    document: Document = [
        figure.facts(
            each.name + "".join(f" (also {alias})" for alias in each.aliases),
            ("rule", each.rule or None),
            ("options", ", ".join(each.options) or None),
            ("accepts", ", ".join(each.accepts) or None),
            ("broken", each.error),
        )
        for each in found.solvers
    ]
    return [*document, Paragraph("Set options as in --solver sgd:learning_rate=0.1,schedule=decay. g is the gradient.")]


def rows(found: Catalogue) -> Iterator[Sequence[str]]:
    yield ["name", "rule", "aliases", "options", "accepts"]
    for each in found.solvers:
        yield [each.name, each.rule, *map(" ".join, (each.aliases, each.options, each.accepts))]
