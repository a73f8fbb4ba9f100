"""Signals for any channel."""
