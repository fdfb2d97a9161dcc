"""A factor: one column of 0 and 1 for each level."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from linfit.design.encodings.base import Encoding, Settings


@dataclass(frozen=True)
class Categorical(Encoding):
    """Its levels are learned by the first pass, for each group, and are saved with that group's fit."""

    kind = "categorical"
    functions = ("C", "factor")

    @classmethod
    def written(cls, settings: Settings) -> Self:
        if settings:
            raise ValueError("C() takes the name of one column")
        return cls()

    @classmethod
    def restore(cls, saved: Mapping[str, Any]) -> Self:
        return cls()

    def saved(self) -> dict[str, Any]:
        return {}

    def has(self, part: object) -> bool:
        return isinstance(part, str)
