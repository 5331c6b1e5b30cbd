"""The standard curves are formulas in x that a user can call by name, and a search tries."""

from typing import NamedTuple


class Mirror(NamedTuple):
    """Gives other constants that draw the same curve.

    A fit reports the set for which the expression `positive` is positive.
    """

    positive: str
    constants: str
    images: str  # of those constants, with commas between


class Curve(NamedTuple):
    """Describes a standard curve, and what a search knows about it."""

    text: str  # in x, with the usual names of its constants
    positive: str = ""  # the constants without whose sign it would not be this curve
    uses: int = 0  # for how many measured curves it is the accepted law; see benchmarks/measured
    same_as: str | None = None  # the curve that competes in its place, under other constants
    is_probability: bool = False  # it runs from 0 to 1, and competes only for proportions
    mirrors: tuple[Mirror, ...] = ()  # beyond a change of sign in one of the `positive`
    direction: str = ""  # the constant whose sign says whether it rises or falls
    levels: str = ""  # the constants that are its plateaus or its peak, and so values of y
    takes_origin: bool = False  # a search writes it about an origin, if x is far from zero


_WAVE = (
    Mirror("w", "A w phi", "-A, -w, -phi"),
    Mirror("A", "A phi", "-A, phi + pi - 2*pi*step(phi)"),
)


