"""Rebuilds the learned numbers of shipped profiles from public recordings."""
