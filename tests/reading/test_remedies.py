"""A file with two readings is refused, and each flag that the message offers gives the reading that it promises."""

import re

import pytest
from pytest import approx
from records import by_term

Y = [3.1, 4.2, 6.8, 7.1, 9.9, 12.4, 13.3, 17.0]


def table(cells, name="x"):
    """The cells are divided by bars, and repeat as far as needed."""
    return f"{name},y\n" + "".join(f'"{cell}",{y}\n' for cell, y in zip(cells.split("|") * 9, Y, strict=False))


def offered(message):
    return re.findall(r"--[a-z-]+(?: (?!if |to )(?:'[^']*'|[^ ,]+))?", message)


def estimates(cli, text, options="-t y"):
    return sorted(by_term(cli.fit(f"- {options}", stdin=text)).values())


@pytest.mark.parametrize(
    ("name", "cells", "readings"),
    [
        ("x", "1|2|-999|5", ["1|2||5", "1|2|-999.0000001|5"]),
        ("x", "20000|-999|65000|0", ["20000||65000|0", "20000|-999.0000001|65000|0"]),
        ("x", "1|5|9999|3", ["1|5||3", "1|5|9999.0000001|3"]),
        ("x", "a|b|.", ["a|b|", "b|c|a"]),
        ("x", "Red|red|Blue", ["r|r|b", "r|s|b"]),
        ("x", "EU|NA|US", ["e||u", "e|n|u"]),
        ("x", "Mar-19|Apr-19", ["2019-03-01|2019-04-01", "m|a"]),
        ("x", "20190301|20190401", ["2019-03-01|2019-04-01", "20190301.00|20190401.00"]),
        ("x", "20190301.0||20190401.0", ["2019-03-01||2019-04-01", "20190301.00||20190401.00"]),
        ("x", "201903011200|201904010000", ["2019-03-01 12:00|2019-04-01 00:00", "201903011200.00|201904010000.00"]),
        ("x", "1|0|9|1", ["1|0||1", "1|0|9.0000001|1"]),
        ("x", "1|5|88|3", ["1|5||3", "1|5|88.0000001|3"]),
        ("x", "18|30|84|998|25|41|60|33", ["18|30|84||25|41|60|33", "18|30|84|998.0000001|25|41|60|33"]),
        ("x", "1|5|-999.25|3", ["1|5||3", "1|5|-999.2500001|3"]),
        ("x", "Europe|NA|Asia", ["e||a", "e|n|a"]),
        ("x", "a|b|#NUM!", ["a|b|", "b|c|a"]),
        ("lap", "7:42|8:05", ["00:07:42|00:08:05", "07:42:00|08:05:00"]),
    ],
)
def test_each_remedy_gives_its_reading(cli, chunked, name, cells, readings):
    chunked(30)
    flags = offered(cli.error("fit - -t y", stdin=table(cells, name)))
    for flag, clean in zip(flags, readings, strict=True):
        assert estimates(cli, table(cells, name), f"-t y {flag}") == approx(estimates(cli, table(clean)))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("x,y\n15-MAR-65,31\n16-APR-67,50\n20-MAY-70,74\n", "may be 1967"),
        ("id,y\n1,3\n2,5\n3,4\n", "--exclude id"),
        ("zip,y\n02134,1\n10001,3\n02134,4\n", "--categorical zip"),
        (table("1935-|1940-|1945-"), "--categorical x"),
        ("x;y\n1.250;1\n2.500;2\n3.125;4\n", "--thousands '.'"),
        (table("Zürich|Zurich|Bern"), "one level"),
        (table("18-24|18 – 24|25-34"), "one level"),
    ],
)
def test_what_else_is_refused(cli, text, words):
    assert words in cli.error("fit - -t y", stdin=text)


