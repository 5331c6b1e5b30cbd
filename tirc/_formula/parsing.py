"""Reads a formula as a scientist types it. Python parses only its outline, and runs nothing."""

import ast
import difflib
import math
import re
import warnings
from collections.abc import Sequence
from typing import NamedTuple, NoReturn

from .._data import limits
from . import tree as trees
from .functions import FUNCTIONS, SPELLINGS
from .notation import text_symbol
from .tree import Node

_TOKEN = re.compile(
    r"(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)"
    r"|(?P<name>`(?:[^`]|``)*`|[^\s\x00-/:-@\[-^`{-\x7f−×]+)"
    r"|(?P<sign>\*\*|[-+*/^()=])|(?P<other>\S)"
)
_CONTEXT = 40  # characters shown on each side of an error


class Parsed(NamedTuple):
    tree: Node
    constants: tuple[str, ...]  # their names, in reading order


def parse(text: str, columns: Sequence[str]) -> Parsed:
    """A name that is none of the columns' is a constant."""
    if not isinstance(text, str):
        raise TypeError(f'a formula must be text, such as "a*x + b", not {text!r:.60}')
    if len(text) > limits.TEXT_LENGTH:
        raise ValueError(f"a formula has at most {limits.TEXT_LENGTH:,} characters")
    reader = _Reader(text, columns)
    tree = reader.read()
    for name in reader.constants:
        if similar := _similar_column(name, columns):
            warnings.warn(
                f"{name!r} is no column, so it is fitted as a constant; did you mean {similar!r}?",
                stacklevel=3,
            )
    return Parsed(tree, tuple(reader.constants))


def _similar_column(name: str, columns: Sequence[str]) -> str | None:
    def bare(text: str) -> str:
        return re.sub(r"[\W_]", "", text.casefold())

    own = bare(name)
    for other in columns:
        plain = bare(other)
        if own == plain or (
            min(len(own), len(plain)) > 2
            and difflib.SequenceMatcher(None, own, plain).ratio() > 0.74
        ):
            return other
    return None


class _Reader:
    def __init__(self, text: str, columns: Sequence[str]) -> None:
        self.text, self.names = text, columns
        self.columns = {f"`{name}`": i for i, name in enumerate(columns)}
        self.columns |= {name: i for i, name in enumerate(columns)}
        self.columns |= {text_symbol(name): i for i, name in enumerate(columns)}
        self.constants: dict[str, int] = {}
        self.tokens = list(_TOKEN.finditer(text))
        if len(self.tokens) > 1 and self.tokens[0].lastgroup == "name" and self.tokens[1][0] == "=":
            del self.tokens[:2]

    def read(self) -> Node:
        # In the outline, token i stands at 3·i, so that each part of it leads back to the text.
        outline = "".join(f"{self._outline(i):3}" for i in range(len(self.tokens)))
        if not outline:
            raise ValueError("the formula is empty")
        try:
            body = ast.parse(outline, mode="eval").body
        except SyntaxError as error:
            self._fail(((error.offset or len(outline) + 1) - 1) // 3, _plain(error.msg))
        except (RecursionError, MemoryError):
            raise ValueError("the formula is nested too deeply, or has too many terms") from None
        return self._convert(body, 0)

    def _outline(self, i: int) -> str:
        token = self.tokens[i]
        if token.lastgroup == "other" or token[0] == "=":
            self._fail(i, f"{token[0]!r} has no meaning here; an odd name goes in backticks")
        before = self.tokens[i - 1] if i else None
        follows_value = before and (before.lastgroup != "sign" or before[0] == ")")
        is_call = before and before.lastgroup == "name" and token[0] == "("
        if follows_value and (token.lastgroup != "sign" or token[0] == "(") and not is_call:
            self._fail(i, "an operator such as * is missing before this")
        return "v" if token.lastgroup != "sign" else token[0].replace("^", "**")

    def _convert(self, part: ast.expr, depth: int) -> Node:
        if depth > limits.DEPTH:
            self._fail(part.col_offset // 3, f"a formula is at most {limits.DEPTH} levels deep")
        match part:
            case ast.Name():
                return self._leaf(part.col_offset // 3)
            case ast.UnaryOp(op=sign):
                operand = self._convert(part.operand, depth + 1)
                return trees.negative(operand) if isinstance(sign, ast.USub) else operand
            case ast.BinOp(op=ast.Add() | ast.Sub()):
                return trees.total(self._chain(part, (ast.Add, ast.Sub), depth))
            case ast.BinOp(op=ast.Mult()):
                return trees.product(self._chain(part, (ast.Mult,), depth))
            case ast.BinOp(op=ast.Div() | ast.Pow() as sign):
                join = trees.quotient if isinstance(sign, ast.Div) else trees.power
                return join(*(self._convert(side, depth + 1) for side in (part.left, part.right)))
            case ast.Call(func=ast.Name(), args=[argument]):
                name = self.tokens[part.func.col_offset // 3][0]
                if name not in SPELLINGS:
                    known = f"a product needs a *, and the functions are {', '.join(FUNCTIONS)}"
                    self._fail(part.col_offset // 3, f"{name!r:.60} is no function; {known}")
                return trees.call(SPELLINGS[name], self._convert(argument, depth + 1))
        return self._fail(part.col_offset // 3, "a value is missing")

    def _chain(self, part: ast.expr, signs: tuple[type, ...], depth: int) -> list[Node]:
        """A long sum or product leans left, and is read without recursion."""
        links = []
        while isinstance(part, ast.BinOp) and isinstance(part.op, signs):
            links.append(part)
            part = part.left
        found = [self._convert(part, depth + 1)]
        for link in reversed(links):
            right = self._convert(link.right, depth + 1)
            found.append(trees.negative(right) if isinstance(link.op, ast.Sub) else right)
        return found

    def _leaf(self, i: int) -> Node:
        word = self.tokens[i][0]
        if self.tokens[i].lastgroup == "number":
            if not math.isfinite(float(word)):
                self._fail(i, "this number is too large")
            return trees.number(float(word))
        if word in self.columns:
            return trees.column(self.columns[word])
        if word == "pi":
            return trees.number(math.pi)
        if word in SPELLINGS:
            self._fail(i, f"the function {word} needs an argument in brackets")
        if not word.isidentifier():
            self._fail(i, f"{word:.60} is no column; they are {list(self.names[:20])}")
        if self.constants.setdefault(word, len(self.constants)) >= limits.CONSTANTS:
            self._fail(i, f"a formula has at most {limits.CONSTANTS} constants")
        return trees.constant(self.constants[word])

    def _fail(self, token: int, cause: str) -> NoReturn:
        place = self.tokens[token].start() if token < len(self.tokens) else len(self.text.rstrip())
        start = max(place - _CONTEXT, 0)
        shown = "".join(c if c.isprintable() else " " for c in self.text[start : place + _CONTEXT])
        raise ValueError(
            f"cannot read the formula at character {place + 1}: {cause}\n"
            f"  {shown}\n  {' ' * (place - start)}^"
        ) from None


def _plain(message: str) -> str:
    if "nested" in message:
        return f"a formula is at most {limits.DEPTH} levels deep"
    return message if "(" in message or ")" in message else "a value is missing"
