"""How labels are spelt and matched. `to_python` copies this file, so it stands alone."""

import datetime
import hashlib
import re
import unicodedata
from collections.abc import Iterable, Sequence

import numpy as np


def as_label(value: object) -> str | int | float:
    """1 and 1.0 are one label, a date is one in any unit, and all else but numbers is text."""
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
    return unicodedata.normalize("NFC", text.strip())


def loose(label: object) -> str:
    """Labels that differ only in their case or in the spaces around them agree in this."""
    return _plain_time(tidy(str(label))).casefold()


def digest(text: str) -> str:
    """It stands for a label that must be recognised, but not shown."""
    return "#" + hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


def places_of(labels: Iterable[object], known: Sequence[object]) -> list[int]:
    """Each one's place among the `known` labels or digests; −1 if it is new, −2 if unclear."""
    exact = {str(label): place for place, label in enumerate(known)}
    alike: dict[str, int] = {}
    for place, label in enumerate(known):
        alike[loose(label)] = -2 if loose(label) in alike else place

    def place_of(text: str) -> int:
        for key in (text, digest(text), tidy(text), digest(tidy(text))):
            if key in exact:
                return exact[key]
        return alike.get(loose(text), alike.get(digest(loose(text)), -1))

    return [place_of(str(as_label(label))) for label in labels]


def _plain_time(text: str) -> str:
    """Without the zeros that end a time of day."""
    if match := re.fullmatch(r"(\d{4}-\d\d-\d\d)[ T](\d\d(?::\d\d){0,2})(\.\d+)?", text):
        time = (match[2] + ":00:00")[:8] + (match[3] or "").rstrip("0").rstrip(".")
        return match[1] if time == "00:00:00" else f"{match[1]}T{time}"
    return text
