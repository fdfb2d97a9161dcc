"""The list of solvers."""

from collections.abc import Iterator, Sequence

from linfit.report.document import Document, Figures, Paragraph
from linfit.workflows.catalogue import Catalogue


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
