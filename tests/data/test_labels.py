"""Labels as users hold them, rows that could be misread, and what the errors say to do."""

import datetime
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from samples import noise, quick

import tirc

ROWS = np.arange(60)
X = 1 + ROWS * 37 % 60 / 10
SEX = np.array(["Female", "Male", "Other"])[ROWS % 3]
Y = np.array([10, 20, 30])[ROWS % 3] + X + noise(0.1, 60)
TEXT = "a + b*`sex[Male]` + c*`sex[Other]` + d*x"
FRAME = pd.DataFrame({"x": X, "sex": SEX})


@pytest.fixture(scope="module")
def law():
    return tirc.fit(TEXT, FRAME, Y)


def exported(formula):
    exec(formula.to_python(), namespace := {})
    return namespace["predict"]


def shuffled(values):
    return pd.Series(values).sample(frac=1, random_state=0)


SMALL = {"population": 20, "generations": 1}
COUNTS, SIZES = np.rint(Y), 40 + ROWS
MISALIGNED = {
    "evolve": lambda law: tirc.evolve(FRAME, shuffled(Y)),
    "Search": lambda law: tirc.Search(FRAME, shuffled(Y)),
    "fit": lambda law: tirc.fit(TEXT, FRAME, shuffled(Y)),
    "a Series as X": lambda law: tirc.fit("a*x", FRAME.x, shuffled(Y)),
    "a dict of Series": lambda law: law.predict({"x": FRAME.x, "sex": shuffled(SEX)}),
    "y beside such a dict": lambda law: tirc.fit("a*x", {"x": FRAME.x}, shuffled(Y)),
    "weights beside an array": lambda law: tirc.fit(
        "a*x", X, pd.Series(Y), sample_weight=shuffled(X)
    ),
    "sigma": lambda law: tirc.fit("a*x", FRAME, Y, sigma=shuffled(X)),
    "exposure": lambda law: tirc.fit("a*x", FRAME, COUNTS, loss="poisson", exposure=shuffled(X)),
    "trials": lambda law: tirc.fit("a*x", FRAME, COUNTS, loss="binomial", trials=shuffled(SIZES)),
    "groups": lambda law: tirc.fit("a*x", FRAME, Y, groups=shuffled(SEX)),
    "refit": lambda law: law.refit(FRAME, shuffled(Y)),
    "profile": lambda law: law.profile(FRAME, shuffled(Y)),
    "plot": lambda law: law.plot(FRAME, shuffled(Y)),
    "interval": lambda law: law.interval(FRAME, sigma=shuffled(X)),
    "select": lambda law: tirc.evolve(FRAME, Y, **SMALL).select(X=FRAME, y=shuffled(Y)),
    "regressor": lambda law: tirc.TIRRegressor().fit(FRAME[["x"]], shuffled(Y)),
    "its score": lambda law: tirc.TIRRegressor(**SMALL).fit(FRAME, Y).score(FRAME, shuffled(Y)),
    "classifier": lambda law: tirc.TIRClassifier().fit(FRAME[["x"]], shuffled(SEX)),
}


@pytest.mark.parametrize("call", MISALIGNED.values(), ids=MISALIGNED)
def test_an_index_in_another_order_is_refused(call, law):
    with pytest.raises(ValueError, match=r"another order.*\.loc\[.*\.index\].*\.to_numpy\(\)"):
        call(law)


@pytest.mark.parametrize(
    ("spelt", "remedy"),
    [
        *((text, "to_numeric") for text in ("{},5", "1,{:03}", "{}.5%", "${}", " {} ", "1 {:03}")),
        *((text, "to_datetime") for text in ("2020-03-{:02}", "{}/3/2020", "{} Mar 2020", "{}:30")),
    ],
)
def test_numbers_and_dates_in_text_are_no_labels_unless_the_type_says_so(spelt, remedy):
    frame = FRAME.assign(sex=[spelt.format(i % 9 + 1) for i in ROWS])
    with pytest.raises(TypeError, match=f"'sex' of X.*{remedy}.*categorical"):
        quick(frame, Y)
    typed = frame.astype({"sex": "category"})
    assert tirc.fit(f"a + b*`sex[{spelt.format(1).strip()}]`", typed, Y).r2 > 0


