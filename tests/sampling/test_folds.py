import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from cupdask.sampling.folds import paper_hold_out, patient_folds

patients = st.lists(st.tuples(st.integers(0, 3), st.integers(1, 3)), min_size=1, max_size=80)


@given(patients, st.integers(2, 10), st.integers(0, 99))
def test_patients_stay_whole_and_each_class_is_spread_evenly(patients, n_folds, seed):
    kinds, sizes = np.array(patients).T
    patient = np.repeat(np.arange(len(sizes)), sizes)
    folds = patient_folds(kinds[patient], patient, n_folds, seed)
    assert all(len(set(folds[patient == one])) == 1 for one in patient)
    for kind in set(kinds):
        counts = np.bincount(folds[np.cumsum(sizes) - 1][kinds == kind], minlength=n_folds)
        assert np.ptp(counts) <= 1


def test_the_seed_alone_decides_the_folds():
    labels, patient = np.arange(60) % 3, np.arange(60)
    assert (patient_folds(labels, patient, 5, 1) == patient_folds(labels, patient, 5, 1)).all()
    assert (patient_folds(labels, patient, 5, 1) != patient_folds(labels, patient, 5, 2)).any()


def test_the_papers_hold_out_takes_half_of_a_large_class_and_a_fifth_of_the_others():
    labels = np.repeat([0, 1, 2, 3, -1], [200, 50, 50, 50, 150])
    patient = np.arange(500) % 350
    held_out = paper_hold_out(labels, patient, 0)
    assert np.bincount(labels[held_out & (labels >= 0)]).tolist() == [100, 10, 10, 10]
    assert set(patient[held_out]).isdisjoint(patient[~held_out])
