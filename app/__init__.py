"""The `serve` command, which puts the HTTP parts together."""