def test_ranges_and_codes_are_labels():
    for labels in (["18-24", "25-34", "35+"], ["01", "A", "B"], ["<5", "5-10", ">10"]):
        text = f"a + b*`g[{labels[1]}]` + c*`g[{labels[2]}]` + d*x"
        assert tirc.fit(text, {"x": X, "g": np.array(labels)[ROWS % 3]}, Y).r2 > 0.99


def test_spaces_do_not_part_labels_and_case_must_be_meant(law):
    spaced = np.where(ROWS % 2, SEX, np.char.add(SEX, " "))
    assert tirc.fit(TEXT, FRAME.assign(sex=spaced), Y) == law
    assert tirc.fit("a + b*x", X, Y, groups=spaced).groups == ("Female", "Male", "Other")
    cased = FRAME.assign(sex=np.array(["Aa", "AA", "aa"])[ROWS % 3])
    for call in (lambda: quick(cased, Y), lambda: tirc.fit("a + b*x", cased, Y, groups="sex")):
        with pytest.raises(ValueError, match=r"'AA' and 'Aa'.*categorical"):
            call()
    genes = tirc.fit("a + b*`sex[AA]` + c*`sex[aa]` + d*x", cased.astype({"sex": "category"}), Y)
    np.testing.assert_allclose(genes.predict(cased), law.predict(FRAME))
    with pytest.raises(ValueError, match="could be several"):
        genes.predict({"x": [1], "sex": ["aA"]})


def test_another_spelling_is_matched_and_a_new_label_gets_the_mean(law, tmp_path):
    law.save(tmp_path / "law.json")
    known = law.predict({"x": [1] * 3, "sex": ["Female", "Male", "Other"]})
    rows = {"x": [1] * 4, "sex": ["female ", "Male ", "male", "new"]}
    for formula in (law, tirc.load(tmp_path / "law.json")):
        with pytest.warns(UserWarning, match=r"\['new'\].*mean"):
            values, (low, high) = formula.predict(rows), formula.interval(rows)
        np.testing.assert_allclose(values, [*known[[0, 1, 1]], known.mean()])
        np.testing.assert_allclose(exported(formula)(rows), values)
        assert low[3] < known.min() < known.max() < high[3]
        assert high[2] - low[2] < 1
    with pytest.raises(ValueError, match="no constant"):
        law.refit(FRAME.replace("Female", "new"), Y)


def test_new_labels_in_two_categories_get_the_mean_over_all_pairs():
    frame = FRAME.assign(site=np.array(["n", "s"])[ROWS % 2])
    law = tirc.fit("a*exp(b*`sex[Male]` + c*`sex[Other]` + d*`site[s]`)", frame, Y)
    with warnings.catch_warnings(action="ignore"):
        found = law.predict(rows := {"x": [1], "sex": ["?"], "site": ["?"]})
    assert found == pytest.approx(law.predict(frame).mean())
    assert exported(law)(rows) == pytest.approx(found)


IDS = [2**60 + i % 3 for i in range(59)]


@pytest.mark.parametrize(
    "ids",
    [
        pd.Series([*IDS, None], dtype="Int64"),
        pd.array([*IDS, None], dtype="Int64"),
        pd.Series([*IDS, None], dtype="Int64").astype("category"),
        pl.Series([*IDS, None]),
        pa.array([*IDS, None]),
        [*IDS, np.nan],
    ],
)
def test_large_ids_beside_a_gap_stay_apart(ids):
    with pytest.warns(UserWarning, match="missing value"):
        law = tirc.fit("a + b*x", {"x": X, "id": ids}, Y, groups="id", missing="drop")
    assert law.groups == tuple(IDS[:3])


def test_codes_of_a_categorical_type_are_labels():
    coded = pd.Series(
        pa.array(ROWS % 3).dictionary_encode(),
        dtype=pd.ArrowDtype(pa.dictionary(pa.int32(), pa.int64())),
    )
    for codes in (coded, pd.Categorical(ROWS % 3), pa.array(ROWS % 3).dictionary_encode()):
        assert tirc.fit("a + b*`g[1]` + c*`g[2]` + d*x", {"x": X, "g": codes}, Y).r2 > 0.99
    many = {"g": pd.Categorical(np.arange(300) % 150)}
    with pytest.raises(ValueError, match=r"150 labels.*ids, leave the column out.*numeric type"):
        tirc.evolve(many, np.arange(300))


