"""Time linfit and its peers as whole processes, in turn, and check that their answers agree.

python benchmarks/run.py [--runs N] [--large] [--folder DIR] [JOB...]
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
TALL, WIDE = ("plain", 2_000_000, 20, ".csv"), ("plain", 50_000, 500, ".csv")
FIT = "linfit fit {data} -t y --digits 12"


@dataclass
class Job:
    table: tuple
    command: str = FIT
    peers: dict = field(default_factory=dict)  # the most that linfit may take, as a share of each one's time
    megabytes: int | None = None
    seconds: float | None = None
    answer: str = SLOPE
    agreement: float = 1e-8
    large: bool = False


JOBS = {
    "tall": Job(TALL, peers={"statsmodels": 0.4, "R": 0.6, "polars": 1.25}, megabytes=300),
    "wide": Job(WIDE, peers={"statsmodels": 0.35, "R": 0.5}, megabytes=400),
    "small": Job(("plain", 200, 2, ".csv"), peers={"statsmodels": 0.4}, megabytes=200),
    "sgd": Job(TALL, f"{FIT} -s sgd", {"sgd": 0.25}, 1000, agreement=0.1),
    "lasso-cv": Job(WIDE, "linfit fit {data} -t y --lasso cv --format json", {"lasso_cv": 0.5}, 600, None, NORM, 0.1),
    "predict": Job(TALL, "linfit predict {model} {data}", {"polars_predict": 1.5}, 300, answer=LAST),
    "text-and-missing": Job(("mixed", 2_000_000, 20, ".csv")),
    "gzip": Job((*TALL[:3], ".csv.gz")),
    "stdin": Job(TALL, "cat {data} | linfit fit - -t y"),
    "parquet": Job((*TALL[:3], ".parquet")),
    "dask": Job(TALL, f"{FIT} --scheduler local"),
    "groups": Job(("groups", 1_000_000, 2, ".csv"), "linfit fit {data} -t y --by group", seconds=10),
    **{
        loss.split()[0]: Job(("plain", 200_000, 20, ".csv"), f"{FIT} --loss {loss}", seconds=10)
        for loss in ("absolute", "quantile --quantile 0.9", "huber")
    },
    "race": Job(
        (), f"linfit compare {shlex.quote(str(HERE.parent))}/sample_data/penguins.csv -t body_mass_g", seconds=4
    ),
    "tenfold": Job(("plain", 20_000_000, 20, ".csv"), megabytes=1000, large=True),
    "tenfold-sgd": Job(("plain", 20_000_000, 20, ".csv"), f"{FIT} -s sgd", megabytes=1000, large=True),
}


def prepared(table, folder):
    if not table:
        return ""
    kind, rows, columns, suffix = table
    path = folder / f"{kind}-{rows}x{columns}{suffix}"
    if suffix == ".csv.gz":
        prepared((kind, rows, columns, ".csv"), folder)
    if not path.exists():
        subprocess.run([sys.executable, HERE / "tables.py", kind, str(rows), str(columns), path], check=True)
    return shlex.quote(str(path))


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
    if name != "R":
        return shlex.join([sys.executable, str(HERE / "peers.py"), name]) + " {data}" + " {model}" * ("predict" in name)
    probe = ["Rscript", "-e", "library(data.table)"]
    if shutil.which("Rscript") and not subprocess.run(probe, capture_output=True, check=False).returncode:
        return shlex.join(["Rscript", str(HERE / "peer.R")]) + " {data}"
    print("  skipped R: it needs Rscript and data.table (Debian's r-cran-data.table)")
    return None


def verdict(value, most):
    return "" if most is None else f" ({'within' if value <= most else 'MISSES'} {most:g})"


def run(name, job, runs, folder):
    paths = {"data": prepared(job.table, folder), "model": shlex.quote(str(folder / "model.json"))}
    if "{model}" in job.command:
        measure("linfit fit {data} -t y --save {model}".format(**paths), folder)
    commands = {"linfit": job.command} | {peer: command for peer in job.peers if (command := peer_command(peer))}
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
    parser.add_argument("--large", action="store_true", help="add the jobs on a 4 GB file")
    parser.add_argument("--folder", type=Path, default=Path(tempfile.gettempdir(), "linfit-benchmarks"))
    arguments = parser.parse_args()
    if unknown := set(arguments.jobs) - set(JOBS):
        parser.error(f"no such job: {', '.join(unknown)}")
    arguments.folder.mkdir(exist_ok=True)
    sys.stdout.reconfigure(line_buffering=True)
    names = arguments.jobs or [name for name, job in JOBS.items() if arguments.large or not job.large]
    found = {name: run(name, JOBS[name], arguments.runs, arguments.folder) for name in names}
    if "tall" in found and "tenfold" in found:
        slower, larger = (big / small for big, small in zip(found["tenfold"], found["tall"], strict=True))
        print(
            f"ten times the rows: time × {slower:.1f}{verdict(slower, 11)}, "
            f"memory × {larger:.2f}{verdict(larger, 1.25)}"
        )


if __name__ == "__main__":
    main()
