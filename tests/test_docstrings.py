"""The public docstrings are complete, their examples run, and docs/api.md is made from them."""

import doctest
import inspect
import re
import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import tirc

DOCS = Path(__file__).parents[1] / "docs"
api = SimpleNamespace(**runpy.run_path(str(DOCS / "make_api.py")))
PUBLIC = dict(api.public())
CALLABLES = [name for name, thing in PUBLIC.items() if callable(thing)]
WITH_EXAMPLES = [
    name
    for name in CALLABLES
    if ">>>" in (PUBLIC[name].__doc__ or "")
    or ("." not in PUBLIC[name].__qualname__ and name != "tirc.get_include")
]


def test_every_public_name_has_a_summary():
    assert not [name for name, thing in PUBLIC.items() if not any(api.parsed(thing)["Summary"])]
    attributes = [entry.name for entry in api.parsed(tirc)["Attributes"]]
    assert not [n for n in tirc.__all__ if f"tirc.{n}" not in PUBLIC and n not in attributes]


@pytest.mark.parametrize("name", CALLABLES)
def test_parameters_and_returns_are_documented(name):
    thing = PUBLIC[name]
    doc = api.parsed(thing)
    documented = [own.lstrip("*") for entry in doc["Parameters"] for own in entry.name.split(", ")]
    assert sorted(documented) == sorted(parameter.name for parameter in api.parameters(thing))
    if inspect.isfunction(thing):
        assert bool(doc["Returns"]) == (inspect.signature(thing).return_annotation is not None)


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("name", WITH_EXAMPLES)
def test_examples_run(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = "\n".join(api.parsed(PUBLIC[name])["Examples"])
    test = doctest.DocTestParser().get_doctest(text, {"np": np, "tirc": tirc}, name, None, 0)
    assert test.examples
    assert not doctest.DocTestRunner(verbose=False).run(test).failed


def test_the_reference_is_fresh():
    is_fresh = api.PAGE.read_text(encoding="utf-8") == api.page()
    assert is_fresh, "docs/api.md is stale; run: python docs/make_api.py"


def test_the_pages_that_the_code_names_exist():
    """Docstrings and messages name them. `mkdocs build --strict` checks the links between pages."""
    code = "".join(path.read_text("utf-8") for path in (DOCS.parent / "tirc").rglob("*.py"))
    for page, anchor in set(re.findall(r"docs/([\w/]+\.md)#?([\w-]*)", code)):
        headings = re.findall(r"^#+ (.*)", (DOCS / page).read_text("utf-8"), re.MULTILINE)
        anchors = [re.sub(r"[^\w -]", "", line).lower().replace(" ", "-") for line in headings]
        assert anchor in ["", *anchors], f"{page} has no heading for #{anchor}"