@pytest.mark.skipif(not hasattr(np.dtypes, "StringDType"), reason="needs NumPy 2")
def test_numpys_strings_of_any_length(law):
    assert tirc.fit(TEXT, {"x": X, "sex": SEX.astype(np.dtypes.StringDType())}, Y) == law
    assert tirc.fit(TEXT, {"x": X, "sex": SEX.astype("S")}, Y) == law


def test_a_date_is_one_label_in_any_unit():
    days = np.datetime64("2020-03-01", "us") + (ROWS % 3).astype("timedelta64[D]")
    law = tirc.fit("a + b*x", X, Y, groups=days)
    expected = law.predict(X, groups=days)
    for given in (
        days.astype("M8[ns]"),
        days.astype("M8[D]").tolist(),
        pl.Series(days),
        pd.Series(days),
    ):
        assert np.array_equal(law.predict(X, groups=given), expected)
        np.testing.assert_allclose(exported(law)(X, given), expected)
    assert (
        law.of(pd.Timestamp("2020-03-02"))
        == law.of(datetime.date(2020, 3, 2))
        == law.of("2020-03-02")
    )


def test_the_estimator_keeps_the_kinds_of_its_fit():
    frame = FRAME.assign(sex=np.array(["01", "A", "B"])[ROWS % 3], idle=ROWS * 0.0)
    fitted = tirc.TIRRegressor(random_state=0, population=100, generations=10).fit(frame, Y)
    batch = fitted.predict(frame)
    assert fitted.predict(frame[:1]) == pytest.approx(batch[:1])
    assert fitted.score(frame, Y) > 0.99
    assert np.array_equal(fitted.predict(frame.assign(idle=None)), batch)


def test_a_categorical_dose_is_its_numbers_too():
    dose = np.array([1, 5, 9])[ROWS % 3]
    y = 2 * np.exp(0.3 * dose) + 4 * (dose == 5)
    law = tirc.fit("a*exp(0.3*dose) + b*`dose[5]`", rows := {"dose": pd.Categorical(dose)}, y)
    assert dict(law.constants) == pytest.approx({"a": 2, "b": 4})
    np.testing.assert_allclose([law.predict(rows), exported(law)(rows)], [y, y])


def test_no_rows_and_rows_of_no_weight(law):
    assert law.predict(FRAME[:0]).shape == law.interval(FRAME[:0])[0].shape == (0,)
    holed, weights = FRAME.assign(sex=np.where(ROWS == 7, None, SEX)), 1.0 * (ROWS != 7)
    found = tirc.fit(TEXT, holed, Y, sample_weight=weights)
    assert found == tirc.fit(TEXT, FRAME[ROWS != 7], Y[ROWS != 7])


def test_an_error_says_what_to_do():
    with pytest.raises(TypeError, match=r"'sex' of X holds labels.*`sex\[Female\]`.*groups='sex'"):
        tirc.fit("a*sex + b*x", FRAME, Y)
    with pytest.raises(TypeError, match=r"'day' of X.*time since a start"):
        quick(FRAME.assign(day=pd.date_range("2020", periods=60)), Y)
    with pytest.raises(ValueError, match="ids, leave the column out"):
        quick({"id": [f"P{i}" for i in range(120)]}, np.arange(120))


@pytest.mark.parametrize(
    "labels", [pd.cut(ROWS % 3, 3), pd.Categorical(pd.date_range("2020", periods=3)[ROWS % 3])]
)
def test_python_reads_a_frame_as_predict_does(labels):
    frame = pd.DataFrame({"note": "text", "band": labels, "x": X})
    best = quick(frame, Y).best
    assert "band" in str(best)
    for rows in (frame, frame[["x", "band"]], frame.to_numpy(), dict(frame)):
        np.testing.assert_allclose(exported(best)(rows), best.predict(frame))
    with pytest.raises(KeyError, match="'x'"):
        exported(best)(frame.rename(columns={"x": "z"}))


def test_indexes_that_partly_overlap_are_refused():
    x = np.arange(1.0, 21)
    frame = pd.DataFrame({"x": x, "y": 5 + 2 * x + 0.1 * np.sin(7 * x)})
    some = frame.drop(3)
    with pytest.raises(ValueError, match=r"other positions.*align.*to_numpy"):
        tirc.fit("a + b*x", some, frame.y.drop(14))
    plain = some.reset_index(drop=True)
    for rows, y in ((some, plain.y), (plain, some.y), (some, some.y.set_axis(some.index + 50))):
        assert tirc.fit("a + b*x", rows, y).r2 > 0.999
