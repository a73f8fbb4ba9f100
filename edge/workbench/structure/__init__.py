"""Structure and tables from cases."""
