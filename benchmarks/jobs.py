"""Runs benchmark jobs in parallel, and keeps each record, so that a killed run goes on."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits
from tqdm import tqdm


def record_path(out: Path, method: str, dataset: str, seed: int) -> Path:
    return out / method / f"{dataset}-{seed}.json"


def write_record(out: Path, record: dict[str, Any]) -> None:
    path = record_path(out, record["method"], record["dataset"], record["seed"])
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(".tmp")
    draft.write_text(json.dumps(record))
    draft.replace(path)


def read_records(out: Path) -> pd.DataFrame:
    records = [json.loads(path.read_text()) for path in sorted(out.glob("*/*.json"))]
    if not records:
        raise SystemExit(f"{out} holds no records")
    return pd.DataFrame(records)


def run_jobs(function: Callable[..., None], jobs: Sequence[tuple], workers: int) -> None:
    parallel = Parallel(workers, return_as="generator_unordered", batch_size=1)
    finished = parallel(delayed(_on_one_thread)(function, job) for job in jobs)
    for _ in tqdm(finished, total=len(jobs), unit="job"):
        pass


def _on_one_thread(function: Callable[..., None], job: tuple) -> None:
    with threadpool_limits(1):
        function(*job)
