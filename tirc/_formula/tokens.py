"""Splits a formula's text into tokens, and reads the spellings of papers and other languages."""

import re
import unicodedata
from collections.abc import Container, Iterator
from typing import NamedTuple

_LEFT_SIDE = re.compile(r"\s*(?:`(?:[^`]|``)*`|[^\W\d]\w*)\s*(?:\([\w\s,;]*\)\s*)?[=~]")
_TOKEN = re.compile(
    r"(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)"
    r"|(?:(?:np|numpy|math)\.)?(?P<name>`(?:[^`]|``)*`|[^\s\x00-/:-@\[-^`{-\x7f]+)"
    r"|\.?(?P<sign>\*\*|[-+*/^(),])|(?P<other>\S)"
)
_SIGNS = dict.fromkeys("−–", "-") | dict.fromkeys("×·⋅∗∙", "*") | dict.fromkeys("÷∕", "/")
_INSIDE_A_WORD = re.compile(f"([{''.join(_SIGNS)}]|⁻?[⁰¹²³⁴-⁹]+)")


class Token(NamedTuple):
    kind: str  # number, name, sign or other
    text: str
    place: int


def tokenise(text: str, columns: Container[str]) -> list[Token]:
    """Without a left side, such as "y =", "y ~" or "f(x) ="."""
    left = _LEFT_SIDE.match(text)
    return list(_tokens(text, left.end() if left else 0, columns))


def _tokens(text: str, place: int, columns: Container[str]) -> Iterator[Token]:
    while match := _TOKEN.search(text, place):
        kind = match.lastgroup or "other"
        word, start, place = match[kind], match.start(kind), match.end()
        is_whole = kind != "name" or word in columns or word.startswith("`")
        if is_whole or not (sign := _INSIDE_A_WORD.search(word)):
            yield Token(kind, word, start)
        elif sign.start():
            yield Token(kind, word[: sign.start()], start)
            place = start + sign.start()
        else:
            yield from _typeset(sign[0], start)
            place = start + sign.end()


def _typeset(sign: str, place: int) -> Iterator[Token]:
    yield Token("sign", _SIGNS.get(sign, "^"), place)
    if sign.startswith("⁻"):
        yield Token("sign", "-", place)
    if sign not in _SIGNS:
        yield Token("number", unicodedata.normalize("NFKC", sign.lstrip("⁻")), place)
