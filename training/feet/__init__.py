"""Teaches the `fall` profile to tell sitting down from falling by the feet."""
