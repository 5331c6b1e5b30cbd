"""Brings the files of earlier releases to today's format, a version at a time.

Nothing else in tirc knows of those formats. What comes out is checked as any file is.
"""

import glob
import math
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from .._expr.folding import Folded
from .._expr.tree import ZERO
from .._fitting.jacobian import Root
from .selection import error_nats

Document: TypeAlias = dict[str, Any]
VERSION = 5
LIMIT_SCALE = 1e100  # version 1 has the weights times this, where a denominator has no constant


def migrated(document: Document) -> Document:
    """Takes a document through each step from its version to today's."""
    for step in _STEPS[document["format"]][document["version"] - 1 :]:
        step(document)
    return document


def earlier_checkpoints(path: Path) -> list[Path]:
    """Finds the checkpoints that an estimator's copies wrote beside this path before version 4."""
    return sorted(path.parent.glob(f"{glob.escape(path.name)}.{'[0-9a-f]' * 12}"))


def _entries(document: Document) -> list[Document]:
    """Returns the formulas of a result, or the one of a formula's file."""
    if document["format"] == "tirc.model":
        return [document]
    listed = [*document["front"], *document.get("guesses", ()), *document.get("shortlist", ())]
    return [entry for entry in listed if isinstance(entry, dict)]


def _formulas_to_2(document: Document) -> None:
    """Restores the true weights where a denominator has no constant."""
    for entry in _entries(document):
        is_limit = entry["r2"] is not None and any(t["weight"] == LIMIT_SCALE for t in entry["q"])
        scale = LIMIT_SCALE if is_limit else 1
        for term in entry["p"] + entry["q"]:
            term["weight"] /= scale
        entry["intercept"] = (entry["intercept"] or 0) / scale or None
        entry |= {"q_constant": not is_limit, "fit": None, "units": None, "score": entry["r2"]}
    document["guesses"] = []


def _formulas_to_3(document: Document) -> None:
    """Derives the degrees of freedom, the sum of squares and the likelihood of each fit."""
    for entry in _entries(document):
        entry |= {"groups": None, "cautions": [], "residuals": 0.0}
        if (fit := entry["fit"]) is not None:
            chi, rows = fit["chi_squared"], fit["rows"]
            rank = Root(np.array(fit["jacobian_root"], float, ndmin=2)).rank
            fit |= {
                "degrees_of_freedom": rows - rank,
                "is_noise_known": chi is not None and fit["loss"] == "squared",
                "sse": min(fit["rmse"] * fit["rmse"] * rows, 1e300) if chi is None else chi,
                "dispersion": 1, "is_weighted": False, "span": None,
                "is_symmetric": fit["loss"] == "relative",
            }  # fmt: skip
            fit["nats"] = rows / 2 * math.log(2 * math.pi * math.e * max(fit["sse"] / rows, 1e-300))
    document |= {"categories": [], "call": None, "shortlist": [], "row_worth": 1.0}


def _formulas_to_4(document: Document) -> None:
    """Splits each candidate's cost into its parts, and adds what the printout needs."""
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


def _formulas_to_5(document: Document) -> None:
    """Gives each formula its table of parameters, and makes its groups a category with tables."""
    names, entries, old = document["feature_names"], _entries(document), document["categories"]
    codes = len(names or ()) + sum(1 if is_coded else len(labels) for _, labels, is_coded in old)
    document["categories"] = [[names[column], [column], *rest] for column, *rest in old]
    if (groups := entries[0]["groups"]) is not None:
        document["categories"].append([groups["column"] or "group", [], groups["labels"], True])
    document |= {"group_column": groups and groups["column"], "baseline": None}
    options = document["call"]["options"] if document["call"] else {}
    for entry in entries:
        entry["gaps"] = []
        if fit := entry["fit"]:
            parts = ("noise", "new_row_noise", "is_noise_known", "dispersion")
            fit |= {"noise": [fit[part] for part in parts], "unsettled": fit.get("unsettled", [])}
            fit["root"] = [fit["jacobian_root"], None, []]
            fit |= {"is_symmetric": bool(fit.get("is_symmetric")), "worst_error": None}
            kind = "labels" if "[" in "".join(entry.get("constants", ())) else "slopes"
            fit |= {"shrunk": [kind] if fit.get("is_shrunk") else [], "measure": None}
            fit.setdefault("robust_loss", None)
        if "tree" in entry:
            _with_parameters(entry, options, codes)
    if "fixed" in options:  # the table now has those that did not become numbers
        names = {parameter[0] for entry in entries for parameter in entry["parameters"]}
        fixed = {name.partition("[")[0]: value for name, value in options["fixed"].items()}
        options["fixed"] = {name: value for name, value in fixed.items() if name not in names}


