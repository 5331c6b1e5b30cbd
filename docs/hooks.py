"""Lets the site show files from outside docs/, which in a checkout are reached by links."""

import re
from pathlib import Path

DOCS = Path(__file__).resolve().parent


def on_page_markdown(markdown: str, page, **_) -> str:
    """A line that is only a link becomes its file. Other links out of docs/ become paths."""
    folder = Path(page.file.abs_src_path).resolve().parent

    def included(match: re.Match[str]) -> str:
        text = (folder / match[1]).read_text("utf-8")
        if match[1].endswith(".py"):
            return f"```python\n{text}```"
        return text.replace("](", "](../").replace("](../docs/", "](")  # the README

    def unlinked(match: re.Match[str]) -> str:
        target = (folder / match[1]).resolve()
        if target.is_relative_to(DOCS) or not target.exists():  # mkdocs checks these
            return match[0]
        return f"`{target.relative_to(DOCS.parent).as_posix()}`"

    markdown = re.sub(r"^\[[\w.]+\]\((\.\./\S+)\)$", included, markdown, flags=re.MULTILINE)
    return re.sub(r"\[[^][]+\]\((\.\./[^)\s]+)\)", unlinked, markdown)
