"""How well the `fall` profile does with an accelerometer, on public recordings."""
