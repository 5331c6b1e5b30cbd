"""Each standard curve's constants mean what its field means by them."""

import numpy as np
import pytest
from numpy import exp, log, pi, sin, sqrt
from samples import fit_quietly, noise, quick
from scipy.special import erfc, expit, ndtr

import tirc
from tirc._expr.curves import CURVES
from tirc._expr.evaluation import evaluate
from tirc._expr.parsing import parse_curve, parse_quietly
from tirc._expr.tree import Expression

pytestmark = pytest.mark.filterwarnings("error", "ignore:another solution.*ka =")

X = np.linspace(0, 10, 41)
ABOVE_0, KELVIN = X[1:], np.linspace(280, 370, 19)
DOSE = np.append(0, np.geomspace(0.1, 1000, 16))


def bell(x):
    return exp(-((x - 4) ** 2) / (2 * 1.5**2))


def cauchy(x):
    return 1.5**2 / ((x - 4) ** 2 + 1.5**2)


def occupied(x, n=1.5):
    return x**n / (8**n + x**n)


# The curve, x, the law as a textbook has it, and the constants in the order of the curve's text.
LAWS = [
    ("proportional", X, lambda x: 3 * x, "k=3"),
    ("line", X, lambda x: 2 - 3 * x, "a=2 b=-3"),
    ("quadratic", X, lambda x: np.polyval([3, -2, 1], x), "a=1 b=-2 c=3"),
    ("cubic", X, lambda x: np.polyval([4, 3, -2, 1], x), "a=1 b=-2 c=3 d=4"),
    ("power_law", X, lambda x: 2 * x**1.5, "a=2 b=1.5"),
    ("power_law", ABOVE_0, lambda x: 2 / x**1.5, "a=2 b=-1.5"),
    ("power_law_offset", X, lambda x: 5 - 2 * x**0.7, "c=5 a=-2 b=0.7"),
    ("shifted_power", X, lambda x: 2 / (x + 3) ** 1.5, "a=2 c=3 b=-1.5"),
    ("square_root", X, lambda x: 1 + 2 * sqrt(x), "a=1 b=2"),
    ("logarithmic", ABOVE_0, lambda x: 1 + 2 * log(x), "a=1 b=2"),
    ("reciprocal", ABOVE_0, lambda x: 1 + 2 / x, "a=1 b=2"),
    ("hyperbola", X, lambda x: 1 + 2 / (x + 3), "c=1 a=2 b=3"),
    ("critical_power", X, lambda x: 2 * ((12 - x) / 12) ** 0.33, "A=2 xc=12 beta=0.33"),
    ("exponential", X, lambda x: 3 * 2 ** (x / 4), f"A=3 k={log(2) / 4}"),
    ("exponential", X, lambda x: 3 / 2 ** (x / 4), f"A=3 k={-log(2) / 4}"),
    ("exponential_offset", X, lambda x: 20 + 60 * exp(-x / 2), "c=20 A=60 k=0.5"),
    ("exponential_offset", X, lambda x: 20 - 15 * exp(-x / 2), "c=20 A=-15 k=0.5"),
    ("biexponential", X, lambda x: 5 * exp(-x / 5) + exp(-2 * x), "A1=1 k1=2 A2=5 k2=0.2"),
    ("stretched_exponential", X, lambda x: 2 * exp(-((x / 3) ** 0.6)), "A=2 tau=3 beta=0.6"),
    # The half-life is 1/(k·C0).
    ("second_order_decay", X, lambda x: 5 / (1 + x / 2), "C0=5 k=0.1"),
    ("exponential_line", X, lambda x: 1 + x + 5 * exp(-x), "a=1 b=1 A=5 k=1"),
    ("michaelis_menten", DOSE, lambda x: 5 * occupied(x, 1), "Vmax=5 Km=8"),
    ("substrate_inhibition", DOSE, lambda x: 5 * x / (2 + x * (1 + x / 50)), "Vmax=5 Km=2 Ki=50"),
    ("first_order_rise", X, lambda x: 5 - 5 * exp(-x / 2), "A=5 k=0.5"),
    ("bateman", X, lambda x: 10 / 0.9 * (exp(-0.2 * x) - exp(-2 * x)), "A=10 ka=2 ke=0.2"),
    ("arrhenius", KELVIN, lambda x: 1e7 * exp(-50e3 / (8.314 * x)), f"A=1e7 B={50e3 / 8.314}"),
    # Water, in mmHg and °C.
    ("antoine", 10 * X, lambda x: 10 ** (8.07 - 1731 / (233.4 + x)), "A=8.07 B=1731 C=233.4"),
    ("hill", DOSE, lambda x: 5 * occupied(x), "Vmax=5 n=1.5 K=8"),
    ("log_logistic", DOSE, lambda x: 5 - 5 * occupied(x), "top=5 IC50=8 n=1.5"),
    ("log_logistic", DOSE, lambda x: 5 * occupied(x), "top=5 IC50=8 n=-1.5"),
    ("four_parameter_logistic", DOSE, lambda x: 1 + 4 * occupied(x), "top=5 bottom=1 EC50=8 n=1.5"),
    ("four_parameter_logistic", DOSE, lambda x: 40 / (8 + x) - 1, "top=4 bottom=-1 EC50=8 n=-1"),
    ("hormesis", DOSE, lambda x: (5 + x) * (1 - occupied(x, 2)), "top=5 f=1 e=8 n=2"),
    ("probit", X, lambda x: ndtr((x - 4) / 1.5), "mu=4 sigma=1.5"),
    ("probit", X, lambda x: ndtr((4 - x) / 1.5), "mu=4 sigma=-1.5"),
    ("logit", X, lambda x: expit(x - 4), "a=-4 b=1"),
    ("logit", X, lambda x: expit(4 - x), "a=4 b=-1"),
    ("log_logit", DOSE, occupied, "ED50=8 n=1.5"),
    ("log_logit", DOSE, lambda x: 1 - occupied(x), "ED50=8 n=-1.5"),
    ("emax", DOSE, lambda x: 1 + 4 * occupied(x, 1), "E0=1 Emax=4 EC50=8"),
    ("emax", DOSE, lambda x: 5 - 4 * occupied(x, 1), "E0=5 Emax=-4 EC50=8"),
    ("logistic", X, lambda x: 5 * expit(2 * (x - 4)), "L=5 k=2 xmid=4"),
    ("logistic", X, lambda x: 5 * expit(2 * (4 - x)), "L=5 k=-2 xmid=4"),
    ("boltzmann", X, lambda x: 1 + 4 * expit(2 * (x - 4)), "bottom=1 top=5 xmid=4 s=0.5"),
    ("boltzmann", X, lambda x: 5 - 4 * expit(2 * (x - 4)), "bottom=1 top=5 xmid=4 s=-0.5"),
    ("gompertz", X, lambda x: 5 * exp(-exp(3 - x)), f"A=5 b={exp(3)} k=1"),
    ("richards", X, lambda x: 5 * expit(x - 3) ** 2, f"A=5 m=2 k=1 xmid={3 - log(sqrt(2) - 1)}"),
    ("richards", X, lambda x: 5 * expit(6 - x) ** 2, f"A=5 m=2 k=-1 xmid={6 + log(sqrt(2) - 1)}"),
    ("chapman_richards", X, lambda x: 5 * (1 - exp(-x / 2)) ** 3, "A=5 k=0.5 p=3"),
    ("weibull", X, lambda x: 5 - 5 * exp(-(x**2) / 16), "A=5 scale=4 shape=2"),
    ("von_bertalanffy", X, lambda x: 80 - 80 * exp(-(x + 1) / 4), "Linf=80 k=0.25 t0=-1"),
    ("ricker", X, lambda x: 3 * x * exp(-x / 4), "a=3 b=0.25"),
    ("gamma_variate", X, lambda x: 3 * x**1.5 * exp(-x), "A=3 b=1.5 k=1"),
    ("gaussian", X, lambda x: 3 * bell(x), "A=3 mu=4 sigma=1.5"),
    ("gaussian_offset", X, lambda x: 5 - 3 * bell(x), "c=5 A=-3 mu=4 sigma=1.5"),
    ("lorentzian", X, lambda x: 3 * cauchy(x), "A=3 mu=4 gamma=1.5"),
    ("lorentzian_offset", X, lambda x: 5 - 3 * cauchy(x), "c=5 A=-3 mu=4 gamma=1.5"),
    ("holliday", X, lambda x: 1 / np.polyval([0.1, -0.5, 2], x), "a=2 b=-0.5 c=0.1"),
    # The density with μ = 1 and σ = 0.5, whose mode is exp(μ − σ²).
    ("lognormal", ABOVE_0, lambda x: exp(-2 * (log(x) - 1) ** 2) / x, "mode=2.117 sigma=0.5"),
    ("pulse", X, lambda x: 3 * exp((3 - x) / 4) * expit(2 * (x - 3)), "A=3 t0=3 fall=4 rise=0.5"),
    ("planck", ABOVE_0, lambda x: 3 / x**5 / np.expm1(14 / x), "A=3 B=14"),
    ("maxwell", X, lambda x: 3 * x**2 * exp(-(x**2) / 16), "A=3 v=4"),
    ("langmuir", DOSE, lambda x: 5 * occupied(x, 1), "qmax=5 K=0.125"),
    ("freundlich", X, lambda x: 3 * x**0.4, "K=3 n=2.5"),
    ("bet", X, lambda x: 2 * 50 * x / (15 - x) / (1 + 49 * x / 15), "qm=2 C=50 p0=15"),
    ("redlich_peterson", DOSE, lambda x: 3 * x / (1 + 0.4 * x**0.8), "K=3 a=0.4 g=0.8"),
    ("diode", X / 20, lambda x: 1e-9 * np.expm1(x / 0.05), "I0=1e-9 Vt=0.05"),
    ("tanh_saturation", X, lambda x: -3 * np.tanh(x / 4), "A=-3 s=4"),
    ("diffusion_profile", X, lambda x: 3 * erfc(x / (2 * sqrt(4))), "C0=3 L=4"),
    ("van_deemter", ABOVE_0, lambda x: 1 + 2 / x + 0.3 * x, "A=1 B=2 C=0.3"),
    ("low_pass", X, lambda x: abs(3 / (1 + 1j * x / 4)), "A=3 fc=4"),
    ("herschel_bulkley", X, lambda x: 5 + 2 * x**0.6, "tau0=5 K=2 n=0.6"),
    ("sine", X, lambda x: -3 * sin(2 * x + 1), f"A=3 w=2 phi={1 - pi}"),
    ("sine_offset", X, lambda x: 3 * sin(1 - 2 * x) - 5, f"c=-5 A=3 w=2 phi={pi - 1}"),
    ("sine_trend", X, lambda x: 1 - x + 3 * np.cos(2 * x), f"a=1 b=-1 A=3 w=2 phi={pi / 2}"),
    ("damped_sine", X, lambda x: 3 * exp(-x / 4) * sin(2 * x + 1), "A=3 k=0.25 w=2 phi=1"),
    ("plateau", X, lambda x: np.interp(x, [0, 4.1], [1, 9.2]), "a=1 b=2 xb=4.1"),
    ("threshold", X, lambda x: np.interp(x, [4.1, 10], [1, -4.9]), "a=1 b=-1 xb=4.1"),
    ("broken_line", X, lambda x: np.minimum(2 * x, 12.3 - x), "b=2 c=-3 xb=4.1"),
]  # fmt: skip


