"""Two categories can interact, with a constant for each pair of labels."""

import itertools
import json

import numpy as np
import pandas as pd
import pytest

import tirc
from tirc._search.options import check_options
from tirc._search.request import read_problem

CROSSED = [[10, 20], [20, 10]]
THREE = [[5, 22, 13], [18, 7, 24], [11, 16, 6]]
QUICK = {"generations": 15, "seed": 0, "n_threads": 1}


def cells(means, repeats=8, drugs="abc", strains="uvw", seed=100, noise=0.3):
    means, rng = np.array(means, float), np.random.default_rng(seed)
    i, j = np.array([*itertools.product(*map(range, means.shape))] * repeats).T
    X = pd.DataFrame({"drug": [drugs[k] for k in i], "strain": [strains[k] for k in j]})
    return X, means[i, j] + rng.normal(0, noise, len(i)), means[i, j]


def pairs_of(X, y, **options):
    schema = read_problem(X, y, check_options(options)).data.schema
    return [tuple(schema.names[i] for i in pair) for pair in schema.pairs]


@pytest.mark.parametrize("means", [CROSSED, THREE])
def test_a_search_finds_the_cell_means_and_its_text_fits_again(means):
    X, y, truth = cells(means)
    pick = tirc.evolve(X, y, **QUICK).best
    assert str(pick).startswith("c0[drug, strain]\n")
    assert pick.predict(X) == pytest.approx(truth, abs=0.4)
    assert tirc.fit(str(pick), X, y).predict(X) == pytest.approx(pick.predict(X), abs=0.05)


@pytest.mark.parametrize("noise", [0, 0.3])
@pytest.mark.parametrize("effect", [0, 5])
def test_additive_data_and_noise_get_no_pair(effect, noise):
    for seed in range(100, 110):
        X, y, _ = cells(effect * np.add.outer([1, 4, 2], [0, 3, 7]), seed=seed, noise=noise)
        assert pairs_of(X[5:], y[5:]) == []


def test_one_pair_is_found_among_many_categories_in_any_order():
    rng = np.random.default_rng(100)
    X = pd.DataFrame({f"f{i:02}": rng.choice([*"abcd"], 3000) for i in range(20)})
    y = ((X.f03 == X.f11) + 2.0 * (X.f05 == "a") + rng.normal(0, 1, 3000)).to_numpy()
    assert pairs_of(X, y) == pairs_of(X.iloc[::-1, ::-1], y[::-1]) == [("f03", "f11")]


def test_a_fit_gives_the_cell_means():
    X, y, _ = cells(THREE)
    fit = tirc.fit("k[drug, strain]", X, y)
    for drug, strain in itertools.product("abc", "uvw"):
        mean = y[(X.drug == drug) & (X.strain == strain)].mean()
        assert fit.constants[f"k[{drug}, {strain}]"] == pytest.approx(mean)
        assert fit.of((drug, strain)).constants == pytest.approx({"k": mean})
    held = tirc.fit("k[drug, strain]", X, y, fixed={"k[a, v]": 21})
    assert held.constants == pytest.approx(fit.constants | {"k[a, v]": 21})


@pytest.mark.parametrize(
    ("drugs", "strains"), [(["a", "a, b"], ["b, c", "c"]), (["[x]", "it's"], [1, 2.5])]
)
def test_odd_labels_and_names_survive_files_and_exports(drugs, strains, tmp_path):
    X, slopes, _ = cells([[1, 2], [4, 3]], drugs=drugs, strains=strains, noise=0.01)
    X = X.rename(columns={"drug": "the, drug"}).assign(x=np.linspace(1, 2, len(X)))
    y = slopes * X.x + 3
    fit = tirc.fit("k[`the, drug`, strain]*x + c", X, y)
    assert len(fit.constants) == 5
    fit.save(tmp_path / "fit.json")
    exec(fit.to_python(), module := {})
    again = tirc.fit(str(fit), X, y)
    for predict in (tirc.load(tmp_path / "fit.json").predict, module["predict"], again.predict):
        assert predict(X) == pytest.approx(fit.predict(X), rel=1e-3)
    assert "predict(const double *x, int pair0)" in fit.to_c()
    assert "the, drug, strain" in fit.summary()


def test_an_unseen_pair_is_a_new_label():
    X, y, _ = cells(CROSSED)
    is_seen = (X.drug == "a") | (X.strain == "u")
    fit = tirc.fit("k[drug, strain]", X[is_seen], y[is_seen])
    with pytest.warns(UserWarning, match="'b, v'.*did not see"):
        assert fit.predict(X[~is_seen]) == pytest.approx(np.mean([*fit.constants.values()]))


def test_too_many_pairs_are_refused_by_fit_and_left_out_of_a_search():
    labels = [f"n{i}" for i in range(11)]
    X, y, _ = cells(10 * np.eye(11), 3, labels, labels)
    with pytest.raises(ValueError, match="121 pairs of labels"):
        tirc.fit("k[drug, strain]", X, y)
    assert pairs_of(X, y) == []


def test_a_guess_brings_its_pair():
    X, y, _ = cells(np.zeros((2, 2)))
    for guess in ("k[strain, drug]", tirc.fit("k[strain, drug]", X, y)):
        assert pairs_of(X, y, guesses=[guess]) == [("strain", "drug")]


@pytest.mark.parametrize("kind", ["groups", "poisson", "binomial"])
def test_pairs_go_with_groups_counts_and_classes(kind):
    X, y, truth = cells(CROSSED, 60)
    rng, options = np.random.default_rng(100), {"loss": kind}
    if kind == "groups":
        options = {"groups": (groups := rng.integers(0, 3, len(y)))}
        y = y + 4 * groups
    else:
        y = rng.poisson(truth) if kind == "poisson" else rng.random(len(y)) < (truth - 9) / 12
    assert "[drug, strain]" in str(tirc.evolve(X, y, **QUICK, **options).best)


@pytest.mark.parametrize("has_pairs", [True, False])
def test_a_checkpoint_goes_on_with_the_pairs_that_it_had(has_pairs, tmp_path, monkeypatch):
    (X, y, _), path = cells(THREE), tmp_path / "search.json"
    with monkeypatch.context() as patch:
        if not has_pairs:
            patch.setattr("tirc._search.request.clear_pairs", lambda *_: [])
        tirc.evolve(X, y, **QUICK | {"generations": 3}, checkpoint=path)
    saved = json.loads(path.read_text())
    assert saved["pairs"] == [[0, 1]] * has_pairs
    path.write_text(json.dumps({k: v for k, v in saved.items() if k != "pairs" or has_pairs}))
    assert ("[drug, strain]" in str(tirc.evolve(X, y, **QUICK, checkpoint=path).best)) == has_pairs


def test_no_main_effect_stands_beside_the_cell_means():
    for seed in range(100, 110):
        X, y, _ = cells(np.random.default_rng(seed).uniform(5, 25, (3, 2)), seed=seed)
        assert str(tirc.evolve(X, y, **QUICK).best).startswith("c0[drug, strain]\n")
