from collections.abc import Sequence

PRICES: dict[str, float]

def price(
    terms: Sequence[Sequence[tuple[int, int, int, bool, float]]], features: int
) -> tuple[float, list[list[int]]]: ...
