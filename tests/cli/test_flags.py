"""Every flag of `fit` shows its own effect: on the result, on what is refused, or on how the work is done."""

import re
import tempfile
from pathlib import Path

import pandas as pd
import pytest

from linfit.cli.flags import FitOutput
from linfit.options.fit_options import FitOptions
from linfit.options.flag import flags_of, spelled
from linfit.reading import threads

PENGUINS = "penguins.csv -t body_mass_g -x bill_depth_mm,sex,year"
ROWS = "1,2\n2,3\n3,5\n4,4\n5,7\n"

# For each flag: a command that works both without it and with it, and its value.
CHANGES_THE_RESULT = {
    "target": ("penguins.csv -t year -x sex", "body_mass_g"),
    "features": ("penguins.csv -t year", "sex"),
    "formula": ("penguins.csv -t year", "'~ sex'"),
    "exclude": (PENGUINS, "sex"),
    "categorical": (PENGUINS, "year"),
    "reference": (PENGUINS, "sex=male"),
    "poly": (PENGUINS, "year=2"),
    "weights": (PENGUINS, "bill_length_mm"),
    "frequency": (PENGUINS, "flipper_length_mm"),
    "no_intercept": (PENGUINS, ""),
    "where": (PENGUINS, "'year > 2007'"),
    "holdout": (PENGUINS, "'bill_depth_mm > 20'"),
    "absorb": (PENGUINS, "island"),
    "by": (PENGUINS, "species"),
    "each": (PENGUINS, ""),
    "na": (PENGUINS, "2007"),
    "not_na": (PENGUINS, "NA"),
    "ridge": (PENGUINS, "1"),
    "lasso": (PENGUINS, "1"),
    "no_standardize": (f"{PENGUINS} --ridge 9", ""),
    "unpenalized": (f"{PENGUINS} --ridge 9", "sex"),
    "folds": (PENGUINS, "3"),
    "fold_column": (PENGUINS, "island"),
    "cv_rule": (f"{PENGUINS} --ridge cv", "1se"),
    "bayes": (PENGUINS, ""),
    "prior_sd": (f"{PENGUINS} --bayes", "9"),
    "noise_sd": (f"{PENGUINS} --bayes", "9"),
    "nonnegative": (PENGUINS, ""),
    "constraint": (PENGUINS, "year=0"),
    "loss": (PENGUINS, "huber"),
    "quantile": (f"{PENGUINS} --loss quantile", "0.3"),
    "event": ("penguins.csv -t sex -x year --loss logistic", "female"),
    "offset": (f"{PENGUINS} --loss poisson", "'log(bill_length_mm)'"),
    "solver": (PENGUINS, "cg"),
    "learning_rate": (f"{PENGUINS} -s gd", "0.1"),
    "schedule": (f"{PENGUINS} -s gd", "decay"),
    "decay": (f"{PENGUINS} -s gd --schedule decay", "0.001"),
    "momentum": (f"{PENGUINS} -s momentum", "0.5"),
    "batch_size": (f"{PENGUINS} -s minibatch", "16"),
    "max_iter": (f"{PENGUINS} -s gd", "2"),
    "tol": (f"{PENGUINS} -s gd", "0.001"),
    "stop": (f"{PENGUINS} -s gd", "step"),
    "norm": (f"{PENGUINS} -s gd --stop step --tol 0.01", "l1"),
    "init": (f"{PENGUINS} -s gd", "random"),
    "seed": (f"{PENGUINS} --folds 3", "3"),
    "textbook": (f"{PENGUINS} -s gd --max-iter 3", ""),
    "show_steps": (f"{PENGUINS} -s gd", "2"),
    "se": (PENGUINS, "hc1"),
    "lags": (f"{PENGUINS} --se hac --as-is year", "1"),
    "time": (f"{PENGUINS} --se hac --as-is year", "flipper_length_mm"),
    "unit": (f"{PENGUINS} --se hac --time year", "island"),
    "cluster": (PENGUINS, "island"),
    "level": (PENGUINS, "0.5"),
    "anova": (PENGUINS, ""),
    "diagnostics": (PENGUINS, ""),
    "test": (PENGUINS, "year=1"),
    "means": (PENGUINS, "sex"),
    "margins": (PENGUINS, "sex"),
    "let": ("penguins.csv -t body_mass_g", "'shape=bill_length_mm/bill_depth_mm'"),
    "format": (PENGUINS, "csv"),
    "digits": (PENGUINS, "3"),
    "trace": (PENGUINS, "-"),
    "plot": (PENGUINS, "-"),
    "panel": (f"{PENGUINS} --plot -", "coefficients"),
    "save": (PENGUINS, "-"),
    "residuals": (PENGUINS, "-"),
    "effects": (f"{PENGUINS} --absorb island", "-"),
}

