"""Times each kernel beside its peers, prints the ratios and draws the scaling plots."""

import argparse
import json
from pathlib import Path

import pandas as pd
import pytest
from matplotlib import pyplot


def read_times(path: Path) -> pd.DataFrame:
    runs = json.loads(path.read_text())["benchmarks"]
    return pd.DataFrame({**run["extra_info"], "µs": run["stats"]["median"] * 1e6} for run in runs)


def ratios(times: pd.DataFrame) -> pd.DataFrame:
    own = times["peer"] == "tirc"
    table = times[~own].merge(times[own][["kernel", "size", "µs"]], on=["kernel", "size"],
                              suffixes=(", peer", ", tirc"))  # fmt: skip
    table["times as fast"] = table["µs, peer"] / table["µs, tirc"]
    if "values" in table:
        table["ns a value"] = 1e3 * table["µs, tirc"] / table.pop("values")
    return table


def draw_scaling(times: pd.DataFrame, path: Path) -> None:
    series = times[times.groupby("kernel")["size"].transform("nunique") > 1]
    figure, grid = pyplot.subplots(4, 4, figsize=(14, 13), layout="constrained")
    for axes, (kernel, runs) in zip(grid.flat, series.groupby("kernel", sort=False), strict=False):
        for peer, line in runs.groupby("peer", sort=False):
            axes.loglog(line["size"], line["µs"], "o-", label=peer)
        axes.set(title=kernel, xlabel="rows", ylabel="µs")
        axes.legend()
    figure.savefig(path, dpi=80)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.micro", description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("results/micro"))
    args, for_pytest = parser.parse_known_args()
    args.out.mkdir(parents=True, exist_ok=True)
    suite, timings = Path(__file__).with_name("bench_kernels.py"), args.out / "timings.json"
    flags = [
        "-q",
        "-n0",
        "--benchmark-quiet",
        "--benchmark-max-time=0.2",
        "--benchmark-min-rounds=1",
        f"--benchmark-json={timings}",
    ]
    if status := pytest.main([str(suite), *flags, *for_pytest]):
        raise SystemExit(status)
    times = read_times(timings)
    print(ratios(times).round(2).to_string(index=False, na_rep=""))
    alone = times.groupby("kernel")["peer"].transform("nunique") == 1
    print(times[alone][["kernel", "size", "µs"]].round().to_string(index=False))
    draw_scaling(times, args.out / "scaling.png")


if __name__ == "__main__":
    main()
