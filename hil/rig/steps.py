"""A rig moves time on in whole steps. Bytes arrive, and faults begin and end, only between two of them."""

import math

STEP_S = 0.1


def step_start_s(at_s: float) -> float:
    """Of the step in which this time lies."""
    if at_s == math.inf:
        return at_s
    index = round(at_s / STEP_S)
    return round((index - (round(index * STEP_S, 6) > at_s)) * STEP_S, 6)


def step_end_s(at_s: float) -> float:
    return round(step_start_s(at_s) + STEP_S, 6)