def assert_has(law, constants, tolerance=1e-4):
    assert {name: law.constants[name] for name in constants} == pytest.approx(constants, tolerance)


def test_every_curve_is_tried():
    assert {name for name, *_ in LAWS} == set(tirc.curves)


@pytest.mark.parametrize(("name", "x", "law", "text"), LAWS, ids=[law[0] for law in LAWS])
def test_a_textbook_law_is_recovered(name, x, law, text):
    constants = {key: float(value) for key, value in (pair.split("=") for pair in text.split())}
    for seed in range(3):
        assert_has(
            tirc.fit(f"{name}(x)", x, law(x) + noise(1e-9 * law(x).std(), len(x), seed)), constants
        )


@pytest.mark.parametrize("name", [name for name, curve in CURVES.items() if curve.mirrors])
def test_a_mirror_draws_the_same_curve_and_turns_its_sign(name):
    tree, names = parse_curve(name)
    values = dict(zip(names, [1.3, 3.4, 2.2, 0.7, 1.9], strict=False))

    def value(text, values):
        row = np.array([list(values.values())])
        return evaluate(Expression(parse_quietly(text, names).tree, ()), row)[0]

    for mirror in CURVES[name].mirrors:
        pairs = zip(mirror.constants.split(), mirror.images.split(","), strict=True)
        image = values | {constant: value(text, values) for constant, text in pairs}
        curves = (evaluate(Expression(tree, (*v.values(),)), X[:, None]) for v in (values, image))
        np.testing.assert_allclose(*curves, atol=1e-12)
        assert value(mirror.positive, values) * value(mirror.positive, image) < 0


