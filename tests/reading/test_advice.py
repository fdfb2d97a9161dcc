"""What a fit says about its columns, and whether its remedies suit their roles."""

import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from records import by_term

import linfit

Y = [3.1, 4.2, 6.8, 7.1, 9.9, 12.4, 13.3, 17.0]


def table(cells, y=Y):
    """The cells are divided by bars, and repeat as far as needed."""
    return "x,y\n" + "".join(f'"{cell}",{value}\n' for cell, value in zip(cells.split("|") * 9, y, strict=False))


@pytest.mark.parametrize(
    ("cells", "words"),
    [
        ("$1,250.00|($5.00)|$70.10", 'in "x" (amounts in $, brackets for negatives, "," between'),
        ("5%|7%|12%", "5% is 0.05"),
        ("12 kg|15 kg|9 kg", "--loose-numbers x"),
        (
            "1 kg|2 kg|3 kg|4 kg|5 kg|6 kg|7 kg|9 kg",
            "identifier. To take the number in each cell, pass --loose-numbers x",
        ),
    ],
)
def test_a_note_says_how_a_column_was_read(cli, chunked, cells, words):
    chunked(30)
    assert words in cli("fit - -t y", stdin=table(cells)).err


@pytest.mark.parametrize("cells", ["1|500|999|720", "0|999", "-999|-400|300", "+|-"])
def test_ordinary_values_raise_no_warning(cli, cells):
    assert cli("fit - -t y", stdin=table(cells)).err == ""


@pytest.mark.parametrize("place", [0, 3, 8])
@pytest.mark.parametrize("shift", [0, -9, -30])
def test_a_row_of_totals_is_found_anywhere(cli, chunked, place, shift):
    chunked(25)
    rows = np.column_stack([np.arange(1, 9), np.array(Y) + shift])
    pd.DataFrame(np.insert(rows, place, rows.sum(axis=0), axis=0), columns=["x", "y"]).to_csv("d.csv", index=False)
    found = cli.fit("d.csv -t y")
    assert found["rows"]["totals"] == 1
    assert list(by_term(found).values()) == approx(np.polyfit(*rows.T, 1)[::-1])


def test_two_events_are_no_total(cli):
    assert "warning" not in cli("fit - -t y", stdin=table("1|2|3", [0, 1, 0, 0, 0, 1])).err


def test_what_loose_numbers_ignore_is_listed(cli):
    assert 'ignoring "p" and "kg"' in cli("fit - -t y --loose-numbers X", stdin=table("1 p|2 p|3 kg|5")).err
    assert "does not use" in cli.error("fit penguins.csv -t year -x sex --loose-numbers island", status=2)


def test_remedies_suit_the_role(cli):
    codes = table("1|2|AB 3|4|5")
    assert "--exclude x or --categorical x" in cli.error("fit - -t y", stdin=codes)
    assert "--exclude" not in cli.error("fit - -t y -x x", stdin=codes)
    assert "--categorical" not in cli.error("fit - -t x", stdin=codes)
    assert "--categorical" not in cli.error("fit - -f 'y ~ log(x)'", stdin=codes)
    assert "--loss logistic" in cli.error("fit - -t x", stdin=table("no|yes"))
    assert "--loose-numbers x" in cli.error("fit - -t x", stdin=table("1 kg|2 kg|4 kg"))
    assert "--delimiter space" in cli.error("fit - --no-header -t 1", stdin=' 1.5  2\t"a"\n 2.5  4\t"b"\n')


def test_messages_stay_short(cli):
    names = ",".join(f"{'long name ' * 30}{number}" for number in range(200))
    assert len(cli.error("fit - -t y --skip-rows 0", stdin=f"{names}\n{'1,' * 199}1\n")) < 800
    assert len(cli.error("fit - -t y", stdin=f"{'y,' * 5000}y\n{'1,' * 5000}1\n")) < 800
    assert len(cli.error("fit - -t y", stdin=table("1|2|3|" + "z" * 40_000))) < 800


def test_repeated_names_can_be_excluded(cli):
    text = "a,a,x,y\n1,2,1,3\n2,1,2,5\n4,4,3,7\n"
    assert by_term(cli.fit("- -t y --exclude a", stdin=text)) == approx({"Intercept": 1, "x": 2})
    assert "columns 1 and 2" in cli.error("fit - -t y", stdin=text)


def test_a_large_factor_is_told_of_absorbing(cli):
    text = "g,y\n" + "".join(f"g{row % 201},{row % 7}\n" for row in range(500))
    assert "--absorb g" in cli("fit - -t y", stdin=text).err


def test_a_declared_order_and_a_saved_index(cli):
    sizes = pd.Categorical(["small", "large"] * 4, ["tiny", "small", "large"])
    pd.DataFrame({"size": sizes, "y": Y}, pd.Index([5, 1, 4, 2, 8, 9, 3, 7], name="case")).to_parquet("d")
    record = cli.fit("d -t y")
    assert list(record["coefficients"]) == ["Intercept", "size[small]"]
    assert 'left out "case"' in record["notes"][0]
    assert "--reference size=small" in record["notes"][1]
    assert "case" in cli.fit("d -t y -x case")["coefficients"]


def test_a_category_of_numbers_can_still_be_the_target():
    frame = pd.DataFrame({"x": [1, 2, 3], "y": pd.Categorical([2, 4, 6])})
    assert linfit.fit(frame, target="y").coefficients["x"] == approx(2)


@pytest.mark.parametrize(
    ("cells", "options", "new", "value"),
    [
        ("$1,250.00|($5.00)|$70.10", "", "($2,000)", -2000),
        ("$1,250.00|($5.00)|$70.10", "", "2000.5", 2000.5),
        ("$1,250.00|($5.00)|$70.10", "", "€3", None),
        ("1,250.5|5|70", "", "2,000", 2000),
        ("1.250,5|5|70", "", "2.5", 2.5),
        ("1.250,5|5|70", "", "2.500", None),
        ("5%|7%|12%", "", "10%", 0.1),
        ("5%|7%|12%", "", "0.1", 0.1),
        ("5|7|12", "", "10%", None),
        ("5|7|12", "", "1,077.5", 1077.5),
        ("5 p|7|12 e", "--loose-numbers x", "8 b", 8),
    ],
)
def test_a_saved_model_reads_new_rows_the_same_way(cli, cells, options, new, value):
    found = by_term(cli.fit(f"- -t y --save m.json {options}", stdin=table(cells)))
    Path("new.csv").write_text(table(new, [1]))
    if value is None:
        assert new in cli.error("predict m.json new.csv")
        return
    point = f"--at {shlex.quote(f'x={new}')} --format csv"
    for rows in ["new.csv"] if "," in new else ["new.csv", point]:  # in --at, a comma divides values
        assert cli(f"predict m.json {rows}").csv.prediction[0] == approx(found["Intercept"] + found["x"] * value)


@pytest.mark.parametrize(
    ("levels", "new", "matched"),
    [
        ("1.0|2.0", "2|2.00|02|20", [True, True, False, False]),
        ("10|2", "10.0|1e+01|1.0|2.5", [True, True, False, False]),
        ("2|2.0|3", "2|2.0|2.00|3.0", [True, True, False, True]),
        ("02|03", "2|02|2.0|03", [False, True, False, True]),
    ],
)
def test_levels_that_are_equal_as_numbers_match(cli, levels, new, matched):
    cli("fit - -t y --categorical x --as-is x --save m.json", stdin=table(levels))
    assert cli("predict m.json -", stdin=table(new, Y[:4])).csv.prediction.notna().tolist() == matched
