"""Labels match despite small differences of spelling. `to_python` copies this file whole."""

import datetime
import hashlib
import re
import unicodedata
from collections.abc import Iterable, Sequence

import numpy as np


def as_label(value: object) -> str | int | float:
    """Converts a cell to its label, which is a number or text.

    1 and 1.0 are one label, and so is a date in any unit.
    """
    if isinstance(value, datetime.datetime) and value.tzinfo:
        value = value.astimezone(datetime.UTC).replace(tzinfo=None)
    if isinstance(value, np.datetime64 | datetime.date):
        return _plain_time(str(value))
    if isinstance(value, np.timedelta64 | datetime.timedelta):
        return f"{np.timedelta64(value) / np.timedelta64(1, 's'):.15g} s"
    if isinstance(value, np.floating):
        value = float(str(value))  # as it is written, whatever its precision
    value = value.item() if isinstance(value, np.integer | np.bool_) else value
    if isinstance(value, float) and np.isfinite(value):
        return int(value) if value.is_integer() and abs(value) < 2**53 else value
    if isinstance(value, int):
        return value
    return value.decode() if isinstance(value, bytes) else str(value)


def tidy(text: str) -> str:
    """Strips the outer spaces, and composes accents in one way."""
    return unicodedata.normalize("NFC", text.strip())


def loose(label: object) -> str:
    """Returns a key that labels share if they differ only in case or in outer spaces."""
    return _plain_time(tidy(str(label))).casefold()


def pair_label(*labels: object) -> str:
    """Joins the labels of two categories. One is quoted if it holds a comma or a quote."""
    texts = (_plain_time(tidy(str(as_label(label)))) for label in labels)
    return ", ".join(repr(text) if re.search("[,'\"]", text) else text for text in texts)


def digest(text: str) -> str:
    """Returns a hash that stands for a label that must be recognised, but not shown."""
    return "#" + hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


def places_of(labels: Iterable[object], known: Sequence[object]) -> list[int]:
    """Returns each label's index among the `known` labels or digests.

    The index is −1 for a new label, and −2 for one that matches several.
    """
    exact = {str(label): index for index, label in enumerate(known)}
    alike: dict[str, int] = {}
    for index, label in enumerate(known):
        alike[loose(label)] = -2 if loose(label) in alike else index

    def index_of(text: str) -> int:
        for key in (text, digest(text), tidy(text), digest(tidy(text))):
            if key in exact:
                return exact[key]
        return alike.get(loose(text), alike.get(digest(loose(text)), -1))

    return [index_of(str(as_label(label))) for label in labels]


def _plain_time(text: str) -> str:
    """Spells a date in one way, without the zeros that end its time of day."""
    if match := re.fullmatch(r"(\d{4}-\d\d-\d\d)[ T](\d\d(?::\d\d){0,2})(\.\d+)?", text):
        time = (match[2] + ":00:00")[:8] + (match[3] or "").rstrip("0").rstrip(".")
        return match[1] if time == "00:00:00" else f"{match[1]}T{time}"
    return text
