"""What each part of a search, and of the score that picks, is worth: the same runs without it."""

import argparse
import math
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import tirc
from tirc._search.settings import Edits, Moves, Shapes

from . import tables, tasks
from .clear_families import FAMILIES
from .datasets import LARGE, SEEDS, cached_names, load
from .equations import read_equations
from .jobs import read_records, record_path, run_jobs, write_record
from .measured.sets import read_sets
from .presets import changed
from .reweighing import searched

SEARCH_PARTS = {
    "tir-plus": {
        "nothing": {},
        "growth operators": {
            "growth_operators": False, "crossover_rate": 0.3, "mutation_rate": 0.7,
        },
        "guards and risks": {"charge_risks": False},
        "structure in the loss": {"structure_weight": 0.0},
        "the centred regression": {"centred_regression": False},
    },
    "default": {
        "nothing": {},
        "tuned children": {"tuned_shares": (0, 0)},
        "their earned share": {"tuned_shares": (0.33, 0.33)},
        "guards and risks": {"charge_risks": False},
        "new terms": {"move_odds": Moves(add_new_term=0, replace_term=0)},
        "summands and shifts": {"edit_odds": Edits(add_summand=0, shift=0)},
        "freeing and holding": {"edit_odds": Edits(free_value=0, hold_value=0)},
        "peaks and sigmoids": {"shape_odds": Shapes(gaussian=0, lorentzian=0, logistic=0)},
    },
}  # fmt: skip
# Each changes some of the score's `Charges`.
SCORE_PARTS = {
    "digits": {"digits": 0},
    "constants that ran off": {"run_off": 0},
    "poles and waves": {"poles_and_waves": 0},
    "explosions": {"explosion": 0},
    "the outlook": {"outlook": 0},
    "the margin": {"margin": 0},
    "spikes": {"spikes": 0},
    "untraced waves": {"untraced_wave": 0},
    "spare rows": {"spare_rows": 0},
    "the scale of log y": {"log_scale": math.inf},
    "drift": {"drift": math.inf},
    "the price of drift": {"drift": 0},
    "the least drift": {"least_drift": 0},
    "the head start": {"head_start": 0},
    "oddness": {"oddness": 0},
}
SELECTING_SEED = 1


class Case(NamedTuple):
    kind: str
    name: str
    task: Callable[[int], tasks.Task]


def record(
    out: Path, part: str, case: Case, seed: int, task: tasks.Task, result: tirc.Result
) -> None:
    found = {"kind": case.kind, "figure": float(task.figure(result))}
    found["constants"] = len(result.best.constants)
    write_record(out, {"method": part, "dataset": case.name, "seed": seed, **found})


def without_search_part(preset: str, part: str, case: Case, seed: int, out: Path) -> None:
    task = case.task(seed)
    settings = {"catalogue": False} | SEARCH_PARTS[preset][part]
    with changed(preset, **settings), warnings.catch_warnings(action="ignore"):
        result = tirc.evolve(
            task.X, task.y, groups=task.groups, preset=preset, seed=seed, n_threads=1
        )
        record(out, part, case, seed, task, result)


def without_score_parts(preset: str, part: str, case: Case, seed: int, out: Path) -> None:
    """One search serves them all. `part` names the whole score, whose record comes last."""
    with warnings.catch_warnings(action="ignore"):
        task = case.task(seed)
        field = searched(task.X, task.y, preset, seed, groups=task.groups)
        for name, charges in (SCORE_PARTS | {part: {}}).items():
            record(out, name, case, seed, task, field.result(**charges))


def read_cases(args: argparse.Namespace) -> list[Case]:
    cases = []
    if folder := args.sets:
        names = [name for name in cached_names(folder) if len(load(name, folder)[1]) <= LARGE]
        for name in names[:: args.every]:
            kind = "Friedman" if "_fri_" in name else "others"
            cases.append(Case(kind, name, partial(tasks.predicting, folder, name)))
    for kind, make in (("clean", tasks.clean_law), ("noisy", tasks.noisy_law)):
        for path in getattr(args, kind):
            for law in read_equations(path)[:: args.every]:
                cases.append(Case(kind, f"{kind}-{path.stem}-{law.name}", partial(make, law)))
    for curve in read_sets(args.curves, "curve") if args.curves else ():
        for kind, make in (("beyond", tasks.extrapolating), ("listed", tasks.listing)):
            cases.append(Case(kind, f"{kind}-{curve.name}", partial(make, curve)))
    for name in tables.read_index(args.tables).index[:: args.every] if args.tables else ():
        cases.append(Case("tables", name, partial(tasks.ordinary, args.tables, name)))
    for family in FAMILIES if args.clear else ():
        cases.append(Case("clear", family.__name__, partial(tasks.clear, family)))
    return cases


def run_all(
    function: Callable[..., None],
    parts: list[str],
    cases: list[Case],
    seeds: list[int],
    args: argparse.Namespace,
    out: Path,
) -> None:
    jobs = [
        (args.preset, part, case, seed, out)
        for seed in seeds
        for part in parts
        for case in cases
        if not record_path(out, part, case.name, seed).exists()
    ]
    run_jobs(function, jobs, args.jobs)


def hard_ones(cases: list[Case], args: argparse.Namespace) -> list[Case]:
    """The laws that, on another seed, the search finds only with its tuned children."""
    out = args.out / "selection"
    for part, is_wanted in (("tuned children", 0), ("nothing", 1)):
        run_all(without_search_part, [part], cases, [SELECTING_SEED], args, out)
        runs = read_records(out)
        names = set(runs["dataset"][(runs["method"] == part) & (runs["figure"] == is_wanted)])
        cases = [case for case in cases if case.name in names]
    return cases


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.ablation", description=__doc__)
    add = parser.add_argument
    add("preset", choices=SEARCH_PARTS)
    add("parts", choices=["search", "score"])
    add("--sets", type=Path, help="the cache folder of the pmlb package")
    add("--clean", nargs="+", type=Path, default=[], help="laws, as for benchmarks.laws")
    add("--noisy", nargs="+", type=Path, default=[], help="the same, to be sampled with noise")
    add("--curves", type=Path, help="as for benchmarks.measured.curves")
    add("--tables", type=Path, help="as for benchmarks.tables")
    add("--clear", action="store_true", help="takes the families of benchmarks.clear_data")
    add("--every", type=int, default=1, help="takes every so many sets and laws")
    add("--hard", action="store_true", help="takes only the laws that need tuned children")
    add("--seeds", nargs="+", type=int, default=SEEDS[:1])
    add("--out", type=Path, default=Path("results/ablation"))
    add("--jobs", type=int, default=1)
    args = parser.parse_args()
    cases, out = read_cases(args), args.out / f"{args.preset}-{args.parts}"
    cases = hard_ones(cases, args) if args.hard else cases
    if args.parts == "search":
        parts = list(SEARCH_PARTS[args.preset])
        run_all(without_search_part, parts, cases, args.seeds, args, out)
    else:
        parts = ["nothing", *SCORE_PARTS]
        run_all(without_score_parts, parts[:1], cases, args.seeds, args, out)
    runs = read_records(out)
    table = runs.groupby("method").apply(tasks.figures, include_groups=False).loc[parts]
    print(table.rename_axis("left out").round(3).to_string())
    print("Runs:", runs["kind"][runs["method"] == "nothing"].value_counts().to_dict())


if __name__ == "__main__":
    main()
