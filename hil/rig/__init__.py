"""Plays scenarios to a monitor and checks what it does."""
