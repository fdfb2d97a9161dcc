"""DataFrames, and files whose columns have types."""

import io
import zipfile
from datetime import date, datetime, time, timedelta
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pytest import approx

from linfit.errors import DataError


@pytest.fixture(params=["frame", "parquet", "feather"])
def stored(request):
    def store(values):
        frame = pd.DataFrame({"x": values})
        if request.param == "frame":
            return frame
        getattr(frame, f"to_{request.param}")("d")
        return ["d"]

    return store


def test_a_category_of_numbers_is_levels(read, stored):
    assert read(stored(pd.Categorical([10, 2, None, 10])), label=True)[0] == ["10", "2", None, "10"]


def test_so_is_an_arrow_dictionary(read):
    pq.write_table(pa.table({"x": pa.array([10, 2, 10]).dictionary_encode()}), "d")
    assert read(["d"], label=True)[0] == ["10", "2", "10"]


def test_a_marker_matches_in_the_columns_own_precision(read, stored):
    assert read(stored(np.float32([1.5, -999.9])), na="-999.9")[0] == [1.5, None]
    assert read(stored([1e8, 99999999.0]), na="99999999")[0] == [1e8, None]


def test_marks_for_text_leave_stored_numbers_alone(read, stored):
    assert read(stored([1.125, 2.5]), thousands=".")[0] == [1.125, 2.5]


def test_periods_count_in_days(read, stored):
    assert read(stored(pd.PeriodIndex(["1970Q2", None, "1971Q1"], freq="Q")))[0] == [90, None, 365]


def test_dates_among_times_keep_the_times(read):
    assert read(pd.DataFrame({"x": [date(1970, 1, 2), datetime(1970, 1, 3, 12), None]}))[0] == [1, 2.5, None]


def test_sparks_times_do_not_wrap(read):
    moments = pa.array([datetime(1500, 1, 1), datetime(9999, 12, 31)], pa.timestamp("us"))
    pq.write_table(pa.table({"x": moments}), "d", use_deprecated_int96_timestamps=True, store_schema=False)
    assert read(["d"])[0] == [(each - datetime(1970, 1, 1)).days for each in moments.to_pylist()]


def test_a_page_that_fails_its_checksum(read):
    pq.write_table(pa.table({"x": [1.25, 2.5]}), "d", compression=None, write_page_checksum=True)
    Path("d").write_bytes(Path("d").read_bytes().replace(np.float64(1.25).tobytes(), np.float64(1.75).tobytes(), 1))
    with pytest.raises(DataError, match="damaged"):
        read(["d"])


@pytest.mark.parametrize("name", ["run=1/t", "run=1/t/*", "run=1/t/*/*.parquet", "run=1/t/**"])
def test_a_partitioned_folder_is_one_table(read, name):
    pd.DataFrame({"x": [1, 2, 3], "g": ["a/b", "c d", None]}).to_parquet("run=1/t", partition_cols=["g"])
    for marker in ("_SUCCESS", "g=c%20d/.part.crc"):
        Path("run=1/t", marker).touch()
    assert dict(zip(read([name])[0], read([name], "g")[0], strict=True)) == {1: "a/b", 2: "c d", 3: None}
    with pytest.raises(DataError, match='Choose from "x" and "g"'):
        read([name], "other")


def test_folders_that_are_not_one_table(read):
    Path("t/_delta_log").mkdir(parents=True)
    Path("t/a.csv").write_text("x\n1\n")
    with pytest.raises(DataError, match=r"'t/\*.csv'"):
        read(["t"])
    Path("t/_delta_log/0.json").touch()
    with pytest.raises(DataError, match="deleted rows"):
        read(["t"])


@pytest.mark.parametrize("version", [114, 118])
def test_stata_labels_make_levels_only_if_every_value_has_one(read, version):
    frame = pd.DataFrame({"g": [1, 2, 1], "x": [30, 45, 99]})
    frame.to_stata("d", version=version, value_labels={"g": {1: "no", 2: "yes"}, "x": {99: "refused"}})
    assert read(["d"], "g")[0] == ["no", "yes", "no"]
    assert read(["d"])[0] == [30, 45, None]
    Path("d").write_bytes(Path("d").read_bytes()[:300])
    with pytest.raises(DataError, match="damaged"):
        read(["d"])


