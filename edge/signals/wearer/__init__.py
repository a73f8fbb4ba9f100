"""Signals for a wearer."""
