"""Every feature of the wearer is taken from cells of 0.05 s, so that none depends on the sample rate."""

CELL_S = 0.05


def cell_count(seconds: float) -> int:
    return round(seconds / CELL_S)
