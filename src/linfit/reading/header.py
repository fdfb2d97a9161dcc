"""Name the columns of a table, and match to them those of its other parts and of the user's options."""

from collections import Counter
from collections.abc import Sequence

from linfit import limits
from linfit.errors import DataError, listed, quoted, suggestion
from linfit.options.flag import as_list
from linfit.options.reading import Reading
from linfit.reading.column import UNNAMED, Column, folded, matches, tidy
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
            f"{' (a column with no name)' if unnamed else ''}. Make them agree, or take each alone, as fit --each does."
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


class ColumnOptions:
    """Columns are known here by their places, since their spelling may still change."""

    def __init__(self, reading: Reading, names: Sequence[str], file: str) -> None:
        self._reading = reading
        self._names = list(names)
        self._file = file
        self.loose = self._places("--loose-numbers", reading.loose_numbers)
        self._as_is = self._places("--as-is", reading.as_is)
        self._ignore_case = self._places("--ignore-case", reading.ignore_case)
        self._na = self._markers(reading.na)
        self._not_na = self._markers(reading.not_na)

    @property
    def na(self) -> list[str]:
        """The markers that hold in every column."""
        return [text for place, text in self._na if place is None]

    def column(self, place: int, name: str) -> Column:
        """As a column of numbers."""
        kept = [text for own, text in self._not_na if own in (place, None)]
        return Column(
            name,
            "number",
            group_mark=self._reading.thousands,
            decimal_mark=self._reading.decimal_mark,
            loose=place in self.loose,
            na=tuple(text for own, text in self._na if own in (place, None)),
            not_na=tuple(kept),
            ignore_case=place in self._ignore_case,
            as_is=place in self._as_is,
        )

    def _places(self, flag: str, given: object) -> set[int]:
        lists = ([text] if matches(text, self._names) else text.split(",") for text in map(str, as_list(given)))
        places = set[int]()
        for name in (name for names in lists for name in names if name.strip()):
            if not (found := matches(name, self._names)):
                raise DataError(f"{flag}: {self._file} has no column {quoted(name)}. {suggestion(name, self._names)}")
            places.update(map(self._names.index, found))
        return places

    def _markers(self, given: object) -> list[tuple[int | None, str]]:
        """Each text, with the place of its column if it is given as COL=TEXT."""
        found: list[tuple[int | None, str]] = []
        for text in map(str, as_list(given)):
            cuts = (cut for cut in reversed(range(len(text))) if text[cut] == "=")
            named = [
                (self._names.index(name), text[cut + 1 :]) for cut in cuts for name in matches(text[:cut], self._names)
            ]
            place, marker = named[0] if named else (None, text)
            found.append((place, tidy(marker)))
        return found
