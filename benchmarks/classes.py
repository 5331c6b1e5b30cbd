"""`TIRClassifier`'s test log-loss, beside logistic regression's."""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import tirc

from .datasets import SEEDS, cached_names, load
from .jobs import read_records, record_path, run_jobs, write_record


def run_set(name: str, folder: Path, preset: str, seed: int, out: Path) -> None:
    X, y = load(name, folder)
    X, X_test, y, y_test = train_test_split(X, y, test_size=0.25, stratify=y, random_state=seed)
    peer = make_pipeline(StandardScaler(), LogisticRegression(max_iter=5000)).fit(X, y)
    warnings.simplefilter("ignore")
    started = time.process_time()
    own = tirc.TIRClassifier(preset=preset, random_state=seed).fit(X, y)
    record = {"method": preset, "dataset": name, "seed": seed, "rows": len(y)}
    record |= {"seconds": time.process_time() - started, "formula": f"{own.models_[0]:.3}"}
    record["constants"] = float(np.median([len(model.constants) for model in own.models_]))
    for label, fitted in {"tirc": own, "logistic": peer}.items():
        record[label] = log_loss(y_test, fitted.predict_proba(X_test), labels=own.classes_)
    write_record(out, record)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.classes", description=__doc__)
    parser.add_argument("data", type=Path, help="a cache folder of the pmlb package")
    parser.add_argument("--out", type=Path, default=Path("results/classes"))
    parser.add_argument("--preset", default="default")
    parser.add_argument("--seeds", nargs="+", type=int, default=SEEDS[:3])
    parser.add_argument("--jobs", type=int, default=1)
    args = parser.parse_args()
    jobs = [
        (name, args.data, args.preset, seed, args.out)
        for seed in args.seeds
        for name in cached_names(args.data)
        if not record_path(args.out, args.preset, name, seed).exists()
    ]
    run_jobs(run_set, jobs, args.jobs)
    runs = read_records(args.out).query(f"method == '{args.preset}'")
    table = runs.groupby("dataset")[["rows", "seconds", "constants", "tirc", "logistic"]].mean()
    table["ratio"] = table["tirc"] / table["logistic"]
    print(table.round(3).to_string())
    print(f"Geometric mean {np.exp(np.log(table['ratio']).mean()):.3f}", end="; ")
    print(f"median {table['ratio'].median():.3f}", end="; ")
    print(f"worst {table['ratio'].max():.3f}; median constants {runs['constants'].median():g}")


if __name__ == "__main__":
    main()
