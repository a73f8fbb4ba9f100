"""Learning a profile's tables and observations from recordings."""