def response(sign):
    return 3 + sign * (4 * occupied(DOSE, 1) - 2) + noise(0.01, len(DOSE))


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("held", ["n", "n bottom", "top", "EC50", "top bottom"])
def test_held_constants_keep_their_meaning(sign, held):
    true = {"top": 5, "bottom": 1, "EC50": 8, "n": sign}
    fixed = {name: true.pop(name) for name in held.split()}
    law = tirc.fit("four_parameter_logistic(x)", DOSE, response(sign), fixed=fixed)
    assert_has(law, true, 0.03)
    assert_has(law.refit(DOSE, response(sign)), true, 0.03)


@pytest.mark.parametrize(
    "options",
    [
        {"start": {"n": 1}},
        {"start": {"EC50": 5}},
        {"bounds": {"bottom": (0, None), "top": (0, 10)}},
        {"y_range": (0, None)},
        {"loss": "huber"},
    ],
)
def test_top_is_above_bottom_under_any_options(options):
    law = tirc.fit("four_parameter_logistic(x)", DOSE, response(-1), **options)
    assert_has(law, {"top": 5, "bottom": 1, "n": -1}, 0.03)
    assert_has(law.refit(DOSE, response(1)), {"top": 5, "bottom": 1, "n": 1}, 0.03)


@pytest.mark.parametrize(
    "options",
    [{"fixed": {"n": 1}}, {"fixed": {"n": 1, "bottom": 0}}, {"bounds": {"n": (0, None)}}],
)
def test_a_curve_that_is_held_to_rise_refuses_falling_data(options):
    with pytest.raises(ValueError, match="sign of n"):
        tirc.fit("four_parameter_logistic(x)", DOSE[1:], response(-1)[1:], **options)


