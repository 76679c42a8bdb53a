import numpy as np

from cupdask.sampling.smote import growth_to_balance, oversample


def test_small_classes_grow_between_their_own_rows_and_a_lone_row_stays_alone():
    labels = np.repeat([0, 1, 3, 4], [20, 3, 8, 1])
    X = (labels + np.random.default_rng(0).uniform(0, 0.5, len(labels)))[:, None]
    grown, grown_labels = oversample(X, labels, growth_to_balance(labels, 5), 0)
    assert np.bincount(grown_labels).tolist() == [20, 20, 0, 20, 1]
    assert (np.floor(grown[:, 0]) == grown_labels).all()
    assert len(np.unique(grown)) == len(grown)