CURVES = {
    # Polynomials, powers and logarithms
    "proportional": Curve("k*x"),
    "line": Curve("a + b*x", uses=4),
    "quadratic": Curve("a + b*x + c*x^2", uses=6, takes_origin=True),
    "cubic": Curve("a + b*x + c*x^2 + d*x^3", takes_origin=True),
    "power_law": Curve("a*x^b", uses=2),
    "power_law_offset": Curve("c + a*x^b", uses=1),
    "shifted_power": Curve("a*(x + c)^b", uses=1),
    "square_root": Curve("a + b*sqrt(x)"),
    "logarithmic": Curve("a + b*log(x)", uses=1),
    "reciprocal": Curve("a + b/x"),
    "hyperbola": Curve("c + a/(x + b)"),
    "critical_power": Curve("A*(1 - x/xc)^beta", "xc", levels="A"),
    # Decay
    "exponential": Curve("A*exp(k*x)", uses=2, takes_origin=True),
    "exponential_offset": Curve("c + A*exp(-k*x)", uses=7, takes_origin=True, levels="c"),
    "biexponential": Curve(
        "A1*exp(-k1*x) + A2*exp(-k2*x)",
        "k1 k2 A1 A2",
        uses=2,
        mirrors=(Mirror("k1 - k2", "A1 k1 A2 k2", "A2, k2, A1, k1"),),
    ),
    "stretched_exponential": Curve("A*exp(-(x/tau)^beta)", "tau beta", levels="A"),
    "second_order_decay": Curve("1/(1/C0 + k*x)", "C0 k", levels="C0"),
    "exponential_line": Curve("a + b*x + A*exp(-k*x)", "k"),
    # Kinetics
    "michaelis_menten": Curve("Vmax*x/(Km + x)", "Km", uses=1, levels="Vmax"),
    "substrate_inhibition": Curve("Vmax*x/(Km + x + x^2/Ki)", "Km Ki"),
    "first_order_rise": Curve("A*(1 - exp(-k*x))", "k", uses=1, levels="A"),
    "bateman": Curve(
        "A*ka/(ka - ke)*(exp(-ke*x) - exp(-ka*x))",
        "ka ke",
        mirrors=(Mirror("ka - ke", "A ka ke", "A*ka/ke, ke, ka"),),
    ),
    "arrhenius": Curve("A*exp(-B/x)", uses=1),
    "antoine": Curve("10^(A - B/(x + C))", "B", uses=1),
    # Dose and response
    "hill": Curve("Vmax*x^n/(K^n + x^n)", "K n", levels="Vmax"),
    "log_logistic": Curve("top/(1 + (x/IC50)^n)", "IC50 n", uses=1, direction="n", levels="top"),
    "four_parameter_logistic": Curve(
        "top + (bottom - top)/(1 + (x/EC50)^n)",
        "EC50",
        uses=3,
        mirrors=(Mirror("top - bottom", "top bottom n", "bottom, top, -n"),),
        direction="n",
        levels="top bottom",
    ),
    # Brain and Cousens's e is no effective dose.
    "hormesis": Curve("(top + f*x)/(1 + (x/e)^n)", "f e n", uses=1),
    "probit": Curve("(1 + erf((x - mu)/(sigma*sqrt(2))))/2", is_probability=True),
    "logit": Curve("1/(1 + exp(-(a + b*x)))", is_probability=True),
    "log_logit": Curve("1/(1 + (x/ED50)^(-n))", "ED50", is_probability=True, direction="n"),
    "emax": Curve("E0 + Emax*x/(EC50 + x)", "EC50", same_as="hyperbola", levels="E0"),
    # Growth
    "logistic": Curve("L/(1 + exp(-k*(x - xmid)))", uses=4, levels="L"),
    "boltzmann": Curve(
        "bottom + (top - bottom)/(1 + exp((xmid - x)/s))",
        uses=3,
        mirrors=(Mirror("top - bottom", "top bottom s", "bottom, top, -s"),),
        direction="s",
        levels="top bottom",
    ),
    "gompertz": Curve("A*exp(-b*exp(-k*x))", "b k", levels="A"),
    "richards": Curve("A/(1 + (2^(1/m) - 1)*exp(-k*(x - xmid)))^m", "k m", levels="A"),
    "chapman_richards": Curve("A*(1 - exp(-k*x))^p", "k p", levels="A"),
    "weibull": Curve("A*(1 - exp(-(x/scale)^shape))", "scale shape", levels="A"),
    "von_bertalanffy": Curve(
        "Linf*(1 - exp(-k*(x - t0)))", "k", same_as="exponential_offset", levels="Linf"
    ),
    "ricker": Curve("a*x*exp(-b*x)", "b"),
    "gamma_variate": Curve("A*x^b*exp(-k*x)", "b k", uses=1),
    # Peaks
    "gaussian": Curve("A*exp(-0.5*((x - mu)/sigma)^2)", "sigma", uses=1, levels="A"),
    "gaussian_offset": Curve("c + A*exp(-0.5*((x - mu)/sigma)^2)", "sigma"),
    "lorentzian": Curve("A/(1 + ((x - mu)/gamma)^2)", "gamma", levels="A"),
    "holliday": Curve("1/(a + b*x + c*x^2)", uses=1),
    "lorentzian_offset": Curve("c + A/(1 + ((x - mu)/gamma)^2)", "gamma"),
    "lognormal": Curve("A*exp(-0.5*(log(x/mode)/sigma)^2)", "mode sigma", levels="A"),
    "pulse": Curve(
        "A*exp(-(x - t0)/fall)/(1 + exp(-(x - t0)/rise))",
        "fall rise",
        uses=2,
        mirrors=(Mirror("rise", "fall rise", "1/(1/fall - 1/rise), -rise"),),
    ),
    "planck": Curve("A/(x^5*(exp(B/x) - 1))", "B"),
    "maxwell": Curve("A*x^2*exp(-(x/v)^2)", "v"),
    # Adsorption
    "langmuir": Curve("qmax*K*x/(1 + K*x)", "K", same_as="michaelis_menten", levels="qmax"),
    "freundlich": Curve("K*x^(1/n)", same_as="power_law"),
    "bet": Curve(
        "qm*C*x/p0/((1 - x/p0)*(1 + (C - 1)*x/p0))",
        "C p0",
        mirrors=(Mirror("p0", "qm C p0", "-qm, C/(C - 1), p0/(1 - C)"),),
    ),
    "redlich_peterson": Curve("K*x/(1 + a*x^g)", "a g"),
    # Transport
    "diode": Curve("I0*(exp(x/Vt) - 1)", "Vt"),
    "tanh_saturation": Curve(
        "A*tanh(x/s)", "s", mirrors=(Mirror("s", "A s", "-A, -s"),), levels="A"
    ),
    "diffusion_profile": Curve("C0*(1 - erf(x/L))", "L"),
    "van_deemter": Curve("A + B/x + C*x", "B C"),
    "low_pass": Curve("A/sqrt(1 + (x/fc)^2)", "fc", levels="A"),
    "herschel_bulkley": Curve("tau0 + K*x^n", "n", same_as="power_law_offset"),
    # Waves
    "sine": Curve("A*sin(w*x + phi)", mirrors=_WAVE, takes_origin=True),
    "sine_offset": Curve("c + A*sin(w*x + phi)", mirrors=_WAVE, takes_origin=True),
    "sine_trend": Curve("a + b*x + A*sin(w*x + phi)", mirrors=_WAVE, takes_origin=True),
    "damped_sine": Curve("A*exp(-k*x)*sin(w*x + phi)", "k", mirrors=_WAVE, takes_origin=True),
    # Breaks
    "plateau": Curve("a + b*min(x, xb)"),
    "threshold": Curve("a + b*max(x - xb, 0)", uses=1),
    "broken_line": Curve("a + b*x + c*max(x - xb, 0)"),
}
