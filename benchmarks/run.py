"""Time linfit and its peers as whole processes, in turn, and check that their answers agree.

python benchmarks/run.py [--runs N] [--peers N] [--large] [--folder DIR] [JOB...]
"""

import argparse
import math
import os
import re
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

HERE = Path(__file__).resolve().parent
SLOPE, NORM, LAST = r"(?m)^x1 +(\S+)", r'"l1_norm": ([^,]+)', r"([^,\s]+)\s*\Z"
TALL = "tall.csv"
R_JOBS = {
    **dict.fromkeys(["lm", "glm"], "stats"),
    **dict.fromkeys(["fixest", "fepois"], "fixest"),
    "rlm": "MASS",
    **{name: name for name in ("quantreg", "data.table", "glmnet")},
}
FIT = "linfit fit {data} -t y --digits 12"


@dataclass
class Job:
    table: str
    command: str = FIT
    peers: dict = field(default_factory=dict)  # the most that linfit may take, as a share of each one's time
    megabytes: int | None = None
    seconds: float | None = None
    answer: str = SLOPE
    agreement: float = 1e-8
    large: bool = False


LASSO = "linfit fit {data} -t y --lasso cv --format json"
PANEL = f"{FIT} --absorb worker,firm,year --cluster worker"
GROUPS, LAST_GROUP = "linfit fit {data} -t y --by g --format", r"(?m)^99999,x1,([^,]+)"
JOBS = {
    "tall": Job(TALL, peers={"polars": 1.1, "statsmodels": 0.3, "lm": 0.5}, megabytes=250),
    "wide": Job("wide.csv", peers={"lm": 0.35, "statsmodels": 0.35}, megabytes=400),
    "small": Job("small.csv", peers={"statsmodels": 0.22}, megabytes=200),
    "where": Job(TALL, f"{FIT} --where 'x0 > 0'", {"unfiltered": 1.15}, agreement=0.1),
    "sgd": Job(TALL, f"{FIT} -s sgd", {"sgd": 0.12}, 800, agreement=0.5),
    "lasso-cv": Job("wide.csv", LASSO, {"lasso_cv": 0.4}, 600, answer=NORM, agreement=0.1),
    "fat": Job("fat.csv", LASSO, {"glmnet": 0.9, "lasso_cv": 1}, 400, answer=NORM, agreement=0.2),
    "predict": Job(TALL, "linfit predict {model} {data}", {"polars_predict": 1}, 300, answer=LAST),
    "logistic": Job("binary.csv", f"{FIT} --loss logistic", {"glum": 0.75, "glm": 0.3}, 700, agreement=1e-4),
    "quantile": Job(TALL, f"{FIT} --loss quantile --quantile 0.9", {"quantreg": 1}, 800, agreement=1e-5),
    "logistic-cv": Job("binary-short.csv", f"{LASSO} --loss logistic", {"glmnet": 0.75}, answer=NORM, agreement=0.02),
    "logistic-fat": Job("binary-fat.csv", f"{LASSO} --loss logistic", {"glmnet": 1.5}, 400, answer=NORM, agreement=0.5),
    "groups": Job("groups.csv", f"{GROUPS} csv", {"data.table": 1.5}, 600, answer=LAST_GROUP),
    "groups-hc1": Job("groups.csv", f"{GROUPS} csv --se hc1", {"data.table": 3}, 600, answer=LAST_GROUP),
    "groups-json": Job(
        "groups.csv", f"{GROUPS} json", {"data.table": 5}, 600, answer=r'"99999": .*?"x1": {"estimate": ([^,]+)'
    ),
    "counts": Job("counts.csv", f"{PANEL} --loss poisson", {"fepois": 1}, 900, agreement=1e-6),
    "panel": Job("panel.csv", PANEL, {"fixest": 1}, 500),
    "panel-chain": Job("panel-chain.csv", PANEL, {"fixest": 0.15}, 500, agreement=1e-5),
    "race": Job(
        "", f"linfit compare {shlex.quote(str(HERE.parent))}/sample_data/penguins.csv -t body_mass_g", seconds=4
    ),
    "huber": Job(TALL, f"{FIT} --loss huber", {"rlm": 0.5}, 800, agreement=1e-4),
    "text-and-missing": Job("mixed.csv"),
    "gzip": Job("tall.csv.gz"),
    "stdin": Job(TALL, "cat {data} | linfit fit - -t y"),
    "parquet": Job("tall.parquet"),
    "dask": Job(TALL, f"{FIT} --scheduler local"),
    "tenfold": Job("tenfold.csv", megabytes=1000, large=True),
    "tenfold-sgd": Job("tenfold.csv", f"{FIT} -s sgd", megabytes=1000, large=True),
}


