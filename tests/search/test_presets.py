"""The paper's presets do what the paper describes."""

import numpy as np
import oracles
import pytest
from samples import enzyme, quick, rough

import tirc
from tirc._fitting.fit import Fit
from tirc._results.model import formula_of
from tirc._search.presets import OWN_PRESETS, PRESETS

PAPER = [name for name in PRESETS if name not in OWN_PRESETS]


@pytest.mark.parametrize("preset", PAPER)
def test_table_1(preset):
    settings = PRESETS[preset](120, 10)
    assert (settings.population, settings.generations) == (1000, 500)
    assert (settings.crossover_rate, settings.mutation_rate) == (0.3, 0.7)
    assert [PRESETS[preset](rows, 10).max_terms for rows in (20, 129, 9000)] == [5, 12, 15]
    assert set(settings.functions) == {"id", "tanh", "sin", "cos", "log", "exp", "sqrt"}
    assert set(settings.outer_functions) == ({"id"} if preset == "it" else set(oracles.INVERSES))
    assert settings.generational == (not preset.startswith("tirmoo"))
    assert not any(
        [
            settings.growth_operators,
            settings.prune_terms,
            settings.charge_risks,
            not settings.is_paper,
        ]
    )


@pytest.mark.parametrize(
    ("preset", "plain", "option", "small", "not_small"),
    [
        ("tir-samples", "tir", {"penalty": 0.01}, (100, 20), (101, 4)),
        ("tir-dim", "tir", {"penalty": 0.01}, (400, 6), (60, 7)),
        ("tir-points", "tir", {"penalty": 0.01}, (200, 5), (201, 5)),
        ("tirmoo-points", "tirmoo", {"penalty": 0.01}, (200, 5), (201, 5)),
        ("tirmoo-sel-points", "tirmoo", {"select": "within95"}, (200, 5), (201, 5)),
    ],
)
def test_a_variant_differs_only_where_its_rule_says_small(preset, plain, option, small, not_small):
    assert quick(*rough(*small), preset=preset) == quick(*rough(*small), preset=plain, **option)
    assert quick(*rough(*small), preset=preset) != quick(*rough(*small), preset=plain)
    assert quick(*rough(*not_small), preset=preset) == quick(*rough(*not_small), preset=plain)


def test_select_takes_the_smallest_within_95_percent():
    result = quick(*rough(), preset="tirmoo-select", generations=80)
    good = [model for model in result.front if model.r2 >= 0.95 * result.front[-1].r2]
    assert result.best is good[0] is not result.front[-1]


@pytest.mark.parametrize("preset", ["tir", "tirmoo"])
def test_a_penalty_gives_the_best_penalised_fitness(preset):
    plain, penalised = (
        quick(*rough(), preset=preset, generations=80, penalty=p) for p in (0, 0.01)
    )
    assert penalised.best is max(penalised.front, key=lambda model: model.r2 - 0.01 * model.size)
    assert penalised.best.size < plain.best.size


def test_it_is_a_plain_sum_of_terms():
    assert {(m.g, m.q) for m in quick(*enzyme(), preset="it").front} == {("id", ())}


@pytest.mark.parametrize(("rows", "edge"), [(50, 0), (51, 5), (200, 20)])
@pytest.mark.parametrize("g", ["id", "exp", "sqrt"])
def test_fitness_is_fitted_on_the_first_nine_tenths_and_scored_on_the_last(rows, edge, g):
    search = tirc.Search(*enzyme(rows, noise=0.05), preset="tirmoo", population=30, seed=1,
                         outer_functions=[g], functions=["id", "log"])  # fmt: skip
    X, y = search._evolution.sample.X, search._evolution.sample.y
    fitted, scored = slice(0, rows - edge), slice(edge, rows)
    scores = []
    for member in search._evolution.islands.populations[0].members():
        model = formula_of(Fit.of_tir(member.tir, None))
        P, Q = oracles.columns(model.p, X), oracles.columns(model.q, X)
        predict = oracles.rational_fit(P[fitted], Q[fitted], y[fitted], g)[3]
        scores.append(oracles.r2(y[scored], predict(P[scored], Q[scored])))
    assert search.result().history[0].r2 == pytest.approx(max(scores), abs=1e-6)


def test_the_returned_models_are_the_rearranged_fit_on_all_rows():
    X, y = enzyme(noise=0.05)
    for model in quick(X, y, preset="tirmoo", generations=60).front:
        P, Q = oracles.columns(model.p, X), oracles.columns(model.q, X)
        predict = oracles.rational_fit(P, Q, y, model.g)[3]
        np.testing.assert_allclose(model.predict(X), predict(P, Q), rtol=1e-5)


def test_nsga2_counts_equal_individuals_once_and_replacement_does_not():
    def members(preset):
        search = tirc.Search(*rough(), preset=preset, population=200, seed=0)
        for _ in range(30):
            search.step()
        return search._evolution.islands.populations[0].engine.members()

    assert len(set(members("tirmoo"))) == 200
    assert len(set(members("tir"))) < 190


def test_tir_returns_the_best_individual_ever_seen():
    # Up to 50 rows, the search's score is the R² on all rows.
    search = tirc.Search(*rough(50), preset="tir", population=4, seed=0, mutation_rate=1)
    for _ in range(60):
        search.step()
    result = search.result()
    assert result.best.r2 == pytest.approx(result.history[-1].r2, abs=1e-6)
    assert result.best.r2 > max(model.r2 for model in search.population)
