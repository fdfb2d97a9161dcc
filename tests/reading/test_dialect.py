"""The separator, titles, first row and decimal mark that a file's first lines show."""

import pytest

from linfit.errors import DataError
from linfit.options.reading import Reading
from linfit.reading.text.dialect import find_dialect


def dialect(text, hints=("y",), **options):
    return find_dialect("f.csv", text.splitlines(keepends=True), 0, Reading(**options), hints)


@pytest.mark.parametrize(
    ("text", "separator", "titles", "body", "decimal"),
    [
        ("x,y\n1.5,2\n", ",", ["x", "y"], 1, "."),
        ("x;y\n1,5;2\n", ";", ["x", "y"], 1, ","),
        ("x;y\n1.5;2\n", ";", ["x", "y"], 1, "."),
        ("x;y\n1.500;2\n1.250,5;3\n", ";", ["x", "y"], 1, ","),
        ("a, b\ty\n1,5\t2\n2,25\t3\n", "\t", ["a, b", "y"], 1, ","),
        ("x,\ty\n1,\t2\n", ",", ["x", "\ty"], 1, "."),
        ("x|y\n1|2\n", "|", ["x", "y"], 1, "."),
        (" x  y\n 1  2\n10 20\n", " ", ["x", "y"], 1, "."),
        ("town name  y\nNew York   2\nRio        3\n", "  ", ["town name", "y"], 1, "."),
        ("sep=:\nx:y\n1:2\n", ":", ["x", "y"], 2, "."),
        ("A title, with a comma\n\nx,z,y\n1,2,3\n", ",", ["x", "z", "y"], 3, "."),
        ("# x y\n1 2\n3 4\n", " ", ["x", "y"], 1, "."),
        ('"two\nlines",y\n1,2\n', ",", ["two\nlines", "y"], 2, "."),
        ("x,y,\n1,2,\n3,4,\n", ",", ["x", "y"], 1, "."),
        ("x\ty\nann\t1\t2\nbob\t3\t4\n", "\t", ["", "x", "y"], 1, "."),
        ('y\n"1,5"\n"2,25"\n3\n', ";", ["y"], 1, ","),
        ("x,y,unused\n1,2\n3,4\n", ",", ["x", "y"], 1, "."),
        ("x;y\n1,5;2\n3;4\nSource: a\nNote: b\nNote: c\nNote: d\n", ";", ["x", "y"], 1, ","),
    ],
)
def test_what_is_found(text, separator, titles, body, decimal):
    found = dialect(text)
    assert (found.shape.separator, found.titles, found.body, found.decimals.mark) == (separator, titles, body, decimal)


def test_the_header_is_the_row_that_holds_the_users_columns():
    text = "station,height\nOslo,low\nx,y\n1,2\n"
    assert dialect(text).body == 3
    assert dialect(text, ["height"]).body == 1


def test_options_override_what_would_be_found():
    assert dialect("a;b,y\n1;2,3\n", delimiter="semicolon").titles == ["a", "b,y"]
    assert dialect("1,2\n3,4\n", no_header=True).titles == ["1", "2"]
    assert dialect('x,y\n"in\nkg",m\n\n1,2\n', skip_after_header=2).body == 4


def test_a_used_title_is_not_dropped_for_short_rows():
    assert dialect("x,y,z\n1,2\n3,4\n", ["y", "z"]).titles == ["x", "y", "z"]


@pytest.mark.parametrize(
    ("text", "words"), [("\n\n", "is empty"), ("1.5,2\n3,4\n", "--no-header"), ("1,2\nx,z,y\n1,2,3\n", "--skip-rows")]
)
def test_what_is_refused(text, words):
    with pytest.raises(DataError, match=words):
        dialect(text)
