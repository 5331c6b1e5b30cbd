"""The paper's operators, seen in the children that the engine breeds."""

from collections import Counter

import numpy as np
import pytest
from scipy.stats import chisquare

import tirc
from tirc._expr.functions import CODES

ID, SIN = CODES["id"], CODES["sin"]
COUNT = 20_000
rng = np.random.default_rng(0)
X = rng.uniform(0.9, 1.2, (400, 4))  # every term is valid here
Y = rng.uniform(0.2, 0.8, 400)  # and so is every g


def engine(parents=(), **options):
    options = {"preset": "tirmoo", "population": COUNT, "exponents": (-2, 2), "seed": 0} | options
    engine = tirc.Search(X, Y, **options)._evolution.islands.populations[0].engine
    engine.adopt(list(parents))
    assert engine.score(0, 0, 1, 0) is None
    engine.reinstate()
    return engine


def children(parents=(), **options):
    breeder = engine(parents, n_threads=1, **options)
    breeder.begin_generation(1, 1)
    breeder.breed(0, 0, 1)
    return breeder.children()


def term(variable, exponent=1, function=ID):
    return function, ((variable, exponent),)


def assert_distribution(values, shares):
    counts = Counter(values)
    assert set(counts) == set(shares)
    expected = np.array(list(shares.values())) / sum(shares.values()) * counts.total()
    assert chisquare([counts[key] for key in shares], expected).pvalue > 1e-4


def assert_uniform(values, support):
    assert_distribution(values, dict.fromkeys(support, 1))


def test_random_terms_and_outer_functions_are_uniform():
    born = children()
    terms = [p[0] for _, p, _ in born]
    assert_uniform((g for g, _, _ in born), set(range(9)) - {SIN, CODES["cos"]})
    assert_uniform((function for function, _ in terms), range(7))
    assert_uniform((len(factors) for _, factors in terms), range(1, 5))
    assert_uniform((i for _, factors in terms for i, _ in factors), range(4))
    assert_uniform((k for _, factors in terms for _, k in factors), [-2, -1, 1, 2])


def test_random_lists_spend_the_budget_as_the_paper_says():
    def lengths(budget):
        """With b left, a list goes on unless it ends (1 in b + 1) or draws an empty term."""
        going_on = np.cumprod([1, *(b / (b + 1) * 4 / 5 for b in range(budget, -1, -1))])
        return -np.diff(going_on)

    expected = {
        (i, j): a * b for i, a in enumerate(lengths(5)) for j, b in enumerate(lengths(5 - i))
    }
    born = children(max_terms=5, exponents=(-3, 3))
    found = Counter((len(p), len(q)) for _, p, q in born)
    total = sum(share for (i, _), share in expected.items() if i)
    assert set(found) == {key for key in expected if key[0]}
    for key, count in found.items():
        assert count / COUNT == pytest.approx(expected[key] / total, abs=0.012)


def test_the_it_preset_has_no_denominator_and_no_outer_function():
    assert {(g, q) for g, _, q in children(preset="it")} == {(ID, ())}
    assert {(g, q) for g, _, q in children([(ID, (term(0),), ())], preset="it")} == {(ID, ())}


def test_a_binary_tournament_takes_the_better_of_two():
    parents = [(ID, (term(i),), ()) for i in range(3)]
    born = children(parents, crossover_rate=0, mutation_rate=0)
    assert_distribution(born, dict(zip(parents, [5, 3, 1], strict=True)))


def test_crossover_has_three_cases():
    a = (ID, (term(0), term(1)), (term(2), term(3)))
    b = (CODES["tanh"], (term(0), term(0, 2), term(1, 2)), (term(2, 2), term(2)))
    expected = Counter()
    for (g, p, q), first in ((a, 3 / 4), (b, 1 / 4)):
        for (_, p2, q2), second in ((a, 3 / 4), (b, 1 / 4)):
            outcomes = [
                (g, p, q2),
                *((g, tuple(dict.fromkeys(p[:i] + p2[i:])), q) for i in range(len(p))),
                *((g, p, tuple(dict.fromkeys(q[:i] + q2[i:]))) for i in range(len(q))),
            ]
            for outcome in outcomes:
                expected[outcome] += first * second / len(outcomes)
    assert_distribution(children([a, b], crossover_rate=1, mutation_rate=0), expected)


PARENT = (ID, ((ID, ((0, 1), (1, 1))), (SIN, ((1, 2), (2, 1)))), ((ID, ((0, -1), (3, 1))),))


def mutation(child):
    def parts(genome):
        terms = genome[1] + genome[2]
        factors = [factor for _, factors in terms for factor in factors]
        return len(terms), len(factors), [i for i, _ in factors], factors

    if child == PARENT:
        return "none"
    new, old = parts(child), parts(PARENT)
    for index, part in enumerate(("term", "variable")):
        if new[index] != old[index]:
            return f"{'insert' if new[index] > old[index] else 'remove'} {part}"
    return "variable" if new[2] != old[2] else "exponent" if new[3] != old[3] else "function"


# A new exponent or function is drawn from all, so it is sometimes the old one.
CHANGES = {"variable": 1, "exponent": 3 / 4, "function": 6 / 7, "none": 1 / 4 + 1 / 7}
REMOVALS = {"remove term": 1 / 2, "remove variable": 1 / 2}
INSERTIONS = {"insert term": 1 / 2, "insert variable": 1 / 2}


def test_the_five_mutations_are_equally_likely():
    born = children([PARENT], crossover_rate=0, mutation_rate=1)
    assert_distribution(map(mutation, born), CHANGES | REMOVALS | INSERTIONS)


def test_nothing_is_inserted_at_the_budget():
    born = children([PARENT], crossover_rate=0, mutation_rate=1, max_terms=6)
    assert_distribution(map(mutation, born), CHANGES | REMOVALS)


def test_seven_children_in_ten_are_mutated():
    unchanged = children([PARENT]).count(PARENT) / COUNT
    assert unchanged == pytest.approx(0.3 + 0.7 * CHANGES["none"] / 5, abs=0.012)


@pytest.mark.parametrize("preset", ["tirmoo", "default"])
def test_p_keeps_its_last_term(preset):
    born = children([(ID, (term(0),), (term(1), term(2)))], preset=preset)
    assert all(p for _, p, _ in born)