def workbook(rows, merged=(), formats=None):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cells in merged:
        book.active.merge_cells(cells)
    for cell, form in (formats or {}).items():
        book.active[cell].number_format = form
    book.save("d.xlsx")
    return ["d.xlsx"]


def open_document(**sheets):
    """In each row, "a*2" is a cell that spans two rows, "^" a covered one, and "" an empty one."""

    def cell(text):
        value, _, span = text.partition("*")
        if text in ("", "^"):
            return "<table:covered-table-cell/>" if text else "<table:table-cell/>"
        kind = f'"float" office:value="{value}"' if value.isdigit() else '"string"'
        spans = f'table:number-rows-spanned="{span}"' if span else ""
        return f"<table:table-cell office:value-type={kind} {spans}><text:p>{value}</text:p></table:table-cell>"

    margin = '<table:table-cell table:number-columns-repeated="2"/>'
    tables = "".join(
        f'<table:table table:name="{name}"><table:table-row table:number-rows-repeated="3">{margin}</table:table-row>'
        + "".join(f"<table:table-row>{margin}{''.join(map(cell, row))}</table:table-row>" for row in rows)
        + "</table:table>"
        for name, rows in sheets.items()
    )
    spaces = " ".join(
        f'xmlns:{each}="urn:oasis:names:tc:opendocument:xmlns:{each}:1.0"' for each in ("office", "table", "text")
    )
    body = f"<office:body><office:spreadsheet>{tables}</office:spreadsheet></office:body>"
    with zipfile.ZipFile("d.ods", "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest/>")
        book.writestr("content.xml", f"<office:document-content {spaces}>{body}</office:document-content>")
    return ["d.ods"]


def test_an_open_document_sheet_is_read_with_its_own_merged_cells(read):
    plain = [["y", "x"], ["1", "a"], ["2", ""], ["3", "b"], ["4", "c"]]
    assert read(open_document(one=plain))[0] == ["a", None, "b", "c"]
    files = open_document(one=plain, two=[["y", "x"], ["1", "a*2"], ["2", "^"], ["3", "b"], ["4", ""]])
    assert read(files)[0] == ["a", None, "b", "c"]
    assert read(files, sheet="two")[0] == ["a", "a", "b", None]


def test_a_merged_range_that_is_too_long_replaces_no_value(read):
    rows = [["y", "x"], ["1", "a*5"], ["2", ""], ["3", "b*9"], ["4", ""], ["5", "c"], ["6", ""]]
    assert read(open_document(one=rows))[0] == ["a", "a", "b", "b", "c", None]


def test_a_merged_cell_fills_its_range_unless_it_is_a_title_or_a_note(read):
    rows = [["Survey"], ["x", "y"], ["a", 1], [None, 2], ["b", 3], ["Source: us"]]
    values, notes = read(workbook(rows, ["A1:B1", "A3:A4", "A6:B6"]))
    assert values == ["a", "a", "b"]
    assert "Source: us" in notes


def test_cells_that_only_seem_blank_are_named(read):
    values, notes = read(workbook([["x", "y"], [1, 1], ["#DIV/0!", 2], [4, 4]]))
    assert values == [1, None, 4]
    assert "#DIV/0! as missing, in 1 cell (A3)" in notes
    with pytest.raises(DataError, match=r"row 3.*never calculated"):
        read(workbook([["x", "y"], [1, 1], ["=B3*2", 3], [4, 4]]))


def test_times_and_long_durations_count_in_days(read):
    assert read(workbook([["x"], [time(6)], [time(18, 0, 0, 500000)]]))[0] == approx([0.25, 0.75 + 0.5 / 86400])
    assert read(workbook([["x"], [timedelta(hours=30)], [time(6)]]))[0] == [1.25, 0.25]
    clocks = dict.fromkeys(["A2", "A3", "A4", "A5"], "h:mm")
    assert read(workbook([["x"], [0.25], [1], [1.25], [70.5]], formats=clocks))[0] == [0.25, 1, 1.25, 70.5]


def test_another_binary_file_is_not_told_to_try_an_encoding(read):
    stream = io.BytesIO()
    np.save(stream, np.random.default_rng(0).normal(size=99))
    Path("d").write_bytes(stream.getvalue())
    with pytest.raises(DataError, match="neither text nor"):
        read(["d"])
