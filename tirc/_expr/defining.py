"""Reads the definitions of the user's own functions."""

import re
from collections.abc import Iterable, Sequence

from .._data import limits
from .curves import CURVES
from .definitions import Definition, expanded, name_of
from .functions import SPELLINGS
from .parsing import parse_quietly, tokenise
from .printing import to_text
from .tree import column, indices, nodes, replaced

_HEAD = re.compile(r"\s*(\w+)\s*\(([\w\s,]*)\)\s*=([^=]*)")
_EXAMPLE = '"softplus(u) = log(1 + exp(u))"'


def read_definitions(texts: Iterable[object]) -> tuple[Definition, ...]:
    """Reads texts such as "mm(u) = u/(K + u)". Each may call those before it."""
    found: list[Definition] = []
    for text in texts:
        if len(found) == limits.DEFINITIONS:
            raise ValueError(f"functions has at most {limits.DEFINITIONS} definitions")
        try:
            found.append(_read(text, found))
        except ValueError as error:
            raise ValueError(f"the definition {text!r:.100} is invalid: {error}") from None
    return (*found,)


def _read(text: object, earlier: Sequence[Definition]) -> Definition:
    """Reads and checks one definition. Calls of the `earlier` ones are written out."""
    head = _HEAD.fullmatch(text) if isinstance(text, str) and len(text) < 10_000 else None
    if not head:
        raise ValueError(f"it must be like {_EXAMPLE}")
    name, arguments = head[1], [argument.strip() for argument in head[2].split(",")]
    for word in (name, *arguments):
        if not word.isidentifier():
            raise ValueError(f"it must be like {_EXAMPLE}")
        if word.lower() in (*SPELLINGS, "id", "pi", "π") or (word == name and word in CURVES):
            raise ValueError(f"it hides the built-in name {word}; choose another")
    if name in map(name_of, earlier):
        raise ValueError(f"{name} is defined twice")
    if not len(arguments) == len({*arguments}) <= 2:
        raise ValueError("a function has one argument, or two different ones")
    if name in (token.text for token in tokenise(head[3], ())):
        raise ValueError("it calls itself, or has a constant of its own name")
    tree, constants = parse_quietly(head[3], arguments, earlier)
    tree, count = expanded(tree), len(arguments)
    if idle := [word for i, word in enumerate(arguments) if i not in indices(tree, "column")]:
        raise ValueError(f"it does not use its argument {idle[0]}")
    if count + len(constants) > limits.OPERANDS or len(nodes(tree)) > limits.DEFINITION_SIZE:
        raise ValueError(
            f"it has at most {limits.OPERANDS} arguments and constants together, and "
            f"{limits.DEFINITION_SIZE} names, numbers and operations"
        )
    # In the order in which its own text will be read again.
    order = indices(tree, "constant")
    found = Definition(f"{name}({', '.join(arguments)}) = {to_text(tree, arguments, constants)}")
    found.arguments, found.constants = count, tuple(constants[i] for i in order)
    found.body = replaced(tree, "constant", {i: column(count + order.index(i)) for i in order})
    return found
