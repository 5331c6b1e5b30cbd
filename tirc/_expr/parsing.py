"""Reads a formula as a scientist types it, into tokens and a tree, and refuses likely slips.

Python parses only its outline, and runs nothing.
"""

import ast
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Sequence
from functools import cache, lru_cache
from itertools import pairwise
from typing import NamedTuple, NoReturn

from .._data import limits
from .._data.dataset import Schema
from .._data.frames import are_placeholders
from .._data.labels import PAIRED, free_name
from . import tree as trees
from .curves import CURVES
from .definitions import Definition, Part, name_of, without_parts
from .functions import FUNCTIONS, SPELLINGS, UNRESERVED
from .printing import text_symbol
from .slips import Slips
from .tree import Node

_BACKTICKS = "an odd name goes in backticks"
_ADVICE = {
    **dict.fromkeys("[]{}", f"write round brackets, and {_BACKTICKS}"),
    **dict.fromkeys("=~", "write the right side alone"),
    **dict.fromkeys("<>", "for a condition such as x > c, write step(x - c)"),
    "|": "write abs(...)",
    "\\": "write exp(x) and a/b, not LaTeX",
    ".": "put a name that has a dot in backticks, and write exp(x), not lib.exp(x)",
}
_CONTEXT = 40  # characters shown on each side of an error
_LEFT_SIDE = re.compile(r"\s*(`(?:[^`]|``)*`|[^\W\d]\w*)\s*(?:(\([\w\s,;]*\))\s*)?[=~]")
_TRANSFORMS = {*SPELLINGS, "log2", "log1p", "lg", "expm1", "cbrt", "logit", "probit"}
_ACTIVATIONS = {"sigmoid", "expit", "softplus", "relu"}
# Functions that tirc lacks, and that nobody means as the name of a form's part.
_LACKING = {*_TRANSFORMS, *_ACTIVATIONS, "sign", "pow", "sinc", "erfc", "cot"}
_TOKEN = re.compile(
    r"(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)"
    r"|(?P<euler>(?:np|numpy|math)\.e\b)"
    # A line that starts with an operator goes on with the formula.
    r"|(?P<comment>#(?s:.*?)(?=\n[ \t]*[-+*/]|\Z))"
    r"|(?P<table>[^\W\d]\w*\[(?:`[^`]*`|[^][`])+\])"
    r"|(?:(?:np|numpy|math)\.)?(?P<name>`(?:[^`]|``)*`|[^\s\x00-/:-@\[-^`{-\x7f]+)"
    r"|\.?(?P<sign>\*\*|[-+*/^(),])|(?P<other>\S)"
)
_PAIR = re.compile(r"((?:`[^`]*`|[^`,])+),(.+)", re.DOTALL)
_SIGNS = dict.fromkeys("−–", "-") | dict.fromkeys("×·⋅∗∙", "*") | dict.fromkeys("÷∕", "/")
_INSIDE_A_WORD = re.compile(f"([{''.join(_SIGNS)}]|⁻?[⁰¹²³⁴-⁹]+)")


class Parsed(NamedTuple):
    tree: Node
    constants: tuple[str, ...]  # their names, in reading order; a table's values have one name


class _Source(NamedTuple):
    """Holds a formula's text, and all that says what its names mean."""

    text: str
    schema: Schema
    declared: frozenset[str] = frozenset()
    defined: tuple[Definition, ...] = ()
    takes_parts: bool = False


def parse(
    text: str,
    columns: Schema | Sequence[str],
    declared: Iterable[str] = (),
    defined: Sequence[Definition] = (),
    takes_parts: bool = False,
) -> Parsed:
    """Parses a formula, in which a name that is no column's is a constant.

    A name that looks like a slip is refused, unless it is `declared`.
    """
    _check_text(text)
    schema = columns if isinstance(columns, Schema) else Schema((*columns,))
    # Labels such as 1 and 1.0 are equal as keys, but not as names.
    read = _parse.__wrapped__ if schema.categories else _parse
    return read(_Source(text, schema, frozenset(declared), (*defined,), takes_parts))


