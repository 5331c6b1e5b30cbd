"""The paper's analysis of the records: its tables as Markdown, and its figures."""

from pathlib import Path

import moocore
import numpy as np
import pandas as pd

from ..jobs import read_records
from . import figures

PUBLISHED = " (published)"
EXAMPLE_SET = "687_sleuth_ex1605"
# The paper's 18 small sets, by their numbers in PMLB.
SMALL_SETS = [
    "192", "210", "228", "485", "523", "542", "594", "611", "624",
    "656", "659", "663", "678", "687", "706", "712", "1089", "1096",
]  # fmt: skip
HYPERVOLUME_SIZE = 200  # sizes are divided by this; the paper does not say what it divides by


def subsets(runs: pd.DataFrame) -> dict[str, list[str]]:
    sets = pd.Index(runs["dataset"].unique())
    friedman = sets.str.contains("_fri_")
    masks = {
        "All": np.ones(len(sets), bool),
        "Friedman": friedman,
        "Others": ~friedman,
        "Small": sets.str.split("_").str[0].isin(SMALL_SETS),
    }
    return {name: list(sets[mask]) for name, mask in masks.items() if mask.any()}


def set_medians(runs: pd.DataFrame, published: Path | None) -> pd.DataFrame:
    """One row per method and data set."""
    columns = ["r2_test", "size", "seconds"]
    medians = runs.groupby(["method", "dataset"], as_index=False)[columns].median()
    # pandas takes the median of two infinities to be NaN.
    medians["r2_test"] = medians["r2_test"].fillna(-np.inf)
    if published is None:
        return medians
    others = pd.read_csv(published).rename(columns={"algorithm": "method", "model_size": "size"})
    others = others[others["dataset"].isin(medians["dataset"])].fillna({"r2_test": -np.inf})
    return pd.concat([medians, others.assign(method=others["method"] + PUBLISHED)[medians.columns]])


def summary(runs: pd.DataFrame, medians: pd.DataFrame, r2: pd.DataFrame) -> pd.DataFrame:
    table = pd.DataFrame({name: r2.loc[sets].median() for name, sets in subsets(runs).items()})
    table["Size"] = medians.groupby("method")["size"].median()
    friedman = runs[runs["dataset"].str.contains("_fri_")]
    table["Friedman's constants"] = friedman.groupby("method")["constants"].median()
    table["95% intervals hold"] = (
        runs.groupby(["method", "dataset"])["coverage"].mean().groupby("method").median()
    )
    table["Sets"] = r2.count()
    table["Runs below −1"] = (runs["r2_test"] < -1).groupby(runs["method"]).mean()
    if (operon := "Operon" + PUBLISHED) in r2:
        table["Won against Operon"] = r2.gt(r2[operon], axis=0).sum() / r2.count()
    return table.sort_values("All", ascending=False)


def worst_and_best(runs: pd.DataFrame, sets: list[str]) -> pd.DataFrame:
    chosen = runs[runs["dataset"].isin(sets) & runs["method"].isin(["tirmoo", "tirmoo-points"])]
    groups = chosen.sort_values("r2_test").groupby(["dataset", "method"])[["r2_train", "r2_test"]]
    return groups.first().add_prefix("worst ").join(groups.last().add_prefix("best "))


def three_picks(runs: pd.DataFrame) -> pd.DataFrame:
    methods = runs["method"].isin(["tirmoo", "tirmoo-select", "tirmoo-points"])
    chosen = runs[methods & (runs["dataset"] == EXAMPLE_SET) & (runs["seed"] == runs["seed"].min())]
    chosen = chosen.assign(formula="`" + chosen["formula"] + "`")
    return chosen.set_index("method")[["r2_train", "r2_test", "size", "formula"]]


def hypervolume(front: list[list]) -> float:
    points = [(-np.clip(r2, 0, 1), min(size / HYPERVOLUME_SIZE, 1)) for size, r2, *_ in front]
    return moocore.hypervolume(points, ref=[0, 1])


def hypervolumes(runs: pd.DataFrame) -> pd.DataFrame:
    chosen = runs[runs["method"].isin(["tirmoo", "tirmoo-points", "default"])]
    volumes = chosen["front"].map(hypervolume).astype(float)
    return volumes.groupby([chosen["dataset"], chosen["method"]]).agg(["mean", "std"])


def markdown(table: pd.DataFrame) -> str:
    def cell(value: object) -> str:
        return "" if pd.isna(value) else f"{value:.4g}" if isinstance(value, float) else str(value)

    table = table.reset_index()
    rows = [table.columns, ["---"] * table.shape[1], *table.itertuples(index=False)]
    return "".join(f"| {' | '.join(map(cell, row))} |\n" for row in rows)


def report(out: Path, published: Path | None) -> None:
    runs = read_records(out)
    medians, groups = set_medians(runs, published), subsets(runs)
    r2 = medians.pivot(index="dataset", columns="method", values="r2_test")
    overview = markdown(summary(runs, medians, r2))
    tables = {
        "Median test R²": overview,
        "Table 2: worst and best runs on the small sets": markdown(
            worst_and_best(runs, groups.get("Small", []))
        ),
        f"Table 3: three picks for {EXAMPLE_SET}": markdown(three_picks(runs)),
        f"Table 4: hypervolumes, with sizes over {HYPERVOLUME_SIZE}": markdown(hypervolumes(runs)),
    }
    text = "\n".join(f"## {title}\n\n{table}" for title, table in tables.items())
    (out / "report.md").write_text(text, encoding="utf-8")
    # A method that lacks a set has failed on it.
    by_subset = {name: r2.loc[sets].fillna(-np.inf) for name, sets in groups.items()}
    own = medians[~medians["method"].str.endswith(PUBLISHED)]
    small = own[own["dataset"].isin(groups.get("Small", []))]
    figures.draw(out / "fig4-medians.png", figures.median_intervals, by_subset)
    figures.draw(out / "fig5-ranks.png", figures.critical_differences, by_subset)
    figures.draw(out / "fig6-top5.png", figures.top_five_shares, by_subset)
    figures.draw(out / "fig7-sizes.png", figures.sizes, {"All": own, "Small": small})
    figures.draw(out / "fig8-times.png", figures.times, {"All": own})
    print(f"{overview}\nThe other tables and the figures are in {out}")
