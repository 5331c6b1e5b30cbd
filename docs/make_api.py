"""Writes docs/api.md from the docstrings: ``python docs/make_api.py``."""

import inspect
import re
from collections.abc import Iterator
from operator import attrgetter
from pathlib import Path

from numpydoc.docscrape import NumpyDocString, Parameter

import tirc

PAGE = Path(__file__).with_name("api.md")
HEAD = """# API

<!-- docs/make_api.py writes this page from the docstrings. -->

This is what `help()` shows. These names, and [the C and Cython surfaces](embedding.md), keep
working in later releases. Everything else is private."""
FIRST = ["evolve", "fit", "compare", "Result", "Formula", "Model", "Term", "Search", "load"]
TABLES = {"Parameters": "Parameter", "Attributes": "Attribute"}


def public() -> Iterator[tuple[str, object]]:
    """Each public module, class, function and property, by its full name, in the page's order."""
    yield "tirc", tirc
    names = dict.fromkeys([*FIRST, "TIRRegressor", "TIRClassifier", "get_include", *tirc.__all__])
    for name in [*names, "dynamics", "dynamics.System"]:
        thing = attrgetter(name)(tirc)
        if callable(thing) or inspect.ismodule(thing):
            if "." not in name:  # its module has listed it
                yield f"tirc.{name}", thing
            yield from ((f"tirc.{name}.{own}", member) for own, member in members(thing).items())


def members(thing: object) -> dict[str, object]:
    if inspect.ismodule(thing):
        return {name: getattr(thing, name) for name in thing.__all__}
    return {
        name: member
        for name, member in (vars(thing) if inspect.isclass(thing) else {}).items()
        if not name.startswith("_") and (inspect.isfunction(member) or isinstance(member, property))
    }


def parsed(thing: object) -> NumpyDocString:
    return NumpyDocString(inspect.cleandoc(thing.__doc__ or ""))


def parameters(thing: object) -> list[inspect.Parameter]:
    """Those that a user may give."""
    found = inspect.signature(thing).parameters.values()
    return [p.replace(annotation=p.empty) for p in found if p.name != "self" and p.name[0] != "_"]


def call(name: str, thing: object) -> str:
    """The signature, whose keywords are left to the table if they are many."""
    given = parameters(thing)
    if len(text := f"{name}{inspect.Signature(given)}") <= 100:
        return text
    leading = [str(p) for p in given if p.kind == p.POSITIONAL_OR_KEYWORD]
    return f"{name}({', '.join([*leading, '*', '...'])})"


def linked(text: str) -> str:
    """`docs/guide/losses.md` becomes a link."""

    def link(match: re.Match[str]) -> str:
        page, anchor = match[1], match[2] or ""
        label = (anchor[1:] or Path(page).name).replace("-", " ").replace("papers", "paper's")
        return f"[{label}]({'' if page == PAGE.stem else page + '.md'}{anchor})"

    return re.sub(r"docs/([\w/]+)\.md(#[\w-]+)?", link, text).replace("``", "`")


def table(heads: list[str], rows: list[list[str]]) -> str:
    """Without the columns that are empty."""
    kept = [i for i in range(len(heads)) if any(row[i] for row in rows)]
    lines = [heads, ["---"] * len(heads), *rows]
    return "\n".join(
        "| " + " | ".join(line[i].replace("|", r"\|") for i in kept) + " |" for line in lines
    )


def rows_of(entries: list[Parameter]) -> list[list[str]]:
    """A line of bare names runs on into the next."""
    rows, names = [], []
    for entry in entries:
        names += entry.name.split(", ")
        if entry.type or entry.desc:
            rows.append([", ".join(f"`{n}`" for n in names), entry.type, " ".join(entry.desc)])
            names = []
    return rows


def section(name: str, thing: object) -> Iterator[str]:
    doc = parsed(thing)
    yield f"{'#' * max(2, 1 + name.count('.'))} `{name}`"
    if callable(thing) and (inspect.isfunction(thing) or parameters(thing)):
        yield f"`{call(name.rpartition('.')[2], thing)}`"
    yield "\n".join(doc["Summary"])
    yield "\n".join(doc["Extended Summary"])
    for title, head in TABLES.items():
        if doc[title]:
            yield table([head, "Type", "Meaning"], rows_of(doc[title]))
    if properties := [
        [f"`{own}`", " ".join(member.__doc__.split())]
        for own, member in members(thing).items()
        if isinstance(member, property)
    ]:
        yield table(["Attribute", "Meaning"], properties)
    for title in ("Returns", "Raises", "Warns"):
        for entry in doc[title]:
            kind = f"`{entry.name}`: {entry.type}" if entry.name else f"`{entry.type}`"
            yield "\n".join([f"**{title}** {kind}.", *entry.desc])
    yield "\n".join(doc["Notes"])
    if doc["Examples"]:
        yield "\n".join(["```pycon", *doc["Examples"], "```"])


def page() -> str:
    """The page as it should be."""
    blocks = [
        block if block.startswith("```") else linked(block)
        for name, thing in public()
        if not isinstance(thing, property)
        for block in section(name, thing)
        if block
    ]
    curves = [[f"`{name}`", f"`{text}`"] for name, text in tirc.curves.items()]
    blocks += ["## `tirc.curves`", "It maps each standard curve's name to its text in `x`."]
    return "\n\n".join([HEAD, *blocks, table(["Curve", "Text"], curves)]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
