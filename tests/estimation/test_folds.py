"""Cross-validation of least squares, where a training split differs from the whole."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy.optimize import lsq_linear


@pytest.mark.parametrize("penalty", ["", "--lasso cv"])
@pytest.mark.parametrize("level", ["aaa", "zzz"])
def test_a_level_in_only_one_fold_is_named_even_if_it_is_the_reference(cli, table, level, penalty):
    line = f"fit t.csv -t y -x a,g -w w --fold-column fold {penalty}"
    assert "training rows lack" not in cli(line).err
    table.assign(g=table.g.mask((table.fold == 2) & (table.a > 55), level)).to_csv("t.csv", index=False)
    assert f'1 level that their training rows lack: "g[{level}]"' in cli(line).err


def test_bounded_columns_that_are_dependent_in_training_are_all_kept(cli):
    a, b, noise = np.random.default_rng(0).normal(size=(3, 20))
    k = np.arange(20) % 2
    x = np.column_stack([a, b, np.where(k, a - b, 0)])
    y = -b + 0.1 * noise
    pd.DataFrame(x).add_prefix("x").assign(y=y, k=k).to_csv("d.csv", index=False)
    fits = [lsq_linear(x[k != fold], y[k != fold], (0, np.inf), method="bvls").x for fold in (0, 1)]
    errors = [np.mean((y - x @ fits[fold])[k == fold] ** 2) for fold in (0, 1)]
    record = cli.fit("d.csv -t y --nonnegative --no-intercept --fold-column k")
    assert record["cross_validation"]["mse"] == approx(np.mean(errors))


def test_nearly_equal_columns_are_fitted_in_every_fold(cli):
    a, apart, noise = np.random.default_rng(0).normal(size=(3, 60))
    frame = pd.DataFrame({"a": a, "b": a + 1e-5 * apart, "y": apart + 0.1 * noise, "k": np.arange(60) % 5})
    frame.to_csv("d.csv", index=False)
    plain, lasso = (cli.fit(f"d.csv -t y --fold-column k {each}") for each in ("", "--lasso 1e-12"))
    assert lasso["cross_validation"]["mse"] == approx(plain["cross_validation"]["mse"], rel=1e-5)


@pytest.mark.parametrize("penalty", ["cv", "0.1"])
def test_an_inner_fit_that_fails_is_reported(cli, table, monkeypatch, penalty):
    monkeypatch.setattr("linfit.numerics.lasso.MOST_RETURNS", -1)
    result = cli(f"fit t.csv -t y -x a,b --lasso {penalty} --fold-column fold", status=None)
    assert "folds did not converge" in result.err