@pytest.mark.parametrize("signs", [(1, -1), (-1, -1)])
@pytest.mark.parametrize("shared", [None, ["top", "bottom"], "auto"])
def test_top_is_above_bottom_in_each_group(signs, shared):
    y, groups = np.concatenate([*map(response, signs)]), np.repeat(["a", "b"], len(DOSE))
    law = tirc.fit("four_parameter_logistic(x)", np.tile(DOSE, 2), y, groups=groups, shared=shared)
    for label, sign in zip("ab", signs, strict=True):
        assert_has(law.of(label), {"top": 5, "bottom": 1, "EC50": 8, "n": sign}, 0.03)


@pytest.mark.parametrize("fixed", [None, {"n": 1}])
def test_a_dose_of_0_suits_proportions(fixed):
    dead = np.rint(1000 * occupied(DOSE, 1))
    law = tirc.fit("log_logit(x)", DOSE, dead, loss="binomial", trials=1000, fixed=fixed)
    assert_has(law, {"ED50": 8}, 0.01)


def test_a_start_may_choose_the_slow_absorption():
    y = exp(-0.2 * X) - exp(-2 * X)
    assert_has(fit_quietly("bateman(x)", X, y, start={"ka": 0.3, "ke": 1}), {"ka": 0.2, "ke": 2})


def test_numbered_constants_keep_their_meaning():
    y = 9 * expit(4 * (3 - X)) + 3 * expit(4 * (7 - X))
    law = fit_quietly("boltzmann(x) + boltzmann(x)", X, y, fixed={"xmid1": 3, "xmid2": 7}).constants
    assert [law[f"top{i}"] - law[f"bottom{i}"] for i in "12"] == pytest.approx([9, 3])


@pytest.mark.parametrize("sign", [1, -1])
def test_a_search_reports_the_same_solution(sign):
    dose = DOSE.repeat(2)
    y = 3 + sign * (4 * occupied(dose) - 2) + noise(0.02, len(dose))
    assert_has(quick({"dose": dose}, y).best, {"top": 5, "bottom": 1, "n": 1.5 * sign}, 0.05)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("second_order_decay", "C0/(1 + k*x)"),
        ("antoine", "A*exp(-B/(x + C))"),
        ("four_parameter_logistic", "bottom + (top - bottom)/(1 + (x/EC50)^n)"),
        ("log_logit", "1/(1 + (x/ED50)^n)"),
        ("richards", "A/(1 + exp(-k*(x - xmid)))^m"),
        ("redlich_peterson", "K*x/(1 + (x/b)^g)"),
    ],
)
def test_a_curve_is_known_under_other_constants(name, text):
    x, law = next(law[1:3] for law in LAWS if law[0] == name)
    assert tirc.fit(text, x, law(x)).name == name
