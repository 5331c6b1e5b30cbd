"""The plain call on ordinary tables, by its test error over that of ridge regression."""

import argparse
import time
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import tirc
from tirc._results.extrapolation import far_rows
from tirc._results.formula import fit_of
from tirc._results.rows import new_rows

from .datasets import SEEDS
from .jobs import read_records, record_path, run_jobs, write_record
from .measured.sets import geometric_mean, rmse

SMALL = 100  # rows
WILD = 3  # times the baseline's error


class Split(NamedTuple):
    X: pd.DataFrame
    X_test: pd.DataFrame
    y: pd.Series
    y_test: pd.Series
    baseline: float  # ridge regression's RMSE on the test rows

    def ratio(self, predictions: np.ndarray) -> float:
        ratio = rmse(predictions, self.y_test) / self.baseline
        return float(np.clip(ratio, 0.1, 10)) if np.isfinite(ratio) else 10.0


def read_index(folder: Path) -> pd.DataFrame:
    return pd.read_csv(folder / "index.tsv", sep="\t", index_col="name")


def split(folder: Path, name: str, seed: int) -> Split:
    X = pd.read_csv(folder / f"{name}.csv")
    y = X.pop(read_index(folder)["target"][name])
    parts = train_test_split(
        X, y, pd.get_dummies(X, drop_first=True), test_size=0.25, random_state=seed
    )
    ridge = make_pipeline(StandardScaler(), RidgeCV(np.geomspace(1e-3, 1e3, 25))).fit(
        parts[4], parts[2]
    )
    return Split(*parts[:4], rmse(ridge.predict(parts[5]), parts[3]))


def far_share(result: tirc.Result, X: pd.DataFrame) -> float:
    """Of the rows, those that `predict` warns of."""
    fit = fit_of(result.best)
    flags = [far.rows for far in far_rows([fit], new_rows(fit, X, fit.columns))]
    return float(np.any(flags, axis=0).mean())


def judged(result: tirc.Result, data: Split) -> dict:
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        return {
            "pick": data.ratio(result.predict(data.X_test)),
            "consensus": data.ratio(result.predict(data.X_test, average=True)),
            "rows": len(data.y) + len(data.y_test),
            "constants": len({name.partition("[")[0] for name in result.best.constants}),
            "formula": f"{result.best:.3}".splitlines()[0],
            "doubt": "would decide" in " ".join(str(result).split()),
            "far": far_share(result, data.X_test),
        }


def run(name: str, seed: int, folder: Path, out: Path) -> None:
    data, started = split(folder, name, seed), time.process_time()
    with warnings.catch_warnings(action="ignore"):
        result = tirc.evolve(data.X, data.y, seed=seed, n_threads=1)
    record = {"method": "default", "dataset": name, "seed": seed}
    write_record(out, record | {"seconds": time.process_time() - started} | judged(result, data))


def figures(runs: pd.DataFrame) -> pd.Series:
    tables = runs.groupby("dataset")[["pick", "consensus", "rows"]].agg(geometric_mean)
    return pd.Series({
        "pick": geometric_mean(tables["pick"]),
        "pick on small tables": geometric_mean(tables["pick"][tables["rows"] < SMALL - 0.5]),
        "consensus": geometric_mean(tables["consensus"]),
        "tables above 1.1": (tables["pick"] > 1.1).mean(),
        f"runs above {WILD}": (runs["pick"] > WILD).sum(),
        "picks with a wave": runs["formula"].str.contains(r"\b(?:sin|cos|tan)\(").mean(),
        "constants": runs["constants"].median(),
        "printouts with a doubt": runs["doubt"].mean(),
        "test rows with a warning": np.average(runs["far"], weights=runs["rows"]),
        "CPU seconds, median": runs["seconds"].median(),
    })  # fmt: skip


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.tables", description=__doc__)
    parser.add_argument("data", type=Path, help="a CSV file for each table, and index.tsv")
    parser.add_argument("--out", type=Path, default=Path("results/tables"))
    parser.add_argument("--seeds", nargs="+", type=int, default=SEEDS[:3])
    parser.add_argument("--jobs", type=int, default=1)
    args = parser.parse_args()
    jobs = [
        (name, seed, args.data, args.out)
        for seed in args.seeds
        for name in read_index(args.data).index
        if not record_path(args.out, "default", name, seed).exists()
    ]
    run_jobs(run, jobs, args.jobs)
    runs = read_records(args.out)
    print(
        runs.nlargest(8, "pick")[["dataset", "pick", "formula"]].to_string(
            index=False, max_colwidth=80
        )
    )
    print(figures(runs).round(3).to_string())


if __name__ == "__main__":
    main()
