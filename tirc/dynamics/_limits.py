"""The limits on a system and its rows, which docs/dynamics.md states.

*Values* are the rows times the states. A search's *columns* are its states and its inputs.
"""

STATES, CONSTANTS, VALUES, RUNS = 20, 100, 50_000, 100
SEARCHED_COLUMNS, SEARCHED_VALUES = 8, 10_000
