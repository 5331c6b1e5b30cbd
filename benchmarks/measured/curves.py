"""The plain call on measured curves, with what was tuned on them cross-validated by source.

Each search runs once, and its contenders are kept. They are then weighed again for each setting,
with the standard curves' uses counted on the other sources alone.
"""

import argparse
import itertools
import pickle
import warnings
from collections import Counter
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from tirc._expr.curves import CURVES

from ..jobs import run_jobs
from ..reweighing import searched
from . import sets
from .sets import Measured

PARTS = ("all", "near", "rescaled")
X_FACTOR, Y_FACTOR = 60, 1e-3
# The numbers that matter most, of those that were chosen on these curves.
GRID = {"head_start": (4.0, 8.0), "oddness": (3.0, 5.0), "odd_gap": (0.1, 0.3)}


def rows_of(own: Measured, part: str) -> pd.DataFrame:
    if part == "rescaled":
        return own.rows * [X_FACTOR, Y_FACTOR]
    return own.rows[sets.is_near(own.rows)] if part == "near" else own.rows


def search(own: Measured, part: str, seed: int, path: Path) -> None:
    rows = rows_of(own, part)
    contest = searched(rows[["x"]], rows["y"], "default", seed)
    path.with_suffix(".tmp").write_bytes(pickle.dumps(contest))
    path.with_suffix(".tmp").replace(path)


def judged(own: Measured, uses: Counter, settings: list[dict], out: Path) -> list[dict]:
    saved = {part: pickle.loads((out / f"{own.name}-{part}.pickle").read_bytes()) for part in PARTS}
    far, grid = own.rows[~sets.is_near(own.rows)], sets.wider_grid(own.rows)
    law, near_law = (sets.fit_law(own.law, rows_of(own, part)) for part in ("all", "near"))
    counted = {name: curve._replace(uses=uses[name]) for name, curve in CURVES.items()}
    records, spread = [], own.rows["y"].std(ddof=0)
    for number, setting in enumerate(settings):
        with patch.dict(CURVES, counted), warnings.catch_warnings(action="ignore"):
            whole, near, rescaled = (saved[part].result(**setting) for part in PARTS)
            error, (low, high) = sets.rmse(near_law.predict(far), far["y"]), near.interval(far)
            same = [sets.is_same_form(rival.formula, law, own.rows) for rival in whole.shortlist]
            consensus = near.predict(far, average=True)
            again = rescaled.predict(grid * X_FACTOR) / Y_FACTOR
            records.append({
                "setting": number, "name": own.name, "source": own.source,
                "pick": sets.clipped(sets.rmse(near.predict(far), far["y"]) / error),
                "consensus": sets.clipped(sets.rmse(consensus, far["y"]) / error),
                "interval score": sets.interval_score(low, high, far["y"], spread),
                "the law's": sets.interval_score(*near_law.interval(far), far["y"], spread),
                "coverage": np.mean((low <= far["y"]) & (far["y"] <= high)),
                "first": same[0], "in five": any(same[:5]), "listed": any(same),
                "same in other units": len(whole.best.constants) == len(rescaled.best.constants)
                and sets.agree(whole.predict(grid), again, own.rows),
                "formula": f"{whole.best:.3}",
            })  # fmt: skip
    return records


def figures(records: pd.DataFrame) -> pd.Series:
    ratios = records[["pick", "consensus", "interval score", "the law's"]].apply(
        sets.geometric_mean
    )
    counts = records[["first", "in five", "listed", "same in other units"]].sum()
    return pd.concat([ratios, records[["coverage"]].mean(), counts])


def cross_validated(records: pd.DataFrame) -> pd.DataFrame:
    """Each source gets the setting that did best beyond the data on all the others."""
    costs = np.log(records[["pick", "consensus", "interval score"]]).sum(axis=1)
    chosen = {
        source: costs[records["source"] != source].groupby(records["setting"]).mean().idxmin()
        for source in records["source"].unique()
    }
    return records[records["setting"] == records["source"].map(chosen)]


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.measured.curves", description=__doc__)
    parser.add_argument("data", type=Path, help="a CSV file for each set, and index.tsv")
    parser.add_argument("--out", type=Path, default=Path("results/measured"))
    parser.add_argument("--seed", type=int, default=860)
    parser.add_argument("--jobs", type=int, default=1)
    args = parser.parse_args()
    curves, out = sets.read_sets(args.data, "curve"), args.out / str(args.seed)
    out.mkdir(parents=True, exist_ok=True)
    jobs = [
        (own, part, args.seed, out / f"{own.name}-{part}.pickle")
        for own in curves
        for part in PARTS
    ]
    run_jobs(search, [job for job in jobs if not job[-1].exists()], args.jobs)
    names = [sets.fit_law(own.law, own.rows).name for own in curves]
    accepted = [name and (CURVES[name].same_as or name) for name in names]
    print("Uses:", dict(Counter(filter(None, accepted)).most_common()))
    settings = [
        dict(zip(GRID, values, strict=True)) for values in itertools.product(*GRID.values())
    ]
    found = Parallel(args.jobs)(
        delayed(judged)(
            own,
            Counter(
                name
                for name, other in zip(accepted, curves, strict=True)
                if other.source != own.source
            ),
            settings,
            out,
        )
        for own in curves
    )
    records = pd.DataFrame(itertools.chain(*found))
    chosen = cross_validated(records)
    print(chosen.drop(columns=["source"]).round(2).to_string(index=False, max_colwidth=70))
    table = records.groupby("setting").apply(figures, include_groups=False)
    table.index = [", ".join(map(str, setting.values())) for setting in settings]
    table.loc["cross-validated"] = figures(chosen)
    print(", ".join(GRID), table.round(3).to_string(), sep="\n")


if __name__ == "__main__":
    main()