def _with_parameters(entry: Document, options: Document, codes: int) -> None:
    """Turns one formula's constants into parameters, and joins its groups' roots.

    Version 4 has a row of values and a root for each group, with a vast slope for a held one.
    """
    fit, names = entry["fit"] or {"unsettled": [], "root": [[]]}, entry["constants"]
    groups = entry["groups"] or {
        "labels": [],
        "is_shared": [True] * len(names),
        "values": [entry["values"]],
        "roots": fit["root"][:1],
    }
    is_own, count, bounds = ~np.array(groups["is_shared"], bool), 0, options.get("bounds", {})
    parameters: list[list[Any]] = []
    leaves, indices = list[Any](), np.zeros((len(groups["values"]), len(names)), np.intp)
    for i, full_name in enumerate(names):
        name, bracket, label = full_name.partition("[")
        leaves.append([])
        labels = map(str, groups["labels"]) if is_own[i] else [label[:-1] if bracket else None]
        for row, own in enumerate(labels):
            keys = (name if own is None else f"{name}[{own}]", name)
            ends = next((bounds[key] for key in keys if key in bounds), [None, None])
            held = "fixed" if any(key in options.get("fixed", ()) for key in keys) else None
            held = "baseline" if i in fit.get("baselines", ()) else held
            indices[row:, i] = -1 if held else (count := count + 1) - 1
            leaves[i].append(["constant", len(parameters)])
            parameters.append([name, own, groups["values"][row][i], ends, held])
        leaves[i] = ["table", ["column", codes], *leaves[i]] if is_own[i] else leaves[i][0]

    def rewritten(node: list[Any]) -> Any:
        children = (rewritten(child) if isinstance(child, list) else child for child in node)
        return leaves[node[1]] if node[0] == "constant" else [*children]

    entry |= {"tree": rewritten(entry["tree"]), "parameters": parameters}
    flagged = zip(indices, groups.get("unsettled", [fit["unsettled"]]), strict=False)
    fit["unsettled"] = sorted({int(row[i]) for row, each in flagged for i in each} - {-1})
    roots = [np.reshape(root, (len(root), len(names))) for root in groups["roots"]]
    fit["root"] = [roots[0][:, indices[0] >= 0].tolist(), None, []]
    if is_own.any():  # each group's root has all that the rows tell of the shared constants
        height = 2 * len(names) + 1
        padded = np.array([np.pad(root, [(0, height - len(root)), (0, 0)]) for root in roots])
        root = Root.of_labels(padded, Folded(ZERO, codes, is_own, indices, np.zeros(indices.shape)))
        fit["root"] = [(root.common / math.sqrt(len(roots))).tolist(), codes, root.blocks.tolist()]


def _checkpoint_to_2(document: Document) -> None:
    """Lists the one population as a state, and finds its last gain in the history."""
    best = [entry[1:] for entry in document["history"]]
    document["focus"] = {"extra_rows": [], "factors": None}
    document["state"] = {
        "members": [document["members"]],
        "champions": [document["champions"]],
        "losses": [],
        "last_gain": best.index(best[-1]),
    }


def _checkpoint_to_3(document: Document) -> None:
    """Changes nothing, since version 3 only gained fields that today's format lacks."""


def _checkpoint_to_4(document: Document) -> None:
    """Renames the default, which had the TIR form, and asks for a guide in place of weights."""
    identity, focus = document["identity"], document["focus"]
    if identity.get("preset") == "default":
        identity["preset"] = "tir-plus"
    if identity.get("loss") in ("poisson", "binomial"):  # it followed the scale of the weights
        identity.pop("sigma", None)
    if document["state"] is not None:
        document["state"]["advances"] = []
    focus |= {"guide": None, "filling": None, "is_due": focus["factors"] is not None}
    document |= {"order": None, "has_codes": False}


def _checkpoint_to_5(document: Document) -> None:
    """Asks for a new guide in place of one that has a row of values for each group."""
    document["focus"]["shortest"] = None
    if "groups" in document["identity"] and document["focus"]["guide"] is not None:
        document["focus"] |= {"guide": None, "is_due": True}


_FORMULA_STEPS = (_formulas_to_2, _formulas_to_3, _formulas_to_4, _formulas_to_5)
_STEPS = {
    "tirc.model": _FORMULA_STEPS,
    "tirc.result": _FORMULA_STEPS,
    "tirc.checkpoint": (_checkpoint_to_2, _checkpoint_to_3, _checkpoint_to_4, _checkpoint_to_5),
}
