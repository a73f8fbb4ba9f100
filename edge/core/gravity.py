"""What the usual size of an accelerometer's readings says about their unit."""

STANDARD_GRAVITY = 9.80665
"""In m/s²."""


def looks_like_m_s2(usual_size: float) -> bool:
    """Whatever a person does, acceleration averages about 1 g."""
    return 7 < usual_size < 16
