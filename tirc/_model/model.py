"""`Model`: a formula that knows its columns' names, and all that a user does with one."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._data import limits
from .._data.arrays import Floats
from .._data.inputs import default_names, read_features, read_names
from .._data.table import read_table
from .._fit.fitting import Fitter, relative_errors
from .._fit.simplify import without_noise
from .._formula import export
from .._formula.latex import to_latex
from .._formula.notation import to_text
from .._formula.tir import OUTER_FUNCTIONS, Term, Tir, evaluate, shapes, used_columns
from . import storage
from .storage import Document, FilePath, listed


@dataclass(frozen=True, init=False, repr=False)
class Model(Tir):
    """The immutable formula ``g((intercept + sum(p)) / (1 + sum(q)))``.

    `r2` is its R² on all the rows that it was fitted to, or None if it was built by hand.
    """

    feature_names: tuple[str, ...] | None = None
    r2: float | None = None

    def __init__(
        self,
        p: Iterable[Term],
        q: Iterable[Term] = (),
        g: str = "id",
        intercept: float = 0.0,
        feature_names: Iterable[object] | None = None,
    ) -> None:
        vars(self).update(
            p=_read_terms("p", p),
            q=_read_terms("q", q),
            g=limits.one_of("outer function", g, OUTER_FUNCTIONS),
            intercept=limits.real_number("intercept", intercept),
            feature_names=None if feature_names is None else read_names(feature_names),
            r2=None,
        )
        if len(self.p + self.q) > limits.MODEL_TERMS:
            raise ValueError(f"a model has at most {limits.MODEL_TERMS:,} terms")
        if self.feature_names is not None and _width(self) > len(self.feature_names):
            raise ValueError(
                f"a term uses column {_width(self) - 1}, "
                f"but there are {len(self.feature_names)} feature_names"
            )

    def predict(self, X: Any) -> Floats:
        """One value per row. A frame's columns are matched by name, an array's by position."""
        values = evaluate(self, read_features_for(self, X)[0])
        if undefined := np.count_nonzero(~np.isfinite(values)):
            warnings.warn(
                f"the formula has no finite value on {undefined} of {len(values)} rows",
                RuntimeWarning,
                stacklevel=2,
            )
        return values

    def refit(self, X: Any, y: Any, sample_weight: Any = None) -> "Model":
        """A new model with these terms, and the coefficients that fit this data best."""
        matrix, names = read_features_for(self, X)
        table = read_table(matrix, y, sample_weight)
        fitter = Fitter([self], table, table.box, refine=True)
        for term, shape in zip(self.p + self.q, shapes(self), strict=True):
            if undefined := np.count_nonzero(~np.isfinite(fitter.columns[shape])):
                raise ValueError(
                    f"the term {term_text(term, names)} is undefined or infinite "
                    f"on {undefined} of {len(table.y)} rows"
                )
        fitted = without_noise(fitter.fit(self), fitter)
        return scored_model(fitted, names, 1 - relative_errors([fitted], table)[0])

    def to_sympy(self) -> Any:
        """A SymPy expression, with one plain `Symbol` for each column name."""
        return export.to_sympy(self, _names(self))

    def to_latex(self) -> str:
        """LaTeX for maths mode, with six significant digits."""
        return to_latex(self, _names(self))

    def to_python(self) -> str:
        """The source of a ``predict(X)`` that needs only NumPy."""
        return export.to_python(self, _names(self))

    def to_c(self) -> str:
        """The source of ``double predict(const double *x)``, for one row."""
        return export.to_c(self, _names(self))

    def save(self, path: FilePath) -> None:
        """Writes JSON that `tirc.load` reads."""
        storage.write(path, "tirc.model", {"feature_names": self.feature_names, **encode(self)})

    def __str__(self) -> str:
        return to_text(self, _names(self))

    def __repr__(self) -> str:
        score = "" if self.r2 is None else f", r2 {self.r2:.6g}"
        return f"<Model {self}, size {self.size}{score}>"

    def _repr_latex_(self) -> str:
        return rf"$\displaystyle {self.to_latex()}$"


def scored_model(formula: Tir, names: tuple[str, ...] | None, r2: float | None) -> Model:
    """Skips the checks, for parts that are known to be sound."""
    model = object.__new__(Model)
    vars(model).update(vars(formula), feature_names=names, r2=r2)
    return model


def read_features_for(model: Model, X: Any) -> tuple[Floats, tuple[str, ...]]:
    """X with its columns in the model's order, and their names."""
    matrix, names = read_features(X, model.feature_names)
    width = len(_names(model))
    if len(names) < width or (model.feature_names is not None and len(names) > width):
        raise ValueError(f"X has {len(names)} columns, but the model takes {width} features")
    return matrix, model.feature_names or names


def term_text(term: Term, names: Sequence[str]) -> str:
    return to_text(Tir((Term(term.function, term.exponents),)), names)


def encode(model: Model) -> Document:
    def terms(side: tuple[Term, ...]) -> list[Document]:
        return [
            {"function": t.function, "exponents": list(t.exponents.items()), "weight": t.weight}
            for t in side
        ]

    p, q = terms(model.p), terms(model.q)
    return {"g": model.g, "intercept": model.intercept, "p": p, "q": q, "r2": model.r2}


def decode_names(document: Document) -> tuple[str, ...] | None:
    if document["feature_names"] is None:
        return None
    if not all(isinstance(name, str) for name in listed(document, "feature_names")):
        raise TypeError("feature_names must be text")
    return read_names(document["feature_names"])


def decode(document: Document, names: tuple[str, ...] | None) -> Model:
    p, q = (
        [
            Term(t["function"], dict(listed(t, "exponents")), t["weight"])
            for t in listed(document, s)
        ]
        for s in "pq"
    )
    model = Model(p, q, document["g"], document["intercept"], names)
    r2 = None if document["r2"] is None else limits.real_number("r2", document["r2"], high=1)
    return scored_model(model, names, r2)


def _read_terms(side: str, terms: Iterable[Term]) -> tuple[Term, ...]:
    found = tuple(terms) if isinstance(terms, Iterable) else None
    if found is None or not all(isinstance(term, Term) for term in found):
        raise TypeError(f"{side} must be a list of tirc.Term")
    return found


def _width(model: Model) -> int:
    return max(used_columns(model), default=-1) + 1


def _names(model: Model) -> tuple[str, ...]:
    return default_names(_width(model)) if model.feature_names is None else model.feature_names
