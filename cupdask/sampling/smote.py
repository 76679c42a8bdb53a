"""SMOTE by block, so that no step needs all the rows at once."""

import numpy as np

from cupdask.numerics.arrays import FloatArray, IntArray

_NEIGHBOURS = 5
_MAX_GROWTH = 10  # a handful of tumours holds no more information for being interpolated a hundredfold


def growth_to_balance(labels: IntArray, n_classes: int) -> FloatArray:
    """By how much each class must grow to match the largest."""
    sizes = np.bincount(labels, minlength=n_classes)
    return np.minimum(sizes.max() / sizes.clip(1), _MAX_GROWTH)


def oversample(X: FloatArray, labels: IntArray, growth: FloatArray, seed: int) -> tuple[FloatArray, IntArray]:
    """Add rows between neighbours of the same class in this block. A class's only row stays alone."""
    from imblearn.over_sampling import SMOTE

    pieces, new_labels = [X], [labels]
    for label, size in enumerate(np.bincount(labels)):
        wanted = round(size * growth[label])
        if size < 2 or wanted <= size:
            continue
        # SMOTE takes one number of neighbours for all classes, and insists on seeing a second class.
        own = np.concatenate([X[labels == label], X[:1]])
        smote = SMOTE(sampling_strategy={0: wanted}, k_neighbors=min(_NEIGHBOURS, size - 1), random_state=seed + label)
        pieces.append(smote.fit_resample(own, np.arange(size + 1) // size)[0][size + 1 :])
        new_labels.append(np.full(wanted - size, label))
    return np.concatenate(pieces), np.concatenate(new_labels)
