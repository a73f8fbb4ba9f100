"""The control socket, through which commands and pages reach a running daemon."""
