"""The working that --show-steps prints can be checked by hand."""

import numpy as np
import pandas as pd
from pytest import approx


def values(step, key):
    return np.array(list(step[key].values()))


def test_textbook_steps_follow_from_the_normal_equations(cli):
    frame = pd.read_csv("humidity.csv")
    x = np.column_stack([np.ones(len(frame)), frame["T"]])
    line = "humidity.csv -t H -s gd --textbook --learning-rate 0.0001 --max-iter 5 --show-steps 3"
    record = cli.fit(f"{line} --trace t.csv", status=3)
    assert record["matrices"]["xtx"] == approx(x.T @ x)
    assert record["matrices"]["xty"] == approx(x.T @ frame.H)
    assert [step["iteration"] for step in record["steps"]] == [0, 1, 2, 3]
    traced = pd.read_csv("t.csv")[["coefficient[Intercept]", "coefficient[T]"]].to_numpy()
    w = np.zeros(2)
    for step, row in zip(record["steps"], traced, strict=False):
        gradient = x.T @ (x @ w - frame.H) / len(x)
        assert values(step, "coefficients") == approx(w)
        assert row == approx(w)
        assert values(step, "gradient") == approx(gradient)
        w = w - 0.0001 * gradient
    assert "53929" in cli(f"fit {line}", status=3).out


def test_newton_steps_follow_from_the_scaling_and_the_hessians(cli):
    frame = pd.read_csv("penguins.csv").dropna(subset=["sex", "body_mass_g"])
    record = cli.fit("penguins.csv -t sex -x body_mass_g --loss logistic --show-steps 2")
    scaling = record["matrices"]["scaling"]["body_mass_g"]
    x = np.column_stack([np.ones(len(frame)), (frame.body_mass_g - scaling["centre"]) / scaling["scale"]])
    for step, following in zip(record["steps"], record["steps"][1:], strict=False):
        w = values(step, "point")
        p = 1 / (1 + np.exp(-record["matrices"]["target_scaling"]["centre"] - x @ w))
        gradient = x.T @ (p - (frame.sex == "male")) / len(x)
        hessian = x.T * (p * (1 - p)) @ x / len(x)
        assert values(step, "gradient") == approx(gradient)
        assert step["hessian"] == approx(hessian)
        assert values(following, "point") == approx(w - np.linalg.solve(hessian, gradient))


def test_weights_and_powers_are_shown_as_written_and_survive_saving(cli, table):
    x = np.column_stack([np.ones(len(table)), table.a, table.a**2])
    record = cli.fit("t.csv -t y -x a --poly a=2 -w w --show-steps 9 --save m.json")
    assert record["matrices"]["xtx"] == approx(x.T * table.w.to_numpy() @ x)
    assert len(record["steps"]) == 2
    cli("predict m.json --at a=1")


def test_single_updates_follow_from_their_rows(cli):
    frame = pd.read_csv("humidity.csv")
    line = "humidity.csv -t H -s sgd --textbook --learning-rate 0.0001 --max-iter 2 --show-steps 2"
    updates = [each for step in cli.fit(line, status=3)["steps"][1:] for each in step["updates"]]
    w = np.zeros(2)
    for update, row in zip(updates, [*range(10), *range(10)], strict=True):
        x = np.array([1, frame["T"][row]])
        w = w - 0.0001 * (x @ w - frame.H[row]) * x
        assert update["rows"] == [row + 1]
        assert values(update, "coefficients") == approx(w)
    assert "after each update" in cli(f"fit {line}", status=3).out
