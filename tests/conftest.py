import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def test_data():
    """The folder of third-party audio and score files, which is not part of the project."""
    if "WIENERVOX_TEST_DATA" not in os.environ:
        pytest.skip("WIENERVOX_TEST_DATA is not set")
    return Path(os.environ["WIENERVOX_TEST_DATA"])