@lru_cache(maxsize=64)  # a loop of small fits has one text
def _parse(source: _Source) -> Parsed:
    reader = _Reader(source)
    reader.refuse_unquoted_columns()
    tree = reader.read()
    reader.refuse_slips(without_parts(tree))
    return Parsed(tree, tuple(reader.constants))


def indexing_columns(text: str, names: Sequence[str]) -> list[tuple[int, ...]]:
    """Lists the columns, or pairs of them, that index a constant, as site does in a[site]."""
    _check_text(text)
    words = (token.text for token in _plain_tokens(text) if token.kind == "table")
    found = {_category_in(word, names) for word in words if word not in names}
    return sorted(found - {()})


def _category_in(word: str, names: Sequence[str]) -> tuple[int, ...]:
    """Returns the columns in the brackets of a word such as a[site] or k[drug, strain], if any."""
    inner = word.partition("[")[2][:-1].strip()
    known = {s: i for i, name in enumerate(names) for s in (name, text_symbol(name), f"`{name}`")}
    pair = None if inner in known else _PAIR.fullmatch(inner)
    words = [each.strip() for each in pair.groups()] if pair else [inner]
    found = tuple(known[each] for each in words if each in known)
    return found if len({*found}) == len(words) else ()


def calls_the_column_x(text: str, columns: Sequence[str], declared: Container[str] = ()) -> bool:
    """Tells whether x stands for the one column, which has no name. Then x0 is a constant."""
    _check_text(text)
    is_bare = len(columns) == 1 and are_placeholders(columns) and "x" not in declared
    return is_bare and any(token.text == "x" for token in _plain_tokens(text))


def _check_text(text: str) -> None:
    if not isinstance(text, str):
        raise TypeError(f'a formula must be text, such as "a*x + b", not {text!r:.60}')
    if len(text) > limits.TEXT_LENGTH:
        raise ValueError(f"a formula has at most {limits.TEXT_LENGTH:,} characters")


def parse_quietly(text: str, columns: Sequence[str], defined: Sequence[Definition] = ()) -> Parsed:
    """Parses a formula without looking for slips."""
    reader = _Reader(_Source(text, Schema(tuple(columns)), defined=(*defined,)))
    return Parsed(reader.read(), tuple(reader.constants))


@cache
def parse_curve(name: str) -> Parsed:
    """Parses a standard curve, as a formula of column 0."""
    return parse_quietly(CURVES[name].text, ["x"])


@cache
def _constants_of_curves() -> frozenset[str]:
    return frozenset(name for curve in CURVES for name in parse_curve(curve).constants)


