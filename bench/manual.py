"""Run the README, the tutorial and the recipes, and put what they print and draw into the manual.

A `text` block that directly follows a `python` block holds that block's output.
"""

import re
import shutil
from contextlib import chdir, redirect_stdout
from io import StringIO
from pathlib import Path
from tempfile import TemporaryDirectory

DOCS = Path(__file__).resolve().parents[1] / "docs"
PAGES = [DOCS.parent / "README.md", DOCS / "tutorial.md", *sorted(DOCS.glob("recipes/*.md"))]
BLOCK = re.compile(r"^(```python\n(.*?)^```\n)(\n```text\n.*?^```\n)?", re.MULTILINE | re.DOTALL)


def refresh(page):
    names = {}

    def run(block):
        with redirect_stdout(StringIO()) as printed:
            exec(block[2], names)
        lines = "\n".join(line.rstrip() for line in printed.getvalue().splitlines())
        return block[1] + (f"\n```text\n{lines}\n```\n" if block[3] else "")

    with TemporaryDirectory() as folder, chdir(folder):
        page.write_text(BLOCK.sub(run, page.read_text("utf-8")), "utf-8")
        for picture in Path().glob("*.png"):
            shutil.copy(picture, DOCS / "img")


if __name__ == "__main__":
    for page in PAGES:
        refresh(page)
