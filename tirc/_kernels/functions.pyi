CODES: dict[str, int]
LANES: int
