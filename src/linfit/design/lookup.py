"""Find the columns that options name. A name may itself hold a comma or an equals sign."""

from linfit.design.syntax import Name, Phrase
from linfit.errors import DataError, UsageError, quoted
from linfit.options.flag import as_list
from linfit.reading.column import matches
from linfit.reading.source import Source


def split_names(values: object, known: list[str]) -> list[str]:
    """The names in a list option. Commas separate them, except inside a known name."""
    found = []
    for value in as_list(values):
        pieces = str(value).split(",")
        while pieces:
            whole = (n for n in range(min(len(pieces), 20), 1, -1) if matches(",".join(pieces[:n]), known))
            count = next(whole, 1)
            found.append(",".join(pieces[:count]))
            del pieces[:count]
    return [name for name in found if name.strip()]


def split_pairs(flag: str, values: object, known: list[str]) -> list[tuple[str, str]]:
    """COL=VALUE options. A comma starts a new pair only before a known name."""
    found: list[tuple[str, str]] = []
    for value in as_list(values):
        whole = matches(value.rpartition("=")[0], known)
        for number, piece in enumerate([value] if whole else value.split(",")):
            cuts = [place for place, mark in enumerate(piece) if mark == "=" and matches(piece[:place], known)]
            if number and not cuts:
                found[-1] = (found[-1][0], f"{found[-1][1]},{piece}")
            elif "=" in piece:
                cut = cuts[-1] if cuts else piece.index("=")
                found.append((piece[:cut], piece[cut + 1 :]))
            else:
                raise UsageError(f"{flag} takes a column, = and a value, not {quoted(value)}.")
    return found


def find_column(source: Source, phrase: Phrase, name: Name) -> str:
    """The column that a name in a condition or an expression means. A fault points at the name."""
    try:
        return source.find(name.name)
    except DataError as error:
        hint = " Text goes in quotes." if name.span.start else ""
        raise DataError(f"{phrase.place(name.span)}: {error}{hint}") from None
