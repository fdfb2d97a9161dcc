"""What the user's options say of single columns."""

from collections.abc import Sequence

from linfit.errors import DataError, quoted, suggestion
from linfit.options.flag import as_list
from linfit.options.reading import Reading
from linfit.reading.column import Column
from linfit.reading.spelling import matches, tidy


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
