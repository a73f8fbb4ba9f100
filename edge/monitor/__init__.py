"""Samples to beliefs and alarm events, with no I/O and no clock."""
