"""How flags are read, and what the help shows."""

import re

import pytest

from linfit.cli.commands import application

COMMANDS = [each.callback.__name__ for each in application().registered_commands]


@pytest.mark.parametrize(
    ("first", "last", "flag"),
    [
        ("-t T", "--target H", "--target"),
        ("-f 'T ~ H'", "-f 'H ~ T'", "--formula"),
        ("--by H", "-t H --by H", "--by"),
        ("--learning-rate 50", "-t H -s gd --learning-rate=0.5", "--learning-rate"),
        ("--digits 9", "-t H --digits 3", "--digits"),
        ("--seed 1", "-t H -s gd --init random --seed 0", "--seed"),
    ],
)
def test_a_repeated_option_keeps_its_last_value_and_warns(cli, first, last, flag):
    once = cli(f"fit humidity.csv -q --format csv {last}", status=None)
    twice = cli(f"fit humidity.csv -q --format csv {first} {last}", status=once.status)
    assert twice.out == once.out
    assert re.fullmatch(f"warning: {flag} takes one value.*\n", twice.err.removesuffix(once.err))


@pytest.mark.parametrize("flag", ["--by", "--offset"])
def test_two_values_that_may_both_be_meant_are_refused(cli, flag):
    done = cli(f"fit penguins.csv -t body_mass_g -x bill_depth_mm {flag} year {flag} flipper_length_mm", status=2)
    assert f"{flag} takes one value" in done.err


def test_lists_and_switches_repeat_in_silence(cli):
    assert cli("fit penguins.csv -t body_mass_g -x year -x bill_depth_mm -q -q").err == ""


def test_values_are_numbers_or_text_as_their_flags_say(cli):
    assert cli.fit("humidity.csv -t H -s gd --max-iter 1e3 --init -1,2")["solver"]["status"] == "converged"
    assert "--tol cannot be 'small'" in cli.error("fit humidity.csv -t H --tol small", status=2)
    assert "whole number" in cli.error("fit humidity.csv -t H --folds 2.5", status=2)
    assert "DATA" in cli.error("fit -t H", status=2)
    assert "DATA" in cli.error("compare -t H", status=2)
    assert "extra" in cli.error("solvers extra", status=2)


@pytest.mark.parametrize("command", ["", *COMMANDS])
def test_no_help_shows_a_python_type(cli, command):
    shown = cli(f"{command} --help").out
    assert "--help" in shown
    assert not re.search(r"<(bool|str|int|float|list)|BOOLEAN", shown)


@pytest.mark.parametrize("command", ["fit", "compare"])
def test_help_leads_with_a_few_common_options(cli, command):
    first_panel = cli(f"{command} --help").out.partition("╰")[0]
    flags = re.findall(r"(?m)^│ (--[\w-]+)", first_panel)
    assert flags[0] == "--target"
    assert "--solver" in flags
    assert len(flags) <= 10
