"""What a model remembers of its training set in order to explain itself. Its scores do not depend on it."""
