"""The figures by which a formula is judged, under their names and as text."""

from .._fitting.fit import Fit


def measures(fit: Fit) -> dict[str, float | None]:
    """Returns the RMSE, the loss's own measure if it has one, and the worst error."""
    if not (statistics := fit.statistics):
        return {"RMSE": None, "worst error": None}
    name = statistics.loss.measure_name
    own = {name: statistics.measure} if name else {}
    return {"RMSE": statistics.rmse, **own, "worst error": statistics.worst_error}


def main_measure(fit: Fit) -> tuple[str, float | None]:
    """Returns the name and the value of the one measure that the fit aimed at."""
    *others, worst = measures(fit).items()
    known = [each for each in others if each[1] is not None] or others
    return worst if "tolerance" in fit.options else known[-1]


def error_text(fit: Fit, error: float | None, digits: int = 3) -> str:
    """Writes a value of the fit's main measure, in percent if that is a share of y."""
    if error is None:
        return ""
    is_share = fit.statistics_for("a measure").loss.name == "relative"
    is_share &= main_measure(fit)[0] != "RMSE"
    return f"{100 * error:.{digits}g}%" if is_share else f"{error:.{digits}g}"


def missed_tolerance(fit: Fit) -> str | None:
    """Says by how much a formula misses its tolerance, or returns None if it keeps to it."""
    tolerance, worst = fit.options["tolerance"], main_measure(fit)[1] or 0
    if worst <= tolerance:
        return None
    return (
        f"no formula was found that keeps to the tolerance of {error_text(fit, tolerance)}; "
        f"its worst error is {error_text(fit, worst)}, or {worst / tolerance:.3g} times that"
    )
