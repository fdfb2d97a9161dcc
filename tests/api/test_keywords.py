"""Every keyword answers every value with a result or a message."""

import json
import warnings
from dataclasses import asdict
from decimal import Decimal
from fractions import Fraction
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import linfit
from linfit.options.fit_options import FitOptions
from linfit.options.flag import flags_of
from linfit.options.racing import CompareOptions
from linfit.options.saved_models import PredictOptions

FRAME = pd.DataFrame({"x": [1.0, 2, 3, 5, 8, 13], "y": [2.0, 1, 4, 4, 9, 11]})
VALUES = [
    *(None, True, 0, 2, 2.0, 0.5, -1, 10**30, 10**400, float("nan"), float("inf"), 1j, Fraction(1, 2), Decimal(2)),
    *(np.int8(2), np.float32(0.5), np.longdouble(2), np.True_, np.array(2), np.datetime64("2020"), pd.NA, pd.NaT),
    *("", "x", np.str_("x"), b"x", Path("x"), object(), len, int),
    *([], [1], ["x"], [None], [["x"]], ("x", 1), {"x"}, range(2), np.ones(2), np.ones((2, 2)), FRAME, FRAME.columns),
    *({}, {"x": np.int64(2)}, {"x": None}, {"x": [1]}, {1: 2}, {None: "x"}),
]
MODEL = linfit.fit(FRAME, "y")
CALLS = {
    FitOptions: lambda options: linfit.fit(FRAME, **{"target": "y", **options}),
    CompareOptions: lambda options: linfit.compare(FRAME, **{"target": "y", "solver": "qr", **options}),
    PredictOptions: lambda options: MODEL.predict(FRAME, **options),
}
COMPANIONS = {
    **{name: {"solver": "minibatch", "max_iter": 3} for name in ("learning_rate", "batch_size", "decay", "schedule")},
    **{name: {"solver": "momentum", "max_iter": 3} for name in ("momentum", "init", "tol", "seed", "memory")},
    **{name: {"bayes": True} for name in ("prior_sd", "noise_sd", "unpenalized", "no_standardize")},
    "max_iter": {"solver": "gd"},
    "quantile": {"loss": "quantile"},
    "formula": {"target": None},
}
OWN_KEYWORDS = [
    *((FitOptions, name) for name in flags_of(FitOptions)),
    *((CompareOptions, name) for name in flags_of(CompareOptions) if name not in flags_of(FitOptions)),
    *((PredictOptions, name) for name in flags_of(PredictOptions)),
]


@pytest.mark.parametrize(("kind", "name"), OWN_KEYWORDS, ids=lambda each: getattr(each, "__name__", each))
def test_any_value_gives_a_result_or_a_message(kind, name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for value in VALUES:
        if name == "scheduler" and isinstance(value, str | Path):
            continue  # text is an address, and would be dialled
        options = {**COMPANIONS.get(name, {}), name: value}
        try:
            with warnings.catch_warnings(action="ignore", category=linfit.LinfitWarning):
                result = CALLS[kind](options)
        except linfit.LinfitError:
            continue
        record = getattr(result, "record", {})
        assert repr(json.loads(json.dumps(record, allow_nan=False))) == repr(record), value


def test_numpy_values_become_plain_ones_wherever_they_are():
    options = FitOptions(
        np.str_("y"),
        features=np.array(["x"]),
        poly={"x": np.float64(2)},
        reference={"year": np.int16(2007)},
        na=np.int64(-999),
        init=[np.float32(0.5), np.int8(1)],
        folds=5.0,
        ridge=np.longdouble(2),
        no_intercept=np.True_,
        level=None,
    )
    expected = FitOptions(
        "y",
        features=["x"],
        poly={"x": 2},
        reference={"year": "2007"},
        na=["-999"],
        init=[0.5, 1.0],
        folds=5,
        ridge=2.0,
        no_intercept=True,
    )
    assert json.dumps(asdict(options)) == json.dumps(asdict(expected))


def test_a_model_from_numpy_numbers_saves_plain_ones(tmp_path):
    linfit.fit(FRAME, "y", solver="minibatch", batch_size=np.int64(4), seed=np.int32(1)).save(tmp_path / "m.json")
    assert repr(linfit.load(tmp_path / "m.json").record["solver"]["options"]["batch_size"]) == "4"


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"folds": 2.5}, "--folds cannot be 2.5: it must be a whole number from 2"),
        ({"ridge": [1]}, r"--ridge cannot be \[1\]: it must be a number or text"),
        ({"anova": "no"}, "--anova cannot be 'no': it must be True or False"),
        ({"features": [None]}, "a list of texts"),
        ({"weights": FRAME.x}, "--weights takes"),
        ({"rigde": 1}, 'Did you mean "ridge"'),
    ],
)
def test_a_refusal_says_what_is_wanted(options, words):
    with pytest.raises(linfit.UsageError, match=words):
        linfit.fit(FRAME, "y", **options)
