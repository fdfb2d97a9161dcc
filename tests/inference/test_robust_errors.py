"""Standard errors of robust fits rest only on fits that converged."""

import numpy as np
import pandas as pd
import pytest
from awkward import awkward
from pytest import approx

from linfit.objectives import quantile_gap
from linfit.objectives.quantile_program import Proof

LINE = "t.csv -t y -x a,b --loss quantile --quantile 0.7"


def errors(record):
    return [each["std_error"] for each in record["coefficients"].values()]


def test_there_are_no_errors_if_a_neighbouring_fit_fails(cli, table, monkeypatch):
    monkeypatch.setattr(quantile_gap, "minimum", lambda rows, loss: Proof(np.zeros(rows.size), 1.0))
    record = cli.fit(LINE)
    assert record["solver"]["status"] == "converged" and errors(record) == [None] * 3
    assert any("did not converge" in each for each in record["notes"])


def test_errors_do_not_depend_on_the_solver_of_the_fit_itself(cli, table):
    assert errors(cli.fit(f"{LINE} -s subgradient --tol 1e-3")) == approx(errors(cli.fit(LINE)), rel=1e-9)


@pytest.mark.parametrize("loss", ["huber", "absolute", "quantile --quantile 0.9"])
def test_every_awkward_group_converges_with_errors_or_a_reason_for_none(cli, loss):
    groups = []
    for seed in range(300, 330):
        data = awkward(seed)
        columns = {"g": seed, "x": data.design[:, -1], "level": np.arange(len(data.y)) % 3 == 0}
        groups.append(pd.DataFrame(columns | {"y": data.y, "w": data.weights}))
    pd.concat(groups).to_csv("groups.csv", index=False)
    for record in cli.fit(f"groups.csv -f 'y ~ x + C(level)' -w w --by g --loss {loss}")["groups"].values():
        notes = " ".join(record["notes"])
        assert record["solver"]["status"] == "converged" and "did not converge" not in notes
        assert errors(record)[0] is not None or "fitted exactly" in notes


def test_solvers_that_need_hubers_scale_refuse_a_scale_of_zero(cli):
    text = "x,y\n" + "".join(f"{x},{2 * x + 9 * (x == 4)}\n" for x in range(12))
    assert "--solver irls" in cli.error("fit - -t y --loss huber -s newton", stdin=text)
    assert cli.fit("- -t y --loss huber --solver irls", stdin=text)["coefficients"]["x"]["estimate"] == approx(2)
