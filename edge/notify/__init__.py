"""Telling people and local programs of events."""
