"""What the first rows show of each column."""

import numpy as np
import pytest

from linfit.errors import DataError
from linfit.options.reading import Reading
from linfit.reading.sample import sample_columns
from linfit.reading.source import Source
from linfit.reading.streams import Origin
from linfit.reading.table import Request, RowFault


class KindIs:
    columns = ("kind",)

    def __init__(self, kind):
        self.kind = kind

    def apply(self, table):
        kinds = np.array(table.columns["kind"].to_pylist())
        if "bad" in kinds:
            raise RowFault(table.lines[(kinds == "bad").argmax()], "a bad kind.")
        return table.take(np.flatnonzero(kinds == self.kind))


@pytest.fixture
def sampled(monkeypatch):
    monkeypatch.setattr("linfit.reading.sample.SAMPLE_BYTES", 200)

    def sample(body, kind):
        source = Source([Origin("f.csv", f"kind,x\n{body}".encode())], Reading(), ["x"])
        return sample_columns(source, ["x"], ["x"], KindIs(kind))

    return sample


def test_only_kept_rows_decide_a_columns_kind_however_far_down_they_are(sampled):
    found, count = sampled("a,word\n" * 3000 + "b,1.5\n" * 7, "b")
    assert count == 7
    assert found["x"].numeric


def test_a_filter_may_keep_nothing_but_a_file_needs_rows(sampled):
    assert sampled("a,1\n" * 300, "b")[1] == 0
    with pytest.raises(DataError, match="no rows"):
        sampled("", "b")


def test_a_filters_fault_has_its_true_line(sampled):
    with pytest.raises(DataError, match="line 302: a bad kind"):
        sampled("a,1\n" * 300 + "bad,2\n", "b")


def test_each_column_of_a_very_wide_table_gets_its_own_kind(monkeypatch):
    monkeypatch.setattr("linfit.reading.text.parsing.COLUMNS_AT_ONCE", 400)
    header = ",".join(f"c{place}" for place in range(1500))
    rows = [["1.5"] * 1500 for _ in range(4)]
    for row, cells in zip(
        rows, [("NA", "1", "007"), ("2", "b", "8"), ("null", "c", "9"), ("4", "b", "9")], strict=True
    ):
        row[700:703] = cells
    text = "\n".join([header, *map(",".join, rows)])
    source = Source([Origin("f.csv", text.encode())], Reading(), ["c0"])
    found = sample_columns(source, source.columns, [])[0]
    assert [name for name, each in found.items() if each.text] == ["c701"]
    assert {name: each.padded for name, each in found.items() if each.padded} == {"c702": "007"}
    request = Request({name: "number" for name in found if name != "c701"}, 1 << 20)
    assert next(source.peek(request)).columns["c700"].to_pylist() == [None, 2, None, 4]
