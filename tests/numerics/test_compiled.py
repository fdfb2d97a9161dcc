"""The compiler, and its cache of machine code, are only ever a saving."""

import json
import subprocess
import sys

import numba
import pytest

from linfit.numerics.compiled import compiled


def double(x):
    return 2 * x


@pytest.mark.parametrize(("pattern", "content"), [("*.nbi", b""), ("*.nbi", b"\x80\x04damaged"), ("*.nbc", b"")])
def test_a_damaged_cache_does_no_harm(tmp_path, monkeypatch, pattern, content):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    compile_afresh = compiled.__wrapped__
    compile_afresh(double, "f8(f8)")
    (file,) = tmp_path.rglob(pattern)
    file.write_bytes(content)
    assert compile_afresh(double, "f8(f8)")(4.0) == 8


def without_numba(line):
    program = "import sys; sys.modules['numba'] = None; from linfit.cli.main import main; main()"
    return subprocess.run([sys.executable, "-c", program, *line.split()], capture_output=True, text=True, check=False)


@pytest.mark.parametrize("loss", ["squared", "poisson"])
def test_python_takes_the_steps_that_compiled_loops_take(cli, loss):
    line = f"compare humidity.csv -t H --loss {loss} -s sgd,adam:batch_size=2,saga,svrg,cd --max-iter 5 --format json"
    plain = without_numba(line)
    assert "not compiled" in plain.stderr
    for ours, theirs in zip(json.loads(plain.stdout)["runs"], cli(line).json["runs"], strict=True):
        assert ours["coefficients"] == pytest.approx(theirs["coefficients"], rel=1e-9)


def test_a_table_too_large_for_python_s_loops_names_the_extra(cli):
    cli("simulate --rows 20000 --columns 10 -o d.csv")
    refused = without_numba("fit d.csv -t y -s sgd")
    assert refused.returncode == 1
    assert "numba>=" in refused.stderr
    assert without_numba("fit d.csv -t y -s gd").returncode == 0
