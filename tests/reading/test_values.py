"""Numbers and dates as people write them."""

import shlex
from datetime import date, datetime, timedelta

import pytest
from pytest import approx

from linfit.errors import DataError


def table(cells, separator=","):
    """The cells are divided by bars."""
    return f"x{separator}y\n" + "".join(f'"{cell}"{separator}1\n' for cell in cells.split("|"))


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize(
    ("cells", "values"),
    [
        ("$2,500.00|($500.00)|-$1.50|$-2.25|$ (3.00)|$ -|7", [2500, -500, -1.5, -2.25, -3, 0, 7]),
        ("1.077,20 €|-3,50\u00a0€|1.250 €", [1077.2, -3.5, 1250]),
        ("R$ 1.250,00|R$ 3,10|NA", [1250, 3.1, None]),
        ("950.5|1,077.2|1,250", [950.5, 1077.2, 1250]),
        ("950,5|1.077,2|1.250", [950.5, 1077.2, 1250]),
        ("1,234,567|1,250|12", [1234567, 1250, 12]),
        ("1.234.567|1.250|12", [1234567, 1250, 12]),
        ("1 077,2|12\u202f480|3,5", [1077.2, 12480, 3.5]),
        ("1'077.25|12,34|5", None),
        ("1'077.25|12'480", [1077.25, 12480]),
        ("12,34,567.5|1,250", [1234567.5, 1250]),
        ("12|(5)|(2.5)", [12, -5, -2.5]),
        ("5%|1.1%|-0.7 %|(2%)|", None),
        ("5%|1.1%|-0.7 %|", [0.05, 0.011, -0.007, None]),
        ("5,5 %|12 %", [0.055, 0.12]),
        ("1,077.2|1.077,2", None),
        ("1,077.2|12,34.5|3", None),
    ],
)
def test_formats_that_leave_no_doubt_are_read_and_the_rest_refused(read, separator, cells, values):
    if values is None:
        with pytest.raises(DataError, match=r'line .: column "x"'):
            read(table(cells, separator))
    else:
        assert read(table(cells, separator))[0] == values


def test_a_format_holds_for_rows_past_the_sample(read, monkeypatch):
    monkeypatch.setattr("linfit.reading.sample.SAMPLE_BYTES", 2000)
    assert read(table("$5.00|" * 1500 + "($1,250.00)"))[0][-1] == -1250
    with pytest.raises(DataError, match=r"line 1502.*a plain number among percentages"):
        read(table("5%|" * 1500 + "5"), size=9)


@pytest.mark.parametrize(
    ("cells", "words"),
    [
        ("$5|$6|€7", "other values are in $"),
        ("5|6|7%", "a percentage among plain numbers"),
        ("5%|6%|7", "a plain number among percentages"),
        ("€1.250|€980", "--thousands '.' if"),
        ("5|6|7.5-", "a minus after its digits"),
        ("5|6|#DIV/0!", "a spreadsheet's error"),
        ("5|6|1;2;3", "--delimiter ';'"),
    ],
)
def test_a_refusal_names_its_cause(read, cells, words):
    with pytest.raises(DataError) as refusal:
        read(table(cells))
    assert words in str(refusal.value)


@pytest.mark.parametrize(
    ("cell", "flag", "value"),
    [
        ("it's $ *", "--na", None),
        ("4.96 p", "--loose-numbers", 4.96),
        ("1,250", "--thousands", 1250),
        ("1,250", "--decimal", 1.25),
    ],
)
def test_a_remedy_works_when_it_is_pasted(read, cell, flag, value):
    text = table(f"5|6|{cell}|7")
    with pytest.raises(DataError) as refusal:
        read(text)
    argument = shlex.shlex(str(refusal.value).partition(flag)[2], posix=True)
    argument.whitespace_split = True
    assert read(text, **{flag[2:].replace("-", "_"): argument.get_token()})[0] == [5, 6, value, 7]


def test_loose_numbers_keep_their_signs(read):
    cells = "4.96 p|-12 kg|ca. 5|No.7|AB-8|-$3|(2.5)|–1e2 e|<.5|80 m2|1,077.5 b|: c"
    values = [4.96, -12, 5, 7, 8, -3, -2.5, -100, 0.5, 80, 1077.5, None]
    assert read(table(cells), loose_numbers="x", na=":")[0] == values


@pytest.mark.parametrize("cell", ["12-15", "3.2 (0.4)", "500-", "unknown", "1,250 kg"])
def test_a_loose_cell_must_hold_one_clear_number(read, cell):
    with pytest.raises(DataError, match="line 4"):
        read(table(f"5 p|6|{cell}"), loose_numbers="x")


def days(*moment):
    return (datetime(*moment) - datetime(1970, 1, 1)) / timedelta(days=1)


@pytest.mark.parametrize(
    "cells",
    [
        *("2019M04|2020M10", "2019m4|2020m10", "04/2019|10/2020", "2019/04|2020/10", "2019 APR|2020 OCT"),
        *("2019-Q2|2020-Q4", "2019Q2|2020Q4", "Q2 2019|Q4 2020", "April 2019|Oct 2020", "1st Apr 2019|1 October 2020"),
    ],
)
def test_a_month_or_a_quarter_is_its_first_day(read, cells):
    assert read(table(cells))[0] == [days(2019, 4, 1), days(2020, 10, 1)]


@pytest.mark.parametrize("cells", ["2010-11|2011-12", "Mar-19|Apr-19"])
def test_what_need_not_be_dates_stays_text(read, cells):
    assert read(table(cells))[0] == cells.split("|")


@pytest.mark.parametrize(
    ("cells", "pattern", "value"),
    [("Mar-19", "%b-%y", days(2019, 3, 1)), ("20190301", "%Y%m%d", days(2019, 3, 1)), ("7:42", "%M:%S", 462 / 86400)],
)
def test_a_date_format_settles_them(read, cells, pattern, value):
    assert read(table(cells), date_format=pattern)[0] == approx([value])


def test_a_date_format_leaves_other_numbers_alone(read):
    assert read(table("123411|20191"), date_format="%Y%m")[0] == [123411, 20191]


@pytest.mark.parametrize("pattern", ["%d %b %Y", "%B %d, %Y", "%m/%d/%Y", "%d-%b-%y"])
def test_every_day_of_a_leap_year(read, pattern):
    year = [date(2020, 1, 1) + timedelta(count) for count in range(366)]
    assert read(table("|".join(day.strftime(pattern) for day in year)))[0] == list(range(18262, 18628))


@pytest.mark.parametrize(
    "cells", ["13 Jan 2019|14 Jan 2019|29 Feb 2019", "13/1/2019|14/1/2019|15/1/19", "2019Q1|2019Q2|2019Q5"]
)
def test_an_impossible_date_is_a_fault(read, cells):
    with pytest.raises(DataError, match=r"line 4.*not a date"):
        read(table(cells))
