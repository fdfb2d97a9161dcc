"""Text around a table, and rows that are wider or narrower than its header."""

import re

import pytest

from linfit.errors import DataError

ROWS = "".join(f"{x},{x * x % 7}\n" for x in range(1, 9))
NAMED = "name,x,y\n" + "".join(f"r{x},{x},{x * x % 7}\n" for x in range(1, 9))
VALUES = list(range(1, 9))


@pytest.mark.parametrize("size", [7, 1 << 21])
@pytest.mark.parametrize("table", [f"x,y\n{ROWS}", NAMED])
@pytest.mark.parametrize(
    ("footer", "quoted"),
    [
        ("\nSource: census\n", "Source: census"),
        ("Source: census, 2020", "Source: census, 2020"),
        ("Note: a, b, c, and d\n\n\n", "a, b, c, and d"),
        ('\n"Figures are rounded,\nso they may not add up",\n1,"Revised"\n', "may not add up"),
        ("\r\nProvisional\r\n", "Provisional"),
        ("Prepared by the statistics office\n", "Prepared by"),
        ("(8 rows)\n", "(8 rows)"),
    ],
)
def test_notes_below_the_table_are_skipped_and_quoted(read, size, table, footer, quoted):
    values, notes = read(table + footer, size=size)
    assert values == VALUES
    assert quoted in notes


def test_chunks_far_above_the_notes_are_not_held_back(read, monkeypatch):
    monkeypatch.setattr("linfit.reading.text.margins.FOOTER_BYTES", 40)
    assert read(f"x,y\n{ROWS * 9}Source: census\n", size=11)[0] == VALUES * 9
    assert read(f"x,y\n{ROWS * 9}", size=11, skip_footer=64)[0] == VALUES


@pytest.mark.parametrize(
    "last", ["r9", "r9,9", "New South Wales", "\nNew South Wales,9", '"an open quote that says more']
)
def test_a_short_last_row_is_a_fault(read, last):
    with pytest.raises(DataError, match=r"line 1[01]"):
        read(f"{NAMED}{last}\n")


@pytest.mark.parametrize("last", ["r9,,", "\nNew South Wales,,", "Note: call back,NA,3"])
def test_a_last_row_with_missing_values_is_a_row(read, last):
    assert read(f"{NAMED}{last}\n") == ([*VALUES, None], "")


@pytest.mark.parametrize(
    ("text", "flag"),
    [
        (f'x,y\nkg,m\n\n"How\nmany?",Score\n{ROWS}', "skip-after-header"),
        (f"x,y\n{ROWS}kg,m\nend\n\n", "skip-footer"),
    ],
)
def test_a_refusal_counts_the_lines_to_skip(read, text, flag):
    with pytest.raises(DataError) as refusal:
        read(text)
    count = int(re.search(rf"--{flag} (\d+)", str(refusal.value))[1])
    assert read(text, **{flag.replace("-", "_"): count})[0] == VALUES


def test_lines_are_true_below_skipped_ones(read):
    with pytest.raises(DataError, match=r"line 11.*oops") as refusal:
        read(f"x,y\nkg,m\n{ROWS}oops,1\n{ROWS}", skip_after_header=1)
    assert "--skip" not in str(refusal.value)


def test_a_footer_of_no_lines_turns_the_search_off(read):
    with pytest.raises(DataError, match="line 10"):
        read(f"x,y\n{ROWS}Source: census\n", skip_footer=0)


def test_a_remark_past_the_last_name_is_ignored(read):
    text = 'x,y,\n1,2,\n2,3,"checked,\ntwice"\n3,4,\n'
    values, notes = read(text)
    assert values == [1, 2, 3]
    assert "remarks" in notes
    with pytest.raises(DataError, match=r"line 6.*oops"):
        read(f"{text}oops,5,\n6,7,\n")
    with pytest.raises(DataError, match="line 3: it has 3 fields"):
        read("x,y,\n900,3,\n1,250,5\n700,8,\n")


def test_all_rows_may_omit_unused_last_fields(read):
    values, notes = read(f"x,y,approve\n{ROWS}")
    assert values == VALUES
    assert '"approve"' in notes
    with pytest.raises(DataError, match="line 2: it has 2 fields"):
        read(f"x,y,approve\n{ROWS}", "approve")


def test_names_may_repeat_only_among_unused_columns(read):
    text = "a,a,a (2),x\n1,2,3,4\n"
    assert read(text)[0] == [4]
    assert read(text, "a (2)")[0] == [3]
    with pytest.raises(DataError, match="columns 1 and 2"):
        read(text, "a")


@pytest.mark.parametrize("last", ['"setosa"', "4"])
@pytest.mark.parametrize("labels", ["1234", "7293", "dcab"])
def test_the_row_names_of_rs_write_table_with_commas(cli, labels, last):
    rows = "".join(f'"{label}",{2 * x + 1},{x},{last}\n' for label, x in zip(labels, (1, 5, 2, 8), strict=True))
    found = cli.fit("- -t y -x x", stdin=f'"y","x","kind"\n{rows}')["coefficients"]
    assert [row["estimate"] for row in found.values()] == pytest.approx([1, 2])


def test_one_more_field_in_every_row_may_be_a_row_name(cli):
    assert "their own names" in cli.error("fit - -t y -x x", stdin="y,x,kind\n1,3,1,a\n2,11,5,b\n3,5,2,a\n")
