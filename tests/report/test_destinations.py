"""What is written: in the format of its name, over its own kind only, and with nothing private or runnable in it."""

import re
from pathlib import Path

import pandas as pd
import pytest
from pytest import approx

READERS = {
    "csv": pd.read_csv,
    "csv.gz": pd.read_csv,
    "tsv.xz": lambda path: pd.read_csv(path, sep="\t"),
    "json": pd.read_json,
    "parquet": pd.read_parquet,
    "feather": pd.read_feather,
}


@pytest.fixture
def model(cli):
    cli("fit humidity.csv -t H --save m.json")


@pytest.mark.parametrize("ending", READERS)
def test_the_ending_chooses_the_format(cli, model, chunked, ending):
    chunked(20)
    expected = cli("predict m.json humidity.csv").csv
    for _ in range(2):
        cli(f"predict m.json humidity.csv -o out.{ending}")
    found = READERS[ending](f"out.{ending}")
    assert list(found) == list(expected)
    assert found.to_numpy(float) == approx(expected.to_numpy())


def test_an_ending_that_cannot_be_written_is_refused(cli, model):
    assert ".parquet" in cli.error("predict m.json humidity.csv -o out.xlsx", status=2)


@pytest.mark.parametrize(
    ("flag", "name"),
    [
        ("--save", "a.json"),
        ("--trace", "a.csv"),
        ("--residuals", "a.csv"),
        ("--effects", "a.csv"),
        ("--report", "a.html"),
        ("--plot", "a.svg"),
    ],
)
def test_an_output_replaces_only_its_own_kind(cli, flag, name):
    line = f"fit penguins.csv -f 'body_mass_g ~ sex | island' {flag} {name}"
    cli(line)
    cli(line)
    Path(name).write_text("x,y\n1,2\n")
    assert "would overwrite" in cli.error(line, status=2)
    assert Path(name).read_text() == "x,y\n1,2\n"


def test_cells_that_a_spreadsheet_would_run_are_escaped_and_numbers_are_not(cli, model):
    cells = ["=1+1", "@SUM(A1)", "-2+3", '"=a,b"', "-5", "+1.5e3", "a=b"]
    text = "note,T\n" + "".join(f"{cell},-70\n" for cell in cells)
    escaped = ["'=1+1", "'@SUM(A1)", "'-2+3", '"\'=a,b"', *cells[4:]]
    for flag, expected in (("", escaped), ("--no-escape-formulas", cells)):
        lines = cli(f"predict m.json - {flag}", stdin=text).out.splitlines()[1:]
        assert [line.partition(",-70,")[0] for line in lines] == expected


def test_scoring_no_row_is_a_failure(cli, model):
    assert "could be scored" in cli.error("predict m.json - -o out.csv", stdin="T,note\nNA,a\n")
    assert not Path("out.csv").exists()


def test_a_model_reads_numbers_with_the_marks_of_its_data(cli):
    cli("fit - -t y --thousands . --save m.json", stdin="x;y\n1.000;1\n2.000;2\n4.000;4\n")
    assert cli("predict m.json --at x=2.500").csv.prediction[0] == approx(2.5)
    assert cli("predict m.json -", stdin="x\n2.500\n").csv.prediction[0] == approx(2.5)


def test_a_footer_is_shown_but_not_saved(cli):
    result = cli("fit - -t y --save m.json --report r.html --format json", stdin="x,y\n1,2\n2,3\n3,5\nSource: private")
    assert "private" in result.err
    assert "private" not in result.out + Path("m.json").read_text() + Path("r.html").read_text(encoding="utf-8")


def test_latex_is_ascii_and_fits_on_pages(cli):
    text = "Δ≥λ,y\n" + "".join(f"g{row % 90},{row % 7}\n" for row in range(300))
    latex = cli("fit - -t y --format latex", stdin=text).out
    assert latex.isascii()
    assert r"$\Delta$$\geq$$\lambda$" in latex
    assert max(table.count("\\\\") for table in re.findall(r"(?s)begin\{tabular.*?end\{tabular", latex)) < 40
