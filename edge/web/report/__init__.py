"""The report on a period, for a file and for the live page alike."""
