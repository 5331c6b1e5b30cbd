"""Laws that the user knows in part: a form with unknown parts, or a function that they need."""

import argparse
import time
import warnings
import zlib
from pathlib import Path
from typing import NamedTuple

import numpy as np

import tirc

from .datasets import SEEDS
from .equations import Equation, is_plain_enough, is_the_law, sample
from .jobs import read_records, record_path, run_jobs, write_record

NOISE = 0.02  # of y's standard deviation
PLAIN_FUNCTIONS = ["id", "exp", "log", "sqrt"]  # which a search has beside the definition


class Law(NamedTuple):
    hint: str  # its form, or the definition
    formula: str
    ranges: str
    constants: int


# Textbook laws, with model-chosen constants and ranges.
FORMS = {
    "Arrhenius decay": Law("A*exp(-t*f(T))", "5*exp(-t*900*exp(-2500/T))", "t:0:6 T:280:400", 3),
    "acid catalysis": Law("A*exp(-t*f(H, T))", "3*exp(-t*0.002*H*T)", "t:0:4 H:0.2:2 T:280:380", 2),
    "competitive inhibition": Law("V*S/(f(I) + S)", "9*S/(1.5 + 0.8*I + S)", "S:0.1:15 I:0:8", 3),
    "mixed inhibition": Law(
        "S/(f(I) + S*g(I))", "S/(0.3 + 0.2*I + S*(0.1 + 0.04*I))", "S:0.2:12 I:0:5", 4
    ),
    "heated Langmuir": Law(
        "q*f(T)*p/(1 + f(T)*p)", "4*0.002*exp(1900/T)*p/(1 + 0.002*exp(1900/T)*p)",
        "p:0.05:8 T:260:400", 3,
    ),
    "damped spring": Law(
        "A*exp(-t*f(b, m))*cos(w*t)", "2*exp(-t*0.5*b/m)*cos(3*t)", "t:0:6 b:0.1:1 m:0.5:2", 3
    ),
    "pendulum": Law("A*cos(t*f(L))", "0.3*cos(t*3.13/sqrt(L))", "t:0:2 L:0.6:2", 2),
    "cooling in wind": Law(
        "Ta + D*exp(-t*f(v))", "20 + 60*exp(-t*(0.1 + 0.15*sqrt(v)))", "t:0:8 v:0:9", 4
    ),
    "logistic growth": Law(
        "f(N)/(1 + B*exp(-t*g(T)))", "3*N/(1 + 20*exp(-t*0.03*T))", "t:0:10 N:1:4 T:15:35", 3
    ),
    "Monod growth": Law(
        "X0*exp(t*f(S))", "0.2*exp(t*0.6*S/(2 + S))", "t:0:5 S:0.2:12", 3
    ),
    "shifted dose response": Law(
        "E/(1 + (f(B)/A)^n)", "100/(1 + ((2 + 3*B)/A)**1.5)", "A:0.2:80:log B:0:5", 4
    ),
    "Doppler line": Law(
        "A*exp(-(x - f(v))^2/g(T))", "4*exp(-(x - 0.5*v)**2/(0.01*T))", "x:-3:3 v:-2:2 T:100:400", 3
    ),
    "diffusion": Law(
        "M/sqrt(f(T)*t)*exp(-x^2/(f(T)*t))", "3/sqrt(1e-5*T**2*t)*exp(-x**2/(1e-5*T**2*t))",
        "x:0:2 t:0.5:3 T:250:450", 2,
    ),
    "absorbance": Law(
        "I0*exp(-L*(f(c) + g(w)))", "8*exp(-L*(0.4*c + 0.05/w**4))", "L:0.2:2 c:0:3 w:0.4:0.9", 3
    ),
    "Planck": Law(
        "f(w)/(exp(B/(w*T)) - 1)", "2/w**5/(exp(14400/(w*T)) - 1)", "w:0.5:3 T:3000:6000", 2
    ),
    "drag": Law(
        "rho*v^2*f(rho*v/mu)", "rho*v**2*(0.4 + 12*mu/(rho*v))", "rho:1:3 v:1:8 mu:0.1:1.5", 2
    ),
    "real gas": Law(
        "R*T/(V - b) - f(V)", "8.314*T/(V - 0.3) - 900/V**2", "T:300:450 V:0.8:5", 3
    ),
    "diode": Law(
        "f(T)*(exp(V*g(T)) - 1)", "1e-8*T**3*(exp(V*1500/T) - 1)", "V:0:0.6 T:250:400", 2
    ),
    "low pass": Law(
        "G/sqrt(1 + (w*f(R, C))^2)", "5/sqrt(1 + (w*0.8*R*C)**2)", "w:0.1:5 R:0.5:3 C:0.2:1", 2
    ),
    "von Bertalanffy": Law(
        "f(food)*(1 - exp(-age*g(T)))", "40*sqrt(food)*(1 - exp(-age*0.02*T))",
        "age:0.3:12 food:0.5:3 T:8:25", 2,
    ),
    "predation": Law(
        "f(T)*N/(1 + h*f(T)*N)", "0.05*exp(0.1*T)*N/(1 + 0.15*0.05*exp(0.1*T)*N)",
        "N:1:40 T:5:30", 3,
    ),
    "photosynthesis": Law(
        "f(C)*tanh(I/K) - g(T)", "20*C/(1.5 + C)*tanh(I/3) - 0.004*T**2",
        "I:0:10 C:0.3:6 T:10:35", 4
    ),
    "charging": Law(
        "f(U)*(1 - exp(-t/g(R))) + h(T)", "0.5*U**2*(1 - exp(-t/(0.7*R))) + 0.1*T",
        "t:0:6 U:2:6 R:1:4 T:0:50", 3,
    ),
    "metabolism": Law(
        "f(M)*g(T)*h(a)", "3*M**0.75*exp(0.06*T)*(1 + 0.5*a)", "M:1:20 T:5:35 a:0:4", 4
    ),
}  # fmt: skip
DEFINITIONS = {
    "softplus": Law("softplus(u) = log(1 + exp(u))", "3*z*log(1 + exp(2*x - 5))", "x:0:5 z:1:3", 3),
    "Langevin": Law("L(u) = 1/tanh(u) - 1/u", "4*(1/tanh(3*B/T) - T/(3*B))", "B:0.2:5 T:1:4", 2),
    "sinc": Law("sinc(u) = sin(u)/u", "5*sin(2*a*x)/(2*a*x)", "x:0.1:4 a:0.5:1.5", 2),
    "Einstein": Law(
        "E(u) = u^2*exp(u)/(exp(u) - 1)^2", "25*n*(300/T)**2*exp(300/T)/(exp(300/T) - 1)**2",
        "T:30:500 n:1:3", 2,
    ),
    "Thiele": Law(
        "eta(u) = tanh(u)/u", "2*c*tanh(1.5*L*sqrt(k))/(1.5*L*sqrt(k))",
        "c:1:3 L:0.2:3 k:0.2:4", 2
    ),
    "catenary": Law(
        "ch(u) = (exp(u) + exp(-u))/2", "a*(exp(0.8*x/a) + exp(-0.8*x/a))", "x:-3:3 a:1:2", 2
    ),
    "entropy": Law(
        "H(u) = -u*log(u) - (1 - u)*log(1 - u)", "-8.3*n*(x*log(x) + (1 - x)*log(1 - x))",
        "x:0.01:0.99 n:1:3", 1,
    ),
    "log mean": Law(
        "logmean(u, v) = (u - v)/log(u/v)", "3*A*(a - b)/log(a/b)", "a:20:90 b:1:15 A:1:2", 1
    ),
    "Morse": Law(
        "morse(u) = (1 - exp(-k*(u - r0)))^2", "4*D*(1 - exp(-1.3*(r - 1.2)))**2",
        "r:0.7:4 D:1:2", 3
    ),
    "Hill": Law(
        "act(u) = u^n/(K^n + u^n)", "7*(a/b)**2.6/(1.8**2.6 + (a/b)**2.6)", "a:0.3:8 b:0.8:2.5", 3
    ),
}  # fmt: skip


