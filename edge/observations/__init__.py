"""Features to evidence."""
