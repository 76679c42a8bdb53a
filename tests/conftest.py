import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of real public cohorts."""
    if not os.environ.get("CUPDASK_DATA"):
        pytest.skip("CUPDASK_DATA does not name a folder of real cohorts")
    return Path(os.environ["CUPDASK_DATA"]).resolve()