class _Reader:
    """Reads one formula: from text to tokens, to an outline that Python parses, to a tree."""

    def __init__(self, source: _Source) -> None:
        self.text, self.schema, self.declared, defined, self.takes_parts = source
        self.defined = {name_of(each): each for each in defined}
        columns = self.names = self.schema.columns
        self.columns = {f"`{name}`": i for i, name in enumerate(columns)}
        self.columns |= {name: i for i, name in enumerate(columns)}
        self.columns |= {text_symbol(name): i for i, name in enumerate(columns)}
        if calls_the_column_x(self.text, columns, self.declared):
            self.columns = {"x": 0}
        self.constants: list[str] = []  # the name of each, which a table's values have in common
        self.leaves: dict[tuple[str, object], int] = {}  # their indices, by name and label
        self.tables: dict[str, Node] = {}
        self.typed: dict[str, int] = {}  # the first token of each constant that no curve brought
        self.bases: dict[int, bool] = {}  # for each e^…, whether its exponent has a column
        self.tokens = tokenise(self.text, self.columns)
        self.words = [token.text for token in self.tokens]
        self.called = [a for a, b in pairwise(self.words) if b == "("]
        self.uses = Counter(name for word in self.called for name in self._own_constants(word))
        self.numbered: Counter[str] = Counter()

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

    def refuse_unquoted_columns(self) -> None:
        """Refuses an odd column name that lacks its backticks.

        Otherwise Air.Flow would be a puzzling error, and Air-Flow two constants.
        """
        starts = {token.position: i for i, token in enumerate(self.tokens)}
        for name in (n for n in self.names if n and not n.isidentifier() and n in self.text):
            for match in re.finditer(rf"{re.escape(name)}(?!\w)", self.text):
                inside = [starts[k] for k in range(*match.span()) if k in starts]
                is_quoted = match.start() not in starts or self.words[inside[0]].startswith("`")
                if not is_quoted and any(map(self._is_unknown, inside)):
                    self._fail(inside[0], f"put this name in backticks: {text_symbol(name):.80}")

    def refuse_slips(self, tree: Node) -> None:
        """Refuses a constant whose name was likely meant as a column, as e or as pi."""
        for i, has_column in self.bases.items():
            # The e of e^n + x^n is a constant, and E^x may be an efficiency.
            is_mixed = self.words[i] in self.typed
            if is_mixed or not has_column or self.words[i] == "E":
                self._refuse(i, "Euler's number", "exp(...)")
        slips = Slips(tree, self.constants, self.names, _constants_of_curves())
        for name, i in self.typed.items():
            if name == "Pi" and name not in self.declared:
                self._refuse(i, "3.14159...", "pi")
            if name not in self.declared and (meant := slips.meant_by(name)):
                self._refuse(i, meant, "that")

    def _refuse(self, i: int, meant: str, spelling: str) -> NoReturn:
        self._fail(
            i,
            f"{self.words[i]!r} is no column. If it stands for {meant}, write {spelling}. If it is "
            "a constant, rename it, or list it in fit's start, fixed or bounds",
        )

    def _is_unknown(self, i: int) -> bool:
        """Tells whether token i is not yet known as a column, a constant, a function or a sign."""
        kind, word, _ = self.tokens[i]
        is_known = word in self.columns or word in self.declared or word.lower() in SPELLINGS
        return kind in ("other", "table") or (kind == "name" and not is_known)

    def _outline(self, i: int) -> str:
        """Returns what Python sees of token i: its sign, or "v" for any value or name."""
        token = self.tokens[i]
        if token.kind == "other":
            advice = _ADVICE.get(token.text, _BACKTICKS)
            self._fail(i, f"{token.text!r} has no meaning here; {advice}")
        before = self.tokens[i - 1] if i else None
        follows_value = before and (before.kind != "sign" or before.text == ")")
        is_call = before and before.kind == "name" and token.text == "("
        if follows_value and (token.kind != "sign" or token.text == "(") and not is_call:
            self._fail(i, "an operator such as * is missing before this")
        return "v" if token.kind != "sign" else token.text.replace("^", "**")

    def _convert(self, part: ast.expr, depth: int) -> Node:
        """Converts a part of the outline's syntax tree to a node."""
        i = part.col_offset // 3  # its first token
        if depth > limits.DEPTH:
            self._fail(i, f"a formula is at most {limits.DEPTH} levels deep")
        match part:
            case ast.Name():
                return self._leaf(i)
            case ast.UnaryOp(op=sign):
                operand = self._convert(part.operand, depth + 1)
                return trees.negative(operand) if isinstance(sign, ast.USub) else operand
            case ast.BinOp(op=ast.Add() | ast.Sub()):
                return trees.total(self._chain(part, (ast.Add, ast.Sub), depth))
            case ast.BinOp(op=ast.Mult()):
                return trees.product(self._chain(part, (ast.Mult,), depth))
            case ast.BinOp(op=ast.Pow(), left=ast.Name()) if self._is_e(part.left.col_offset // 3):
                return self._exponential(part.left.col_offset // 3, part.right, depth)
            case ast.BinOp(op=ast.Div() | ast.Pow() as sign):
                join = trees.quotient if isinstance(sign, ast.Div) else trees.power
                return join(*(self._convert(side, depth + 1) for side in (part.left, part.right)))
            case ast.Call(func=ast.Name(), args=[_, *_], keywords=[]):
                arguments = [self._convert(argument, depth + 1) for argument in part.args]
                return self._call(part.func.col_offset // 3, arguments)
            case ast.Tuple():
                self._fail(i, "only min and max take a comma; decimals take a point")
        return self._fail(i, "a value is missing")

    def _is_e(self, i: int) -> bool:
        is_free = self.words[i] in ("e", "E") and self._is_unknown(i)
        return is_free or self.tokens[i].kind == "euler"

    def _exponential(self, i: int, part: ast.expr, depth: int) -> Node:
        """Reads e^u as exp(u), and notes the e for `refuse_slips`."""
        exponent = self._convert(part, depth + 1)
        if self.tokens[i].kind == "name":
            self.bases[i] = trees.contains(exponent, "column")
        return trees.call("exp", exponent)

    def _call(self, i: int, arguments: list[Node]) -> Node:
        """Builds the call of the function, definition, curve or part that token i names."""
        name = self.words[i]
        function = SPELLINGS.get(name.lower())
        if own := self.defined.get(name):
            if len(arguments) == own.arguments:
                arguments += self._brought(i).values()
            if len(arguments) != own.operands:
                self._fail(i, f"{name} takes the arguments of {own:.100}")
            return trees.call(own, *arguments)
        if not (function or name in CURVES):
            if self.takes_parts and name.isidentifier() and name not in {*self.columns, *_LACKING}:
                if self.words.count(name) > self.called.count(name):
                    self._fail(i, f"{name} is both a part and a constant; a product needs a *")
                return trees.call(Part(f"{name}()"), *arguments)
            others = "those of tirc.curves, and your own in functions"
            known = f"the functions are {', '.join(FUNCTIONS)}, {others}"
            self._fail(i, f"{name!r:.60} is no function; a product needs a *, and {known}")
        if len(arguments) != (count := FUNCTIONS[function].arguments if function else 1):
            self._fail(i, f"{name} takes {'one argument' if count == 1 else 'two arguments'}")
        return trees.call(function, *arguments) if function else self._curve(i, arguments[0])

    def _own_constants(self, word: str) -> Sequence[str]:
        """Returns the names of the constants that a curve or a defined function brings."""
        own = self.defined.get(word) or (parse_curve(word) if word in CURVES else None)
        return own.constants if own else ()

    def _brought(self, i: int) -> dict[int, Node]:
        """Adds the constants that the call at token i brings, and returns them by index.

        A constant whose name stands elsewhere in the text too gets a number.
        """
        leaves = {}
        for index, name in enumerate(self._own_constants(self.words[i])):
            if self.uses[name] > 1 or (name in self.words and name not in self.columns):
                self.numbered[name] += 1
                name += f"{'_' if name[-1].isdigit() else ''}{self.numbered[name]}"
            name = free_name(name, [*self.names, *self.words, *self.constants])
            leaves[index] = self._constant(i, name)
        return leaves

    def _curve(self, i: int, argument: Node) -> Node:
        tree = trees.replaced(parse_curve(self.words[i]).tree, "constant", self._brought(i))
        tree = trees.replaced(tree, "column", {0: argument})
        if len(trees.nodes(tree)) > limits.TEXT_LENGTH // 10:
            self._fail(i, "these curves within curves make the formula too long")
        return tree

    def _chain(self, part: ast.expr, signs: tuple[type, ...], depth: int) -> list[Node]:
        """Returns the operands of a sum or a product.

        A long one leans left, and is read without recursion.
        """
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
        word = self.words[i]
        if self.tokens[i].kind == "number":
            if not math.isfinite(float(word)):
                self._fail(i, "this number is too large")
            return trees.number(float(word))
        if self.tokens[i].kind == "euler":
            return trees.number(math.e)
        if self.tokens[i].kind == "table":
            return self._table(i)
        if word in self.columns:
            return trees.column(self.columns[word])
        if word in ("pi", "PI", "π") and word not in self.declared:
            return trees.number(math.pi)
        if (word in SPELLINGS and word not in UNRESERVED) or word in self.defined:
            self._fail(i, f"the function {word} needs an argument in brackets")
        if not word.isidentifier():
            self._fail(i, f"{word:.60} is no column; they are {list(self.names[:20])}")
        # Where x is the column, a constant x0 must not print as that column does.
        name = free_name(word, [*self.names, *self.words]) if word in self.names else word
        self.typed.setdefault(name, i)
        return self._constant(i, name)

    def _table(self, i: int) -> Node:
        """Reads a token such as a[site], which has a constant for each label."""
        name, names = self.words[i].partition("[")[0], self.schema.names
        if not (sources := _category_in(self.words[i], names)):
            known = list(names[:20])
            self._fail(i, f"the brackets must hold a column of labels, or two, among {known}")
        own_column = PAIRED.join(names[index] for index in sources) + "[]"
        codes = next((k for k in self.schema.coded if self.names[k] == own_column), None)
        labelled = {index for each in self.schema.categories for index in each.sources}
        plain = [names[index] for index in sources if index not in labelled]
        if codes is None and not plain:
            self._fail(i, "in this search a category has 0/1 factors; write those")
        if codes is None:
            self._fail(i, f"{plain[0]!r:.60} is no category here; give it a categorical type")
        if name in self.columns or name in self.words:
            self._fail(i, f"{name} is also a column or a plain constant; give this another name")
        if name not in self.tables:
            labels = self.schema.coded[codes].labels
            self.tables[name] = trees.table(codes, [self._constant(i, name, k) for k in labels])
        if self.tables[name].children[0].index != codes:
            self._fail(i, f"{name} already goes by another column; give this another name")
        return self.tables[name]

    def _constant(self, i: int, name: str, label: object = None) -> Node:
        """Returns the constant of this name and label, which is added if it is new."""
        index = self.leaves.setdefault((name, label), len(self.leaves))
        if index == len(self.constants):
            self.constants.append(name)
        if index >= limits.CONSTANTS:
            self._fail(i, f"a formula's constants have at most {limits.CONSTANTS:,} values")
        return trees.constant(index)

    def _fail(self, token: int, cause: str) -> NoReturn:
        """Raises an error that shows the text, with a caret under the token."""
        is_at_end = token >= len(self.tokens)
        position = len(self.text.rstrip()) if is_at_end else self.tokens[token].position
        start = max(position - _CONTEXT, 0)
        excerpt = self.text[start : position + _CONTEXT]
        shown = "".join(sign if sign.isprintable() else " " for sign in excerpt)
        raise ValueError(
            f"cannot read the formula at character {position + 1}: {cause}\n"
            f"  {shown}\n  {' ' * (position - start)}^"
        ) from None


def _plain(message: str) -> str:
    """Rewords a syntax error of Python's for a formula."""
    if "nested" in message:
        return f"a formula is at most {limits.DEPTH} levels deep"
    return message if "(" in message or ")" in message else "a value is missing"


class Token(NamedTuple):
    kind: str  # number, euler, table, name, sign or other
    text: str
    position: int


def tokenise(text: str, columns: Container[str]) -> list[Token]:
    """Splits a formula into tokens.

    It leaves out a comment, and a left side such as "y =", "y ~" or "f(x) =".
    """
    left = _LEFT_SIDE.match(text)
    if left and left[2] and left[1].lower() in _TRANSFORMS:
        side = left[1] + left[2]
        raise ValueError(
            f"the left side {side:.60} would not be applied to y. Write the right side alone, and "
            f"pass the values of {side:.60} as y; or solve for y, as in y = exp(a + b*x)"
        )
    return list(_tokens(text, left.end() if left else 0, columns))


@lru_cache(maxsize=64)
def _plain_tokens(text: str) -> tuple[Token, ...]:
    return (*tokenise(text, ()),)


def _tokens(text: str, position: int, columns: Container[str]) -> Iterator[Token]:
    """Yields the tokens from a position on. It splits a word at a typeset sign, as in a×b."""
    while match := _TOKEN.search(text, position):
        kind = match.lastgroup or "other"
        word, start, position = match[kind], match.start(kind), match.end()
        if kind == "comment":
            continue
        is_whole = kind != "name" or word in columns or word.startswith("`")
        if is_whole or not (sign := _INSIDE_A_WORD.search(word)):
            yield Token(kind, word, start)
        elif sign.start():
            yield Token(kind, word[: sign.start()], start)
            position = start + sign.start()
        else:
            yield from _typeset(sign[0], start)
            position = start + sign.end()


def _typeset(sign: str, position: int) -> Iterator[Token]:
    """Yields the plain tokens for a typeset sign or a superscript."""
    yield Token("sign", _SIGNS.get(sign, "^"), position)
    if sign.startswith("⁻"):
        yield Token("sign", "-", position)
    if sign not in _SIGNS:
        yield Token("number", unicodedata.normalize("NFKC", sign.lstrip("⁻")), position)
