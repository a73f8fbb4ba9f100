"""What release 0.1.0 stored. See tests/released/README.md."""

from pathlib import Path

RELEASED = Path(__file__).parents[1] / "released" / "0.1.0"
FALL = "07da1b11-7eb0-4618-a6d6-e3e57d54bef2"
VALVE_FAILURE = "eff63c1f-1898-40ed-aef6-cb2d7f2e36a1"
"""The occurrences in its database."""
