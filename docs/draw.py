"""Draw the manual's pictures again, by running the commands that it shows: python docs/draw.py"""

import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from PIL import Image

DOCS = Path(__file__).resolve().parent

for page in [DOCS.parent / "README.md", *sorted(DOCS.glob("*.md"))]:
    text = page.read_text(encoding="utf-8")
    for name in re.findall(r"!\[.*\]\((?:docs/)?pictures/(.+)\)", text):
        (command,) = re.findall(rf"(?m)^(?:\$ )?(linfit .* {re.escape(name)})$", text)
        print(name)
        with tempfile.TemporaryDirectory() as folder:
            shutil.copytree(DOCS.parent / "sample_data", Path(folder, "sample_data"))
            subprocess.run(command, shell=True, cwd=folder, capture_output=True, check=False)
            if name.endswith(".png"):  # a third of the size
                Image.open(Path(folder, name)).convert("RGB").quantize(256, Image.Quantize.FASTOCTREE).save(
                    DOCS / "pictures" / name, optimize=True
                )
            else:
                shutil.copy(Path(folder, name), DOCS / "pictures")
