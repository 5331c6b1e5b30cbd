"""The plain call on measured counts, beside the accepted law."""

import argparse
import warnings
from pathlib import Path

import pandas as pd

import tirc

from . import sets


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.measured.counts", description=__doc__)
    parser.add_argument("data", type=Path, help="a CSV file for each set, and index.tsv")
    parser.add_argument("--seed", type=int, default=860)
    args, records = parser.parse_args(), {}
    warnings.simplefilter("ignore")
    for own in sets.read_sets(args.data, "poisson", "binomial"):
        options = {"loss": own.kind, "trials": own.rows.get("trials")}
        law = sets.fit_law(own.law, own.rows, **options)
        best = tirc.evolve(own.rows[["x"]], own.rows["y"], seed=args.seed, **options).best
        excess = best.sse - law.sse + 2 * (len(best.constants) - len(law.constants))
        records[own.name] = {"AIC over the law's": excess, "pick": f"{best:.3}"}
    table = pd.DataFrame.from_dict(records, "index")
    print(table.round(2).to_string(max_colwidth=90))
    print("At most 2 above:", (table["AIC over the law's"] <= 2).sum(), "of", len(table))


if __name__ == "__main__":
    main()
