"""What a model remembers of its training set in order to explain itself. Its scores do not depend on it."""

from cupdask.models.background.fit import fit_background

__all__ = ["fit_background"]
