"""Brings the files of earlier releases to today's format, a version at a time.

Nothing else in tirc knows of those formats. What comes out is checked as any file is.
"""

import glob
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from .._fitting.statistics import decompose
from .selection import error_nats

Document: TypeAlias = dict[str, Any]
VERSION = 4
LIMIT_SCALE = 1e100  # version 1 has the weights times this, where a denominator has no constant


def migrated(document: Document) -> Document:
    for step in _STEPS[document["format"]][document["version"] - 1 :]:
        step(document)
    return document


def earlier_checkpoints(path: Path) -> list[Path]:
    """Those that an estimator's copies wrote beside this path before version 4."""
    return sorted(path.parent.glob(f"{glob.escape(path.name)}.{'[0-9a-f]' * 12}"))


def _entries(document: Document) -> list[Document]:
    """The formulas of a result, or the one of a formula's file."""
    if document["format"] == "tirc.model":
        return [document]
    listed = [*document["front"], *document.get("guesses", ()), *document.get("shortlist", ())]
    return [entry for entry in listed if isinstance(entry, dict)]


def _formulas_to_2(document: Document) -> None:
    for entry in _entries(document):
        is_limit = entry["r2"] is not None and any(t["weight"] == LIMIT_SCALE for t in entry["q"])
        scale = LIMIT_SCALE if is_limit else 1
        for term in entry["p"] + entry["q"]:
            term["weight"] /= scale
        entry["intercept"] = (entry["intercept"] or 0) / scale or None
        entry |= {"q_constant": not is_limit, "fit": None, "units": None, "score": entry["r2"]}
    document["guesses"] = []


def _formulas_to_3(document: Document) -> None:
    for entry in _entries(document):
        entry |= {"groups": None, "cautions": [], "residuals": 0.0}
        if (fit := entry["fit"]) is not None:
            chi, rows = fit["chi_squared"], fit["rows"]
            rank = decompose(np.array(fit["jacobian_root"], float, ndmin=2))[0].shape[1]
            fit |= {
                "degrees_of_freedom": rows - rank,
                "is_noise_known": chi is not None and fit["loss"] == "squared",
                "sse": min(fit["rmse"] * fit["rmse"] * rows, 1e300) if chi is None else chi,
                "dispersion": 1, "nats": None, "is_weighted": False, "span": None,
            }  # fmt: skip
    document |= {"categories": [], "call": None, "shortlist": [], "row_worth": 1.0}


def _formulas_to_4(document: Document) -> None:
    document["categories"] = [[*category, False] for category in document["categories"]]
    document |= {"target": "y", "linear": None, "remarks": []}
    for entry in _entries(document):
        entry |= {"ranges": {}, "effects": {}}
        if "q_constant" in entry:
            entry["q_intercept"] = float(entry["q_constant"])
        if document["format"] == "tirc.result":
            # `nats` was the cost beyond that of Gaussian residuals.
            total = entry["nats"] + error_nats(entry["score"], document["rows"])
            entry["description"] = total - document["row_worth"] * entry["residuals"]
            entry |= {"charge": 0.0, "parts": []}


def _checkpoint_to_2(document: Document) -> None:
    """It has one population, and only its history tells of the last gain."""
    best = [entry[1:] for entry in document["history"]]
    document["focus"] = {"extra_rows": [], "factors": None}
    document["state"] = {
        "members": [document["members"]],
        "champions": [document["champions"]],
        "losses": [],
        "last_gain": best.index(best[-1]),
    }


def _checkpoint_to_3(document: Document) -> None:
    """It only gained fields that today's format lacks."""


def _checkpoint_to_4(document: Document) -> None:
    """The default was held to the TIR form, and each row's working weight was stored."""
    identity, focus = document["identity"], document["focus"]
    if identity.get("preset") == "default":
        identity["preset"] = "tir-plus"
    if identity.get("loss") in ("poisson", "binomial"):  # it followed the scale of the weights
        identity.pop("sigma", None)
    if document["state"] is not None:
        document["state"]["advances"] = []
    focus |= {"guide": None, "filling": None, "is_due": focus["factors"] is not None}
    document |= {"order": None, "has_codes": False}


_FORMULA_STEPS = (_formulas_to_2, _formulas_to_3, _formulas_to_4)
_STEPS = {
    "tirc.model": _FORMULA_STEPS,
    "tirc.result": _FORMULA_STEPS,
    "tirc.checkpoint": (_checkpoint_to_2, _checkpoint_to_3, _checkpoint_to_4),
}
