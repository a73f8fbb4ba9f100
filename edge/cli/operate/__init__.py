"""The commands that set up, run and operate a daemon."""
