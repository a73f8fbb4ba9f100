"""Learning a profile's tables from recordings."""
