"""Runs the manual's examples, and writes their outputs and pictures anew.

Use ``python docs/make_examples.py [pages]``. An example is a block of Python, or a line that is
only a link to a script. The block of text right after it holds what it prints.
"""

import io
import re
import shutil
import sys
from contextlib import chdir, redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory

DOCS = Path(__file__).resolve().parent
EXAMPLE = re.compile(
    r"^(?P<example>```python\n(?P<code>.*?)^```|\[[\w.]+\]\((?P<script>[\w./]+\.py)\))\n"
    r"(?P<output>\n```text\n.*?^```\n)?",
    re.DOTALL | re.MULTILINE,
)
PAGES = [
    page
    for page in [DOCS.parent / "README.md", *sorted(DOCS.rglob("*.md"))]
    if EXAMPLE.search(page.read_text("utf-8")) and page.name != "architecture.md"  # a fragment
]


def with_fresh_outputs(page: Path) -> str:
    """Runs a page's examples in the current folder. Its blocks build on each other."""
    names = {"__name__": "__main__"}

    def run(match: re.Match[str]) -> str:
        code = match["code"] or (page.parent / match["script"]).read_text("utf-8")
        with redirect_stdout(io.StringIO()) as printed:
            exec(code, names if match["code"] else {"__name__": "__main__"})
        output = f"\n```text\n{printed.getvalue()}```\n" if match["output"] else ""
        return f"{match['example']}\n{output}"

    return EXAMPLE.sub(run, page.read_text("utf-8"))


def refresh(page: Path) -> None:
    """Rewrites the page, and those of its pictures that its examples save."""
    with TemporaryDirectory() as folder, chdir(folder):
        page.write_text(text := with_fresh_outputs(page), "utf-8")
        for picture in map(page.parent.joinpath, re.findall(r"\]\((\S+\.png)\)", text)):
            if Path(picture.name).exists():
                shutil.copy(picture.name, picture)


if __name__ == "__main__":
    for page in [Path(name).resolve() for name in sys.argv[1:]] or PAGES:
        refresh(page)
