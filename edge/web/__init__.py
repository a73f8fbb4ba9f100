"""The pages."""

from pathlib import Path

STATIC = Path(__file__).parent / "static"