def prepared(table, folder):
    if not table:
        return ""
    if table.endswith(".gz"):
        prepared(table.removesuffix(".gz"), folder)
    if not (folder / table).exists():
        subprocess.run([sys.executable, HERE / "tables.py", folder / table], check=True)
    return shlex.quote(str(folder / table))


def measure(command, folder):
    """Seconds, the peak megabytes of the largest process, and the end of the output."""
    with tempfile.TemporaryFile(dir=folder) as output, tempfile.TemporaryFile(dir=folder) as errors:
        began = time.perf_counter()
        process = subprocess.Popen(["bash", "-o", "pipefail", "-c", command], stdout=output, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.perf_counter() - began, status
        if status:
            errors.seek(0)
            sys.exit(f"failed: {command}\n{errors.read().decode()}")
        output.seek(max(output.seek(0, 2) - 1_000_000, 0))
        megabytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
        return seconds, megabytes, output.read().decode(errors="replace")


def peer_command(name):
    if name == "unfiltered":
        return FIT + " | awk '$1 == \"x1\" && !seen++ {{print $2}}'"
    if name not in R_JOBS:
        return shlex.join([sys.executable, str(HERE / "peers.py"), name]) + " {data}" + " {model}" * ("predict" in name)
    probe = ["Rscript", "-e", f"library(data.table); library({R_JOBS[name]})"]
    if shutil.which("Rscript") and not subprocess.run(probe, capture_output=True, check=False).returncode:
        return shlex.join(["Rscript", str(HERE / "peer.R"), name]) + " {data}"
    print(f"  skipped {name}: it needs Rscript, with the packages data.table and {R_JOBS[name]}")
    return None


def verdict(value, most):
    return "" if most is None else f" ({'within' if value <= most else 'MISSES'} {most:g})"


def run(name, job, runs, peers, folder):
    paths = {"data": prepared(job.table, folder), "model": shlex.quote(str(folder / "model.json"))}
    if "{model}" in job.command:
        measure("linfit fit {data} -t y --save {model}".format(**paths), folder)
    commands = {"linfit": job.command} | {
        peer: command for peer in [*job.peers][:peers] if (command := peer_command(peer))
    }
    measure(job.command.format(**paths), folder)  # warms the file and compiler caches
    rounds = [{who: measure(command.format(**paths), folder) for who, command in commands.items()} for _ in range(runs)]

    def figures(who):
        return statistics.median(each[who][0] for each in rounds), max(each[who][1] for each in rounds)

    seconds, megabytes = figures("linfit")
    print(
        f"{name}: {seconds:.2f} s{verdict(seconds, job.seconds)}, {megabytes:.0f} MB{verdict(megabytes, job.megabytes)}"
    )
    for peer in list(commands)[1:]:
        ours, theirs = re.search(job.answer, rounds[0]["linfit"][2]), re.search(LAST, rounds[0][peer][2])
        if not math.isclose(float(ours[1]), float(theirs[1]), rel_tol=job.agreement):
            sys.exit(f"{name}: linfit answers {ours[1]}, but {peer} answers {theirs[1]}")
        ratio = statistics.median(each["linfit"][0] / each[peer][0] for each in rounds)
        print(
            "  {}: {:.2f} s, {:.0f} MB; ratio {:.2f}{}".format(
                peer, *figures(peer), ratio, verdict(ratio, job.peers[peer])
            )
        )
    return seconds, megabytes


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=", ".join(JOBS))
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--peers", type=int, metavar="N", help="run only the first N peers of each job")
    parser.add_argument("--large", action="store_true", help="add the jobs on a 4 GB file")
    parser.add_argument("--folder", type=Path, default=Path(tempfile.gettempdir(), "linfit-benchmarks"))
    arguments = parser.parse_args()
    if unknown := set(arguments.jobs) - set(JOBS):
        parser.error(f"no such job: {', '.join(unknown)}")
    arguments.folder.mkdir(exist_ok=True)
    sys.stdout.reconfigure(line_buffering=True)
    names = arguments.jobs or [name for name, job in JOBS.items() if arguments.large or not job.large]
    found = {name: run(name, JOBS[name], arguments.runs, arguments.peers, arguments.folder) for name in names}
    if "tall" in found and "tenfold" in found:
        slower, larger = (big / small for big, small in zip(found["tenfold"], found["tall"], strict=True))
        print(
            f"ten times the rows: time × {slower:.1f}{verdict(slower, 11)}, "
            f"memory × {larger:.2f}{verdict(larger, 1.25)}"
        )


if __name__ == "__main__":
    main()
