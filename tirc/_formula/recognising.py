"""Finds the TIR structure of a tree, if it has one."""

from collections import Counter
from typing import NamedTuple

from .._data import limits
from .functions import CODES, OUTER_FUNCTIONS, TERM_FUNCTIONS
from .tir import Factors, Shape, Term, Tir, make_term
from .tree import Node, contains, number_in, parts, unsigned


class _NotTirError(Exception):
    pass


class _Piece(NamedTuple):
    """A product of powers times at most one function of another. Its coefficient is left out."""

    powers: Factors = ()
    function: Shape | None = None


_Pieces = tuple[_Piece, ...]
_ONE: _Pieces = (_Piece(),)


def as_tir(tree: Node) -> Tir | None:
    """With no coefficients."""
    factors = [f for f in parts(unsigned(tree)[1], "product") if contains(f, "column")]
    readings = [("id", tree)]
    # exp and sqrt can take in a coefficient that stands before them.
    outer = factors[0] if len(factors) == 1 and factors[0].kind in ("exp", "sqrt") else tree
    if outer.kind in OUTER_FUNCTIONS:
        readings.append((outer.kind, outer.children[0]))
    for g, ratio in readings:
        try:
            above, below = _fraction(ratio)
            if common := next((p.powers for p in above + below if p.function and p.powers), None):
                divisor = (_Piece(_raised(common, -1)),)
                above, below = _times(above, divisor), _times(below, divisor)
            return Tir(_terms(above), _terms(below), g)
        except _NotTirError:
            continue
    return None


def _terms(pieces: _Pieces) -> tuple[Term, ...]:
    if any(piece.function and piece.powers for piece in pieces):
        raise _NotTirError
    return tuple(make_term(p.function or (CODES["id"], p.powers)) for p in pieces if any(p))


def _fraction(node: Node) -> tuple[_Pieces, _Pieces]:
    node = unsigned(node)[1]
    if not contains(node, "column"):
        return _ONE, _ONE
    if node.kind == "column":
        return (_Piece(((node.index, 1),)),), _ONE
    if node.kind in TERM_FUNCTIONS:
        return (_Piece((), (CODES[node.kind], _bare_product(node.children[0]))),), _ONE
    if node.kind == "power":
        return _power(node.children[0], number_in(node.children[1]))
    if node.kind not in ("sum", "product", "quotient"):
        raise _NotTirError
    above, below = _fraction(node.children[0])
    for child in node.children[1:]:
        top, bottom = _fraction(child)
        if node.kind == "sum" and bottom == below:
            above = tuple(dict.fromkeys(above + top))
        elif node.kind == "sum":
            above = tuple(dict.fromkeys(_times(above, bottom) + _times(top, below)))
            below = _times(below, bottom)
        else:
            top, bottom = (top, bottom) if node.kind == "product" else _inverted(top, bottom)
            above, below = _times(above, top), _times(below, bottom)
    return above, below


def _inverted(above: _Pieces, below: _Pieces) -> tuple[_Pieces, _Pieces]:
    if len(above) == 1 and not above[0].function:
        return _times(below, (_Piece(_raised(above[0].powers, -1)),)), _ONE
    return below, above


def _power(base: Node, exponent: float | None) -> tuple[_Pieces, _Pieces]:
    if exponent is None or abs(exponent) > limits.EXPONENT or 2 * exponent % 1:
        raise _NotTirError
    if exponent % 1:
        root = CODES["sqrt"], _raised(_bare_product(base), int(2 * exponent))
        return (_Piece((), root),), _ONE
    top, bottom = _fraction(base) if exponent > 0 else _inverted(*_fraction(base))
    above = below = _ONE
    for _ in range(abs(int(exponent))):
        above, below = _times(above, top), _times(below, bottom)
    return above, below


def _bare_product(node: Node) -> Factors:
    """Of whole powers, with no coefficient."""

    def is_bare(part: Node) -> bool:
        if part.kind in ("product", "quotient"):
            return all(map(is_bare, part.children))
        base = part.children[0] if part.kind == "power" else part
        return base.kind == "column" or number_in(base) == 1

    if not is_bare(node):
        raise _NotTirError
    ((piece,), _) = _fraction(node)
    if piece.function or not piece.powers:
        raise _NotTirError
    return piece.powers


def _raised(powers: Factors, exponent: int) -> Factors:
    return tuple((index, own * exponent) for index, own in powers)


def _times(first: _Pieces, second: _Pieces) -> _Pieces:
    def multiply(a: _Piece, b: _Piece) -> _Piece:
        powers = Counter(dict(a.powers))
        powers.update(dict(b.powers))
        if (a.function and b.function) or any(abs(k) > limits.EXPONENT for k in powers.values()):
            raise _NotTirError
        return _Piece(tuple(sorted(p for p in powers.items() if p[1])), a.function or b.function)

    if len(first) * len(second) > limits.MODEL_TERMS:
        raise _NotTirError
    return tuple(dict.fromkeys(multiply(a, b) for a in first for b in second))
