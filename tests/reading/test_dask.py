"""A real Dask scheduler and two worker processes, on loopback."""

import gzip
import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import distributed
import pandas as pd
import pytest
from pytest import approx
from records import by_term, column

from linfit.fitting.steps import fit
from linfit.options.fit_options import FitOptions
from linfit.report.record import to_record


@contextmanager
def started(folder):
    def start(*arguments):
        options = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        command = [sys.executable, "-m", "dask", *arguments, *options, "--scheduler-file", "cluster.json"]
        return subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL)

    processes = [
        start("scheduler", "--port", "0"),
        *(start("worker", "--nthreads", "1", "--no-nanny") for _ in range(2)),
    ]
    try:
        for _ in range(600):
            try:
                address = json.loads((folder / "cluster.json").read_text())["address"]
                break
            except (OSError, ValueError):
                time.sleep(0.1)
        with distributed.Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=60)
        yield address, processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with started(tmp_path_factory.mktemp("cluster")) as (address, _):
        yield address


@pytest.fixture
def awkward(table, chunked, monkeypatch):
    """Many spans, some of which start inside a quoted field that looks like rows."""
    chunked(600)
    monkeypatch.setattr("linfit.reading.dask_executor.SPAN_CHUNKS", 3)
    monkeypatch.setattr("linfit.reading.text.margins.FOOTER_BYTES", 900)
    table = table.assign(g=table.g.replace("west", "west\n" + "1,2,3,x,no,1,s1,1,9\n" * 6 + "end"))
    table.to_csv("t.csv", index=False)
    table.to_parquet("t.parquet", row_group_size=50)
    Path("t.csv.gz").write_bytes(gzip.compress(Path("t.csv").read_bytes()))
    return table


@pytest.mark.parametrize(
    "options",
    [
        "t.csv --diagnostics",
        "t.csv --lasso cv",
        "t.csv --bayes -s cg",
        "t.csv --by h --cluster site",
        "t.csv -s sgd",
        "t.parquet t.csv.gz --se hc3",
        "file://{here}/t.csv",
    ],
)
def test_a_cluster_gives_the_local_answer(cli, cluster, awkward, options):
    line = f"{options.format(here=Path.cwd())} -t y -x a,b,g"
    local, remote = cli.fit(line), cli.fit(f"{line} --scheduler {cluster}")
    assert any("runs locally" in note for note in remote["notes"]) == ("sgd" in options)
    for ours, theirs in zip(*(each.get("groups", {"": each}).values() for each in (local, remote)), strict=True):
        assert theirs["rows"] == ours["rows"]
        for key in ("estimate", "std_error"):
            assert column(theirs, key) == approx(column(ours, key), rel=1e-8, nan_ok=True)
        lines = [[row["line"] for row in each.get("diagnostics", {}).get("influential", [])] for each in (ours, theirs)]
        assert lines[0] == lines[1]


def test_a_fault_has_its_true_line(cli, cluster, awkward):
    header, rows = Path("t.csv").read_text().split("\n", 1)
    Path("t.csv").write_text(f"{header}\n{rows * 5}oops,2,3,x,no,1,s1,1,9\n")  # beyond the rows that set the types
    assert cli.error(f"fit t.csv -t y -x a --scheduler {cluster}") == cli.error("fit t.csv -t y -x a")


def test_predict_writes_a_folder_of_parts(cli, cluster, awkward):
    cli("fit t.csv -t y -x a,g --save m.json")
    cli(f"predict m.json t.csv --scheduler {cluster} --output scored")
    parts = [pd.read_csv(path) for path in sorted(Path("scored").iterdir())]
    assert len(parts) > 1
    assert pd.concat(parts, ignore_index=True).equals(cli("predict m.json t.csv").csv)


def test_a_file_that_workers_cannot_see(cli, cluster):
    import fsspec

    fsspec.filesystem("memory").pipe("/only-here.csv", Path("humidity.csv").read_bytes())
    assert "a worker cannot see" in cli.error(f"fit memory://only-here.csv -t H --scheduler {cluster}")
    assert "standard input" in cli.error(f"fit - -t H --scheduler {cluster}", stdin="T,H\n1,2\n", status=2)


def test_a_killed_worker_changes_nothing_and_a_stopped_scheduler_is_an_error(cli, awkward, tmp_path, monkeypatch):
    with started(tmp_path) as (address, workers):

        def kill_midway(label, share):
            if label == "reading" and share > 0.3:
                workers[0].kill()

        record = to_record(fit(["t.csv"], FitOptions("y", features="a,b,g", scheduler=address), kill_midway).result)
        assert workers[0].poll() is not None
    assert by_term(record) == approx(by_term(cli.fit("t.csv -t y -x a,b,g")), rel=1e-12)
    monkeypatch.setattr("linfit.reading.dask_executor.CONNECT_SECONDS", 0.5)
    assert "cannot reach" in cli.error(f"fit t.csv -t y --scheduler {address}")


@pytest.mark.parametrize("options", ["", "--skip-footer 41"])
def test_workers_skip_the_same_footer(cli, cluster, awkward, options):
    clean = cli.fit("t.csv -t y -x a,g")
    with open("t.csv", "a") as file:
        file.write("\n" + "Note: a line of it\n" * 40)
    record = cli.fit(f"t.csv -t y -x a,g --scheduler {cluster} {options}")
    assert by_term(record) == approx(by_term(clean), rel=1e-12)
    assert any("skipped 4" in note for note in record["notes"])


def test_local_workers_start_from_a_script_with_no_main_guard(cli):
    Path("script.py").write_text(
        "import linfit\nprint(linfit.fit('humidity.csv', target='H', scheduler='local', jobs=1).coefficients['T'])"
    )
    environment = os.environ | {"DASK_SCHEDULER_ADDRESS": "tcp://127.0.0.1:1"}
    done = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True, env=environment, timeout=120)
    assert (float(done.stdout), done.stderr) == (approx(0.771556096571313), "")
