"""What a model remembers of its training set in order to explain itself. Its scores do not depend on it."""

from cupdask.models.background.fit import fit_background
from cupdask.models.background.summaries import STORED, Background

__all__ = ["STORED", "Background", "fit_background"]
