"""Argument parsing, progress and display. Each command calls the package's function of the same name."""
