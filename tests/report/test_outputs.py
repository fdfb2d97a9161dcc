"""Users' text stays text, and their files stay whole."""

import errno
import os
import shlex
import signal
import subprocess
import sys
import time
import tomllib
from pathlib import Path

import pytest

ODD = "[red]$a_b^{c}$ & 5% | *x* <b>\x1b[2J\\"
LINFIT = [sys.executable, "-m", "linfit"]


@pytest.fixture
def odd(cli):
    Path("odd.csv").write_text(f"{ODD},=y\n1,2\n2,3\n4,4\n5,7\n,1\n")
    return "odd.csv -t =y"


def test_terminals_get_no_markup_or_control_codes(cli, odd):
    result = cli(f"fit {odd} --plot -")
    for text in (result.out, result.err):
        assert ODD.replace("\x1b", "\\x1b") in text
        assert "\x1b" not in text


def test_pictures_take_no_mathematics_from_names(cli, odd):
    cli(f"fit {odd} --plot p.svg")
    assert "Oblique" not in Path("p.svg").read_text(encoding="utf-8")


def test_markdown_and_latex_are_escaped(cli, odd):
    assert r"| \[red\]\$a\_b\^{c}\$ \& 5% \| \*x\* \<b\>\\x1b\[2J\\ | " in cli(f"fit {odd} --format markdown").out
    assert r"{[}red{]}\$a\_b\textasciicircum{}\{c\}\$ \& 5\% \textbar{} " in cli(f"fit {odd} --format latex").out


@pytest.mark.parametrize("name", ["=1+1", "+SUM(A1)", "-2+3", "@x"])
def test_a_spreadsheet_would_not_run_a_report(cli, name):
    result = cli("fit - -t y --format csv", stdin=f"{name},y\n1,5\n2,3\n4,2\n")
    assert result.csv.term.tolist() == ["Intercept", f"'{name}"]
    assert result.csv.estimate[1] < 0


@pytest.mark.parametrize("flag", ["--save", "--trace", "--residuals"])
def test_no_output_overwrites_an_input_even_through_a_link(cli, flag):
    os.link("humidity.csv", "link.csv")
    assert "overwrite an input" in cli.error(f"fit humidity.csv -t H {flag} link.csv", status=2)


def test_a_full_disk_leaves_the_earlier_file_whole(cli, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    cli("fit humidity.csv -t T --save m.json")
    earlier = Path("m.json").read_text()
    before = set(os.listdir())
    monkeypatch.setattr(os, "fsync", full)
    assert "No space left" in cli.error("fit humidity.csv -t H --save m.json")
    assert (Path("m.json").read_text(), set(os.listdir())) == (earlier, before)


@pytest.mark.parametrize(("sent", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGHUP, 129)])
def test_a_signal_ends_quietly_and_leaves_no_draft(cli, sent, status):
    cli("fit humidity.csv -t H --save m.json")
    Path("out.csv").write_text("prediction\n")
    before = set(os.listdir())
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
    restore = {"preexec_fn": lambda: signal.signal(sent, signal.SIG_DFL)}
    with subprocess.Popen([*LINFIT, "predict", "m.json", "-", "-o", "out.csv"], **pipes, **restore) as process:
        while set(os.listdir()) == before:
            process.stdin.write(b"T\n" if not getattr(process, "begun", False) else b"70\n" * 30_000)
            process.begun = True
            time.sleep(0.01)
        process.send_signal(sent)
        assert (process.communicate()[1], process.returncode) == (b"", status)
    assert (Path("out.csv").read_text(), set(os.listdir())) == ("prediction\n", before)


def test_a_closed_pipe_ends_quietly(cli):
    cli("fit humidity.csv -t H --save m.json")
    Path("many.csv").write_text("T\n" + "70\n" * 200_000)
    with subprocess.Popen(
        [*LINFIT, "predict", "m.json", "many.csv"], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        assert process.stdout.readline() == b"T,prediction\n"
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


@pytest.mark.parametrize(
    ("arguments", "absent"),
    [
        ("--help", {"numpy", "pandas"}),
        ("fit --help", {"numpy", "pandas"}),
        ("fit penguins.csv -t year", {"pandas", "numba", "scipy"}),
    ],
)
def test_libraries_load_only_when_needed(cli, arguments, absent):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *LINFIT[1:], *arguments.split()],
        capture_output=True,
        text=True,
        check=True,
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert not absent & imported


def test_a_width_of_zero_is_ignored(cli, monkeypatch):
    monkeypatch.setenv("COLUMNS", "0")
    assert "Intercept" in cli("fit humidity.csv -t H").out
    assert "--target" in subprocess.run([*LINFIT, "fit", "--help"], capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize(
    ("module", "options", "extra"),
    [
        ("matplotlib", "humidity.csv --plot p.png", "plot"),
        ("python_calamine", "book.xlsx", "excel"),
        ("distributed", "humidity.csv --scheduler local", "dask"),
    ],
)
def test_a_missing_extra_names_its_install_command(cli, monkeypatch, module, options, extra):
    Path("book.xlsx").write_bytes(b"PK\x03\x04")
    monkeypatch.setitem(sys.modules, module, None)
    purpose, _, command = cli.error(f"fit -t H {options}").partition(" Run: ")
    assert f'"{extra}" extra' in purpose
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    words = shlex.split(command)
    assert sys.executable in words
    assert set(project["optional-dependencies"][extra]) <= set(words)


def test_wrong_usage_is_one_line(cli):
    assert "--target" in cli.error("fit humidity.csv --targt H", status=2)
    assert "--target" in cli.error("fit humidity.csv", status=2)


@pytest.mark.parametrize("form", ["markdown", "latex"])
def test_paper_formats_carry_no_remark_on_convexity(cli, form):
    assert "convex" in cli("fit humidity.csv -t H").out
    assert "convex" not in cli(f"fit humidity.csv -t H --format {form}").out


def test_a_table_of_numbers_has_one_line_for_each_row(cli):
    lines = cli("fit humidity.csv -t H -s gd --learning-rate 0.1").out.split("Convergence")[1].split("\n\n")[0]
    rows = lines.split("─\n")[1].splitlines()
    assert len(rows) > 3
    assert {len(row.split()) for row in rows} == {7}
