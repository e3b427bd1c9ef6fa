import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=int(os.environ.get("VOXMILL_TEST_EXAMPLES", "40")),
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of public files that others wrote."""
    if "VOXMILL_TEST_DATA" not in os.environ:
        pytest.skip("VOXMILL_TEST_DATA is not set")
    return Path(os.environ["VOXMILL_TEST_DATA"]).resolve(strict=True)


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
