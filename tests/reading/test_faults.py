"""Bad input gets one message, and doubtful input gets a note."""

import gzip
import random
from pathlib import Path

import pytest

GOOD = "".join(f"{x},{x * x % 7}\n" for x in range(1, 9))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", ["is empty"]),
        ("x,y\n", ["no rows"]),
        ("x,y\n1,\n,2\n", ["no usable rows", '"x" (1)']),
        (f"x,y\n{GOOD}12 kg,3\n", ["line 10", '"x"', '"12 kg"', "--na"]),
        (f'x,y\n{GOOD}"1,250",3\n', ["line 10", '"1,250"', "--thousands"]),
        ("x\ty\n1,250\t1\n2,500\t2\n3,125\t4\n", ["line 2", "--thousands", "--decimal"]),
        (f"x,y\nkg,m\n{GOOD}", ["line 2", "units"]),
        ("x,y\n$5,1\n$6,2\n€9,4\n", ["line 4", '"€9"', "in $"]),
        (f"x,y\n{GOOD}x,y\n{GOOD}", ["line 10", "header is repeated"]),
        (f"x,y\n{GOOD}1,-inf\n", ["line 10", '"y"', "infinite"]),
        (f"x,y\n{GOOD}1,1e200\n", ["line 10", "limit"]),
        (f"x,y\n{GOOD}1,2,3\n", ["line 10", "3 fields"]),
        (f"x,y\n{GOOD}1\n", ["line 10", "1 field,"]),
        (f'x,y\n{GOOD}"1,2\n{GOOD}', ["line 10", "quote"]),
        ('g,y\na,1\n"b,2\na,3\n"b"x,4\n', ["line 3", "quote"]),
        (f"y,y\n{GOOD}", ["columns 1 and 2", '"y"']),
        (GOOD, ["--no-header"]),
        ('picks,x,y\n"1,2",900,3\n"2,3","1,250",5\n"1,2",980,8\n', ["line 2", "--decimal"]),
        ("x,y,\n900,3,\n1,250,5,\n700,8,\n650,9,\n", ["line 3", "fields"]),
        ('n,x,y\nBob,1,3\n",2,5\n",3,8\nAl,4,9\n', ["line 3", "ditto"]),
        ("x,y\n1.5,1\n.,2\n2.5,3\n.,4\n3.5,5\n.,7\n", ["line 3", "--na '.'"]),
        ("x,y\n24-01-28,1\n24-01-30,2\n24-02-01,4\n", ["%d-%m-%y or --date-format %y-%m-%d"]),
        (f"x,yy\n{GOOD}", ['Did you mean "yy"']),
        ("x,y\n1,a\n2,b\n3,a\n", ['"y" holds text']),
        (
            "x,y\n01/02/2024,1\n03/04/2024,2\n05/06/2024,4\n",
            ['"x"', "--date-format %d/%m/%Y or --date-format %m/%d/%Y"],
        ),
        ("x,y\n2024-01-02,1\n2024-01-03,2\n2024-02-30,4\n", ["line 4", "2024-02-30", "not a date"]),
        (f"x,y\n{GOOD}\udce9,1\n", ["line 10", "--encoding"]),
    ],
)
def test_the_message_names_the_cause(cli, text, words):
    Path("f.csv").write_bytes(text.encode(errors="surrogateescape"))
    message = cli.error("fit f.csv -t y")
    assert all(word in message for word in ["f.csv", *words]), message


@pytest.mark.parametrize("size", [50, 3000, 1 << 21])
@pytest.mark.parametrize(("last", "words"), [("a,oops,1", '"oops"'), ("a,1,1,1", "4 fields"), ("\udcff,1,1", "UTF-8")])
def test_the_line_is_true_on_the_last_line_after_breaks_in_quotes_and_blank_lines(cli, chunked, size, last, words):
    chunked(size)
    text = "Title\ng,x,y\n" + 'a,1,2\n"b\nc",2,1\n\n' * 600 + last
    Path("f.csv.gz").write_bytes(gzip.compress(text.encode(errors="surrogateescape")))
    message = cli.error("fit f.csv.gz -t y")
    assert "line 2403:" in message
    assert words in message


def test_a_column_that_turns_numeric_is_not_made_into_indicators(cli, chunked):
    chunked(1000)
    rows = "n.d.,1\n" * 1200 + "".join(f"{x}.5,{x % 7}\n" for x in range(40))
    assert "--na n.d. " in cli.error("fit - -t y", stdin=f"x,y\n{rows}")


def test_faults_of_whole_files(cli):
    Path("cut.csv.gz").write_bytes(gzip.compress(Path("penguins.csv").read_bytes())[:-200])
    Path("other.csv").write_text("T,RH\n1,2\n")
    assert "cut.csv.gz: it may be damaged or cut short" in cli.error("fit cut.csv.gz -t year")
    assert 'lacks "H", and it adds "RH"' in cli.error("fit humidity.csv other.csv -t H")
    assert "No such file" in cli.error("fit absent.csv -t H")
    assert "no file matches" in cli.error("fit 'absent*.csv' -t H")
    assert "line 5" in cli.error("fit penguins.csv -t body_mass_g --missing error")
    assert "line 3" in cli.error("fit - -t y -w w", stdin="x,y,w\n1,2,1\n2,3,-1\n3,3,1\n")
    assert "--sheet" in cli.error("fit humidity.csv -t H --sheet 1", status=2)


def test_quiet_drops_notes_but_not_warnings(cli):
    assert cli("fit penguins.csv -t body_mass_g --quiet").err == ""
    assert cli("fit - -t y --quiet", stdin="x,z,y\n1,2,1\n2,4,3\n3,6,4\n4,8,4\n").err.startswith("warning: dropped")


@pytest.mark.parametrize(
    ("limit", "options"),
    [("TERMS", "-x site"), ("LEVELS", "-x site"), ("GROUPS", "-x a --by site"), ("COLUMNS", ""), ("LINE_BYTES", "")],
)
def test_limits_are_refused(cli, table, monkeypatch, limit, options):
    monkeypatch.setattr(f"linfit.limits.{limit}", 8)
    assert "limit" in cli.error(f"fit t.csv -t y {options}")


@pytest.mark.parametrize("seed", range(5))
def test_damaged_text_never_gives_a_traceback(cli, chunked, seed):
    chance, clean = (
        random.Random(seed),
        b"day,g,x,y\n" + b'2024-01-02,"a, b",1.5,2\n2024-02-03,c,2,-3e1\n2024-03-09,c,4,7\n' * 3,
    )
    for _ in range(40):
        chunked(chance.choice([7, 1 << 21]))
        data = bytearray(clean)
        for _ in range(chance.randint(1, 6)):
            place = chance.randrange(len(data))
            data[place : place + chance.randint(0, 3)] = chance.choice(
                [b"", *(bytes([each]) for each in b',;"\n\r\t .\0\xff#9')]
            )
        result = cli("fit - -t y", stdin=bytes(data), status=None)
        assert result.status == 0 or (result.status == 1 and result.err.count("\n") == 1)