def run(method: str, name: str, seed: int, out: Path) -> None:
    law, rng = (FORMS | DEFINITIONS)[name], np.random.default_rng([seed, zlib.crc32(name.encode())])
    X, clean = sample(equation := Equation(name, *law[1:]), equation.rows, rng)
    y = clean + NOISE * clean.std() * rng.normal(size=len(clean))
    hints = {"form": law.hint} if name in FORMS else {"functions": [*PLAIN_FUNCTIONS, law.hint]}
    started = time.process_time()
    with warnings.catch_warnings(action="ignore"):
        pick = tirc.evolve(X, y, seed=seed, n_threads=1, **hints if method == "with" else {}).best
    record = {"method": method, "dataset": name, "seed": seed, "formula": f"{pick:.3}"}
    record["seconds"] = time.process_time() - started
    found = is_the_law(pick, equation, rng, (X, clean)) and is_plain_enough(pick, equation)
    write_record(out, record | {"found": found})


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.forms", description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("results/forms"))
    parser.add_argument("--methods", nargs="+", default=["with", "without"], help="the hint")
    parser.add_argument("--seeds", nargs="+", type=int, default=SEEDS[:3])
    parser.add_argument("--jobs", type=int, default=1)
    args = parser.parse_args()
    jobs = [
        (method, name, seed, args.out)
        for seed in args.seeds
        for name in FORMS | DEFINITIONS
        for method in args.methods
        if not record_path(args.out, method, name, seed).exists()
    ]
    run_jobs(run, jobs, args.jobs)
    runs = read_records(args.out)
    missed = runs[(runs["method"] == "with") & ~runs["found"]]
    print(missed[["dataset", "formula"]].to_string(index=False, max_colwidth=120))
    runs["hint"] = np.where(runs["dataset"].isin([*FORMS]), "form", "function")
    summary = {"found": ["sum", "count"], "seconds": ["median", "sum"]}
    print(runs.groupby(["hint", "method"]).agg(summary).round(2))


if __name__ == "__main__":
    main()
