"""What every other package needs: errors, text and TOML, messages, saved state and array types."""
