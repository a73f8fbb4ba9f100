"""Scoring a profile on labelled recordings."""