# For each flag: a file that gives the plain file's result only with it, and its value.
MENDS_THE_READING = {
    "delimiter": (("x,y\n" + ROWS).replace(",", "!"), "!"),
    "encoding": (("x,y\n" + ROWS).encode("utf-16"), "utf-16"),
    "skip_rows": ("9,9\nx,y\n" + ROWS, "1"),
    "skip_after_header": ("x,y\n0,9\n" + ROWS, "1"),
    "skip_footer": ("x,y\n" + ROWS + "0,9\n", "1"),
    "loose_numbers": ("x,y\n" + ROWS.replace("3,5", "3 p,5"), "x"),
    "date_format": ("x,y\n02.01.1970,2\n03.01.1970,3\n04.01.1970,5\n05.01.1970,4\n06.01.1970,7\n", "%d.%m.%Y"),
}
TESTED_ALONE = {
    *("as_is", "ignore_case", "header"),  # as remedies, in tests/reading/test_remedies.py
    "no_header",
    "sheet",
    "missing",
    "quiet",
    "report",
    "animate",
    "jobs",
    "memory",
    "scheduler",
    "thousands",
    "decimal",
}


def test_every_flag_is_tested_here():
    assert {*CHANGES_THE_RESULT, *MENDS_THE_READING, *TESTED_ALONE} == {*flags_of(FitOptions), *flags_of(FitOutput)}


@pytest.mark.parametrize("name", CHANGES_THE_RESULT)
def test_a_flag_changes_the_result(cli, name):
    def printed(line):
        result = cli(f"fit {line}", status=None)
        assert result.status in (0, 3), result.err
        return re.sub(r"in \S+ s\.", "", result.out)

    line, value = CHANGES_THE_RESULT[name]
    assert printed(f"{line} {spelled(name)} {value}") != printed(line)


@pytest.mark.parametrize("name", MENDS_THE_READING)
def test_a_flag_mends_the_reading(cli, name):
    text, value = MENDS_THE_READING[name]
    plain = cli("fit - -t y --format csv", stdin=f"x,y\n{ROWS}").out
    assert cli("fit - -t y --format csv", stdin=text, status=None).out != plain
    assert cli(f"fit - -t y --format csv {spelled(name)} {value}", stdin=text).out == plain


@pytest.mark.parametrize(("flag", "slope"), [("--thousands ,", 0.001), ("--decimal ,", 1)])
def test_a_mark_settles_what_a_comma_means(cli, flag, slope):
    text = 'x,y\n"1,000",1\n"2,000",2\n"4,000",4\n'
    assert cli.fit(f"- -t y {flag}", stdin=text)["coefficients"]["x"]["estimate"] == pytest.approx(slope)


def test_no_header_and_sheet_choose_the_rows(cli):
    assert cli.fit("- -t 2 --no-header", stdin=ROWS)["rows"]["used"] == 5
    frame = pd.read_csv("humidity.csv")
    with pd.ExcelWriter("book.xlsx") as book:
        frame.to_excel(book, sheet_name="all", index=False)
        frame[:4].to_excel(book, sheet_name="few", index=False)
    assert [cli.fit(f"book.xlsx -t H {more}")["rows"]["used"] for more in ("", "--sheet few")] == [10, 4]


def test_missing_quiet_report_and_scheduler(cli):
    assert "drop --missing error" in cli.error(f"fit {PENGUINS} --missing error")
    assert "dropped 11" in cli(f"fit {PENGUINS}").err
    assert cli(f"fit {PENGUINS} --quiet --report r.html").err == ""
    assert "bill_depth_mm" in Path("r.html").read_text(encoding="utf-8")
    assert "cannot reach a Dask scheduler at nowhere://" in cli.error(f"fit {PENGUINS} --scheduler nowhere://")


def test_jobs_sets_the_threads_and_memory_sends_rows_to_disk(cli, chunked, monkeypatch):
    chunked(4000)
    pools, files = [], []
    pool, file = threads.ThreadPoolExecutor, tempfile.TemporaryFile
    monkeypatch.setattr(threads, "ThreadPoolExecutor", lambda count: pools.append(count) or pool(count))
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda: files.append(1) or file())
    cli(f"fit {PENGUINS} -s sgd --jobs 5")
    assert (set(pools), files) == ({5}, [])
    cli(f"fit {PENGUINS} -s sgd --memory 1KB")
    assert files == [1]
