"""The commands as Python functions, a file for each, and what they share."""
