"""Outer cross-validation, and the scores of its predictions."""
