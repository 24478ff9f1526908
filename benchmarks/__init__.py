"""Measurements of the harness itself. docs/figures.md has the commands and the current results."""
