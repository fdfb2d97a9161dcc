"""The `solvers` workflow: describe every solver that is installed."""

from dataclasses import fields

from linfit.errors import LinfitError
from linfit.results.record import Record
from linfit.solvers import _registry as registry

_ORDER = ("squared", "ridge", "lasso", "bounds", "constraints", "absolute", "quantile", "huber")


def catalogue() -> list[Record]:
    found: list[Record] = []
    for name in registry.names():
        try:
            kind = registry.find(name)[1]
        except LinfitError as error:
            found.append({"name": name, "aliases": [], "rule": "", "options": [], "accepts": [], "error": str(error)})
            continue
        options, accepts = (
            [each.name for each in fields(kind)],
            [each for each in _ORDER if each in kind.accepts],
        )
        found.append(
            {
                "name": name,
                "aliases": list(kind.aliases),
                "rule": kind.rule,
                "options": options,
                "accepts": accepts,
            }
        )
    return found
