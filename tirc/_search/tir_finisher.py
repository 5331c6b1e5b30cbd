"""The final fits of TIR forms: the paper's regression, and the default's refined and plain one."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from .._data.table import Table
from .._fit.evidence import closeness, left_out_nats
from .._fit.finishing import finish
from .._fit.losses import SQUARED
from .._fit.tir_fit import TirFit, TirFitter, measured, regressed, tidied
from .._fit.tir_forms import divided_through, is_as_good, with_plain_roots, without_noise
from .._formula.tir import Tir
from .._model.formula import Formula
from .._model.model import Model
from .._model.selection import Candidate
from .finisher import Finisher
from .population import Survivor

STRUCTURE_SHARE = 0.75  # the code that names structures is not the shortest possible
CLEAR_NATS = 25  # an intercept that gains this much in squared error stays under any noise


class TirFinisher(Finisher):
    def candidates(self, survivors: Sequence[Survivor]) -> list[Candidate | None]:
        return [
            found and self._candidate(*found, survivor, is_relative)
            for survivor, (fitted, is_relative) in zip(
                survivors, self._fits(survivors), strict=True
            )
            for found in [self._model(fitted)]
        ]

    def formulas(self, survivors: Sequence[Survivor]) -> list[Formula | None]:
        models = (self._model(fitted) for fitted, _ in self._fits(survivors))
        return [found and found[0] for found in models]

    def plain_fit(self, tir: Tir, view: Table) -> TirFit:
        settings, fitter = self.problem.settings, self._fitter(view)
        tir = tir if settings.intercept else replace(tir, intercept=None)
        tir = with_plain_roots(tir, self.boxes[-1]) if "id" in settings.functions else tir
        fitted = divided_through(fitter.fit(tir), fitter, settings.exponents)
        plain = without_noise(fitted, fitter)
        tidy = tidied(plain.tir)
        return plain if tidy == plain.tir else fitter.polish(tidy)

    def _candidate(
        self, model: Model, score: float, survivor: Survivor, is_relative: bool
    ) -> Candidate:
        """A close fit is likely the law, so a further constant must show more."""
        risk = survivor.risk + closeness(1 - score) * max(len(model.constants), 1)
        return self.candidate(
            model, score, survivor._replace(risk=risk), is_relative, STRUCTURE_SHARE
        )

    @cached_property
    def _fitters(self) -> dict[int, TirFitter]:
        return {}

    def _fitter(self, view: Table) -> TirFitter:
        return self._fitters.setdefault(id(view), TirFitter(view, self.boxes))

    def _fits(self, survivors: Sequence[Survivor]) -> list[tuple[TirFit, bool]]:
        self._fitters.clear()
        return [
            self._fit(own.form, own.rows or self.view)
            for own in survivors
            if isinstance(own.form, Tir)
        ]

    def _fit(self, tir: Tir, rows: Table) -> tuple[TirFit, bool]:
        """Relative weights stay only for an exact fit, whose small terms they alone can find."""
        if rows is not self.view and rows.is_exact((fitted := self.plain_fit(tir, rows)).fit.error):
            return measured(fitted.tir, self.whole_view), True
        fitted, fitter = self.plain_fit(tir, self.view), self._fitter(self.view)
        bare = self._without_intercept(fitted)
        if not self.refits or self.problem.assumptions.loss is not SQUARED:
            return bare or fitted, False
        fitted, bare = (
            fitter.polish(fitted.tir, self.table),
            bare and fitter.polish(bare.tir, self.table),
        )
        return bare if bare and is_as_good(
            bare.fit.error, fitted.fit.error, 1, self.table
        ) else fitted, False

    def _without_intercept(self, fitted: TirFit) -> TirFit | None:
        """If that describes the rows in fewer nats."""
        tir, rows = fitted.tir, len(self.view.y)
        if (
            not tir.p
            or tir.intercept is None
            or tir.g == "exp"
            or not 0 < fitted.fit.error < math.inf
        ):
            return None
        if self._linearised_intercept_gain(fitted) > 4 * CLEAR_NATS:
            return None
        bare = self._fitter(self.view).polish(replace(tir, intercept=None))
        if not self.view.rounding < bare.fit.error < math.inf:
            return bare if bare.fit.error <= self.view.rounding else None
        cost = rows / 2 * math.log(bare.fit.error / fitted.fit.error)
        if cost > CLEAR_NATS:
            return None
        before, after = (
            left_out_nats(own.fit.expression, self.sample, self.problem.assumptions)
            for own in (fitted, bare)
        )
        return bare if cost + after - before < math.log(rows) / 2 else None

    def _linearised_intercept_gain(self, fitted: TirFit) -> float:
        """In nats. It takes no pass over the rows."""
        # The intercept is the last constant, so this is its effect beyond that of the others.
        effect = float(np.linalg.qr(fitted.fit.jacobian_root).R[-1, -1])
        shift = effect * (fitted.tir.intercept or 0) / self.view.unit
        floor = max(fitted.fit.error, self.view.rounding)
        return len(self.view.y) / 2 * math.log1p(shift * shift / floor)

    def _model(self, fitted: TirFit) -> tuple[Model, float] | None:
        finished = finish(fitted.fit, self.table, self.problem.assumptions)
        if not (finished and finished.score > -math.inf):
            return None
        return Model._from_finished_tir(fitted.tir, finished, self.problem.data), finished.score


class PaperFinisher(TirFinisher):
    def _fits(self, survivors: Sequence[Survivor]) -> list[tuple[TirFit, bool]]:
        table = self.table if self.refits else self.sample
        tirs = [survivor.form for survivor in survivors if isinstance(survivor.form, Tir)]
        return [(measured(tidied(tir), table), False) for tir in regressed(tirs, table)]
