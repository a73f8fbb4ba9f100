"""How much results depend on uncertain numbers."""
