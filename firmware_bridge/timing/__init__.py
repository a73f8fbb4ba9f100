"""Device clocks and their pace."""
