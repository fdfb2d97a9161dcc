"""Name the columns of a table, and match those of its other parts to them."""

from collections import Counter
from collections.abc import Sequence

from linfit import limits
from linfit.errors import DataError, listed, quoted
from linfit.reading.spelling import UNNAMED, folded, tidy
from linfit.reading.table import Part


class Header:
    """The distinct names of a part's columns. The second column titled `note` is `note (2)`."""

    def __init__(self, part: Part) -> None:
        if not 0 < len(part.titles) <= limits.COLUMNS:
            raise DataError(f"{part.name} has {len(part.titles):,} columns; the limit is 1 to {limits.COLUMNS:,}.")
        self._part = part.name
        self._titles = [tidy(title) or f"Unnamed: {place}" for place, title in enumerate(part.titles)]
        self._counts = Counter(self._titles)
        self.names = self._titles if len(self._counts) == len(self._titles) else self._numbered()

    @property
    def repeated(self) -> list[int]:
        """The places of the columns that share their title with another."""
        return [place for place, title in enumerate(self._titles) if self._counts[title] > 1]

    def is_copy(self, place: int) -> bool:
        """Whether an earlier column has the same title."""
        return self.names[place] != self._titles[place]

    def ambiguity(self, place: int) -> DataError:
        """The error for a use of a column whose title is repeated."""
        title = self._titles[place]
        places = [str(number) for number, each in enumerate(self._titles, 1) if each == title]
        return DataError(
            f"{self._part}: columns {listed(places, most=5)} of the header share the name {quoted(title)}. "
            "Rename them, leave them out of the model, or pass --no-header --skip-rows 1 and use their numbers."
        )

    def places_of(self, other: "Header") -> Sequence[int]:
        """The place in this header of each column of another."""
        if other.names == self.names:
            return range(len(self.names))
        exact = {name: place for place, name in enumerate(self.names)}
        similar = {folded(name): place for place, name in enumerate(self.names)}
        places = [exact.get(name, similar.get(folded(name), -1)) for name in other.names]
        if sorted(places) == list(range(len(self.names))):
            return places
        matched = set(places)
        differences = {
            "lacks": [name for name, place in exact.items() if place not in matched],
            "adds": [name for name, place in zip(other.names, places, strict=True) if place < 0],
        }
        words = [f"it {verb} {listed(map(quoted, names))}" for verb, names in differences.items() if names]
        unnamed = any(UNNAMED.fullmatch(name) for names in differences.values() for name in names)
        raise DataError(
            f"{other._part} has other columns than {self._part}: {', and '.join(words) or 'names repeat'}"
            f"{' (a column with no name)' if unnamed else ''}. Make them agree, or pass --each."
        )

    def _numbered(self) -> list[str]:
        names: list[str] = []
        times = Counter[str]()
        for title in self._titles:
            times[title] += 1
            while times[title] > 1 and f"{title} ({times[title]})" in self._counts:
                times[title] += 1
            names.append(title if times[title] == 1 else f"{title} ({times[title]})")
        return names
