"""A share of patients that stays out of all training, however the cohort grows."""

import numpy as np
import pandas as pd

from cupdask.cohort.keys import KEY_LIMIT, text_keys
from cupdask.numerics.arrays import BoolArray


def reserved(patients: pd.Series, share: float) -> BoolArray:
    """It depends on the patient's id alone, and a larger share holds every smaller one."""
    return text_keys(patients) < share * KEY_LIMIT if share else np.zeros(len(patients), bool)
