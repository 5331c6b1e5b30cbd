"""NIST's reference problems in nonlinear regression, and their models as text."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd


class NistProblem(NamedTuple):
    name: str
    formula: str
    X: pd.DataFrame
    y: np.ndarray
    first_start: dict[str, float]
    constants: dict[str, float]  # certified, as are the next two
    errors: dict[str, float]
    squares: float


def read_problems(folder: Path) -> list[NistProblem]:
    """The folder has NIST's .dat files, and models.tsv with the columns name and formula."""
    models = pd.read_csv(folder / "models.tsv", sep="\t")
    return [_read(folder / f"{name}.dat", formula) for name, formula in models.to_numpy()]


def _read(path: Path, formula: str) -> NistProblem:
    text = path.read_text()
    rows = re.findall(r"^\s*(b\d+) =\s+(\S+)\s+\S+\s+(\S+)\s+(\S+)", text, re.MULTILINE)
    start, constants, errors = ({row[0]: float(row[i]) for row in rows} for i in (1, 2, 3))
    header, *lines = text[text.rindex("Data:") + 5 :].splitlines()
    table = pd.DataFrame(np.loadtxt(lines), columns=header.split())
    y = table.pop("y").to_numpy()
    squares = float(re.findall(r"Residual Sum of Squares:\s+(\S+)", text)[0])
    y = np.log(y) if "log[y]" in text else y
    return NistProblem(path.stem, formula, table, y, start, constants, errors, squares)
