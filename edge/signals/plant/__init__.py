"""Signals for valves, pumps and lines."""
