"""These tests run in a process of their own, on the device that VOXMILL_TEST_DEVICE names.

tests/python/running/test_devices.py starts them for PoCL and for the double of CUDA, and
`make gpu-check` for a real GPU.
"""

import os

import pytest
from libraries import library_for


@pytest.fixture(scope="session")
def device():
    return os.environ["VOXMILL_TEST_DEVICE"]


@pytest.fixture(scope="session")
def library(device):
    return library_for(device)


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
