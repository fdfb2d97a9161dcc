import pytest

from linfit.options.reading import Reading
from linfit.reading.sample import sample_columns
from linfit.reading.source import Source
from linfit.reading.streams import Origin, expand
from linfit.reading.table import Request
from linfit.reading.values import levels_of, numbers_of


@pytest.fixture
def read(tmp_path, monkeypatch):
    """Reads one column as a fit would, from text, names or a DataFrame. Gives its values and the source's notes."""
    monkeypatch.chdir(tmp_path)

    def column(data, name="x", size=1 << 21, label=False, **options):
        inputs = [Origin("f.csv", data.encode())] if isinstance(data, str) else data
        inputs = expand(inputs) if isinstance(data, list) and isinstance(data[0], str) else inputs
        with Source(inputs if isinstance(inputs, list) else [inputs], Reading(**options), [name]) as source:
            found = sample_columns(source, [source.find(name)], [name])[0][name].column(source, label)
            kind = "number" if found.kind == "number" and not found.formatted else "text"
            request = Request({name: kind}, size, {name: found.na})

            def decode(table):
                if found.kind != "text":
                    return [None if each != each else each for each in numbers_of(table, found).tolist()]
                levels = levels_of(table, found)
                return [None if code < 0 else levels.names[code] for code in levels.codes]

            values = [value for chunk in source.stream(request, decode, "") for value in chunk]
            return values, " ".join(note.text + note.excerpt for note in source.notes)

    return column
