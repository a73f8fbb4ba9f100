"""The learned parts of the `fall` profile."""
