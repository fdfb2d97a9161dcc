"""The names that --label gives in a table, in place of the data's own."""

from dataclasses import dataclass, field, replace
from typing import Any

from linfit.design.design import Design, Term
from linfit.errors import DataError, UsageError, quoted, suggestion
from linfit.fitting.result import FitResult
from linfit.options.flag import as_list
from linfit.reading.column import folded


@dataclass
class Labels:
    """It remembers the names that it is asked about, so that it can tell of a label that matches none."""

    texts: list[str]  # OLD=NEW, of which either side may hold an equals sign
    _asked: dict[str, None] = field(default_factory=dict)
    _used: set[str] = field(default_factory=set)

    @classmethod
    def read(cls, given: object) -> "Labels":
        texts = list(map(str, as_list(given)))
        if bad := [text for text in texts if not all(side.strip() for side in text.rpartition("="))]:
            raise UsageError(f"--label takes a name, = and its label, not {quoted(bad[0])}.")
        return cls(texts)

    def __call__(self, name: str, otherwise: str | None = None) -> str:
        self._asked[name] = None
        for text in reversed(self.texts):
            for cut in (place for place, mark in enumerate(text) if mark == "="):
                if folded(text[:cut]) == folded(name):
                    self._used.add(text)
                    return text[cut + 1 :].strip()
        return name if otherwise is None else otherwise

    def term(self, name: str, term: Term, design: Design) -> str:
        """A label for a column, or for one of its levels, holds in every product too."""
        parts = [(design.variables[place], part) for place, part in term]
        labelled = [self(each.label(part), each.encoding.label(self(each.name), part)) for each, part in parts]
        changed = labelled != [each.label(part) for each, part in parts]
        return self(name, " × ".join(labelled) if changed else name)

    def result(self, result: FitResult) -> FitResult:
        """With the names that stand under its coefficients."""
        renamed: dict[str, Any] = {
            key: {self(name): value for name, value in getattr(result, key).items()}
            for key in ("absorbed", "cluster_columns", "first_stage")
            if getattr(result, key)
        }
        return replace(result, target=self(result.target), dropped=list(map(self, result.dropped)), **renamed)

    def check_all_used(self) -> None:
        if idle := [text.rpartition("=")[0] for text in self.texts if text not in self._used]:
            raise DataError(f"--label: the table has no {quoted(idle[0])}. {suggestion(idle[0], self._asked)}")