@pytest.mark.parametrize(
    "cells",
    [
        "1|500|999|720",
        "99|95|97|98",
        "-1|0|1|2",
        "9.99|19.99|99.99",
        "A+|A-|B+",
        "AA|Aa|aa",
        "1.1|1.10|1.2",
        "3.5|24.99|99.99",
        "1|3|9",
        "Hoa|Hòa",
        "<38|>38",
        "<1|1-2|>2",
    ],
)
def test_a_clean_column_is_not_refused(cli, cells):
    assert cli("fit - -t y", stdin=table(cells)).err == ""


def test_a_counter_of_rows_is_no_default_feature(cli):
    text = "id,x,y\n" + "".join(f"{row + 1},{row * row % 5},{y}\n" for row, y in enumerate(Y))
    assert list(cli.fit("- -t y", stdin=text)["coefficients"]) == ["Intercept", "x"]
    assert "id" in cli.fit("- -t y --as-is id", stdin=text)["coefficients"]


def test_a_first_row_of_numbers_is_data_or_names(cli):
    text = "3,1\n1,2\n2,5\n4,9\n"
    assert offered(cli.error("fit - -t 3 -x 1", stdin=text)) == ["--no-header", "--header"]
    assert cli.fit("- -t 2 --no-header", stdin=text)["rows"]["used"] == 4
    assert cli.fit("- -t 3 --header", stdin=text)["rows"]["used"] == 3


def test_rows_that_end_in_a_remark_are_no_footer(cli):
    rows = [f"{x} {y}" for x, y in enumerate(Y)]
    marked = [*rows[:-2], *(f"{row} provisional" for row in rows[-2:]), "Source: the office"]
    assert estimates(cli, "\n".join(["x y", *marked])) == approx(estimates(cli, "\n".join(["x y", *rows])))


@pytest.mark.parametrize("condition", ["x == 'Nort'", "x != 'north'", "x in ('South', 'Norht')"])
def test_a_level_that_is_misspelt_in_a_condition(cli, condition):
    assert 'Did you mean "North"' in cli.error(f'fit - -f "y ~ 1" --where "{condition}"', stdin=table("North|South"))


def test_a_short_level_with_jumbled_letters(cli):
    assert 'Did you mean "East"' in cli.error("fit - -t y --where \"x != 'Esat'\"", stdin=table("East|North|South"))


def test_a_month_beside_two_digits_may_be_a_day_or_a_year(cli):
    text = table("15-Jan|24-Jan|02-Feb")
    day, year, _ = offered(cli.error("fit - -t y", stdin=text))
    for flag, clean in [(day, "2019-01-15|2019-01-24|2019-02-02"), (year, "2015-01-01|2024-01-01|2002-02-01")]:
        slope = by_term(cli.fit("- -t y", stdin=table(clean)))["x"]
        assert by_term(cli.fit(f"- -t y {flag}", stdin=text))["x"] == approx(slope)


def test_predict_refuses_a_code_for_missing_too(cli):
    cli.fit("- -t y --save m.json", stdin=table("1|2|5"))
    missing, data = offered(cli.error("predict m.json -", stdin=table("3|-999")))
    assert cli(f"predict m.json - {missing}", stdin=table("3|-999")).csv.prediction.isna().sum() == 4
    assert cli(f"predict m.json - {data}", stdin=table("3|-999")).csv.prediction.notna().all()
    assert "-999" in cli.error("predict m.json - --metrics -", stdin=table("3|4").replace("9.9", "-999"))
    cli("predict m.json --at x=-999")


def test_a_level_that_no_row_has_is_only_noted(cli):
    assert "no row has" in cli("fit - -t y --where \"x != 'Moon'\"", stdin=table("North|South")).err


def test_a_file_named_twice_counts_once(cli):
    assert cli.fit("humidity.csv ./humidity.csv 'hum*.csv' -t H")["rows"]["read"] == 10


@pytest.mark.parametrize(
    "options",
    ["-f 'H ~ poly(T, H, degree=2)'", "-t H --where 'T > true'", f"-t H --where '{'0 < (' * 30}T{') < 2' * 30}'"],
)
def test_a_formula_is_refused_rather_than_misread(cli, options):
    cli.error(f"fit humidity.csv {options}", status=2)
