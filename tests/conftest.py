import io
import json
import shlex
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from linfit.cli.main import run

SAMPLES = Path(__file__).parent.parent / "sample_data"
QUICK = (
    *("api/test_api", "api/test_model", "design/test_formula", "fitting/test_likelihood_fits"),
    *("inference/test_questions", "numerics/test_beta", "numerics/test_lasso", "numerics/test_twofold"),
    *("objectives/test_likelihood", "race/test_batches", "reading/test_dialect", "reading/test_shapes"),
    *("summary/test_accuracy", "summary/test_summary"),
)


def pytest_collection_modifyitems(items):
    for item in items:
        if f"{item.path.parent.name}/{item.path.stem}" in QUICK:
            item.add_marker("quick")


@dataclass
class Result:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out, parse_constant=pytest.fail)

    @property
    def csv(self):
        return pd.read_csv(io.StringIO(self.out))


class Command:
    """Runs linfit in this process, in a folder that holds the sample data."""

    def __init__(self, capture, monkeypatch):
        self._capture, self._monkeypatch = capture, monkeypatch

    def __call__(self, line, stdin=b"", status=0):
        data = stdin.encode() if isinstance(stdin, str) else stdin
        self._monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
        self._capture.readouterr()
        result = Result(run(shlex.split(line)), *self._capture.readouterr())
        assert status is None or result.status == status, result.err
        return result

    def fit(self, line, **more):
        return self(f"fit {line} --format json", **more).json

    def error(self, line, status=1, **more):
        """The one line that a refusal prints."""
        result = self(line, status=status, **more)
        assert result.out == ""
        assert result.err.startswith("error: ")
        assert result.err.count("\n") == 1
        return result.err


@pytest.fixture
def cli(tmp_path, capsys, monkeypatch):
    for sample in SAMPLES.glob("*.csv"):
        shutil.copy(sample, tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")
    return Command(capsys, monkeypatch)


@pytest.fixture
def chunked(monkeypatch):
    """Sets the size of chunks, so that a small file has many."""

    def choose(size):
        for name in ("design.selection.CHUNK_BYTES", "model.predict.CHUNK_BYTES", "reading.sample.SAMPLE_BYTES"):
            monkeypatch.setattr(f"linfit.{name}", size)
        monkeypatch.setattr("linfit.design.selection.BYTES_PER_COLUMN", 0)

    return choose


@pytest.fixture
def table(cli):
    """Writes t.csv: correlated columns of mixed scale, two factors, weights, clusters and folds."""
    random, count = np.random.default_rng(1), 240
    a = random.normal(50, 10, count)
    frame = pd.DataFrame(
        {
            "a": a,
            "b": 0.001 * (a + random.normal(0, 12, count)),
            "c": random.uniform(100, 9000, count),
            "g": random.choice(["north", "south", "west"], count),
            "h": random.choice(["no", "yes"], count),
            "w": random.uniform(0.2, 3, count),
            "site": [f"s{each}" for each in random.integers(0, 40, count)],
            "fold": random.integers(1, 6, count),
        }
    )
    noise = random.standard_t(5, count) * a / 25
    frame["y"] = 40 + 0.7 * a - 150 * frame.b + 4 * (frame.g == "west") + 0.05 * a * (frame.h == "yes") + noise
    frame.to_csv("t.csv", index=False)
    return frame
