"""The manual's commands run, and print what the manual shows."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"))


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "(?:console|python)")], ids=lambda page: page.name
)
def test_examples(page, tmp_path):
    shutil.copytree(ROOT / "sample_data", tmp_path / "sample_data")
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    options = {
        "cwd": tmp_path,
        "env": os.environ | {"PATH": path, "COLUMNS": "80", "PYTHONUTF8": "1"},
        "encoding": "utf-8",
    }
    for command, shown in re.findall(r"(?m)^\$ (.*)\n((?:(?!\$ ).*\n)*)", "".join(blocks(page, "console"))):
        command = command if shutil.which("jq") else command.partition("| jq")[0]
        done = subprocess.run(["bash", "-o", "pipefail", "-c", command], capture_output=True, check=False, **options)
        status = 1 if "error:" in shown else 3 if re.search("NOT CONVERGED|diverged", shown) else 0
        assert done.returncode == status, (command, done.stderr)
        pattern = "".join(r"(.*\n)*" if line == "..." else re.escape(f"{line}\n") for line in shown.splitlines())
        assert not shown or re.fullmatch(pattern, done.stdout + done.stderr), (command, done.stdout, done.stderr)
    for program in blocks(page, "python"):
        subprocess.run([sys.executable, "-W", "error::RuntimeWarning", "-c", program], check=True, **options)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\(([\w./-]+)(?:#([\w-]+))?\)", page.read_text(encoding="utf-8")):
        assert (page.parent / file).exists()
        assert (
            not anchor or f"# {anchor.replace('-', ' ')}\n" in (page.parent / file).read_text(encoding="utf-8").lower()
        )
