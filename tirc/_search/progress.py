"""Shows how far a search has come, on a bar of tqdm."""

import sys
import warnings
from functools import cache
from typing import Any

DELAY = 1.0  # seconds before a bar that nobody asked for appears


@cache
def _bar_class() -> Any:
    """Returns the bar's class. It is made once, since catching warnings is unsafe on threads."""
    with warnings.catch_warnings(action="ignore"):  # of a notebook without widgets
        from tqdm.auto import tqdm

    class Bar(tqdm):  # type: ignore[type-arg]
        monitor_interval = 0  # tqdm's watchdog thread would outlive the search

    return Bar


def progress_bar(wanted: bool | None, total: int, unit: str, initial: int = 0) -> Any:
    """Opens a bar. If `wanted` is None, it shows only in a terminal or a notebook."""
    watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    return _bar_class()(
        total=total,
        initial=initial,
        unit=unit,
        disable=not (watched if wanted is None else wanted),
        delay=DELAY if wanted is None else 0,
        miniters=1,
    )


def advance_bar(bar: Any, count: int, r2: float, size: int) -> None:
    """Moves the bar to `count`, and shows the best model's R² and size beside it."""
    bar.set_postfix_str(f"R2={r2:.6g}, size={size}", refresh=False)
    bar.update(count - bar.n)
