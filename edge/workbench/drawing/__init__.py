"""Pictures of networks and of curves."""
