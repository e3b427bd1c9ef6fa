"""What is public stays: Python's names and the commands' flags."""

import sys
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).parents[2] / "compatibility"))

import surface


@pytest.fixture(scope="module")
def current():
    return surface.current()


def test_nothing_has_gone(current):
    gone = surface.lacking(current, surface.listed())
    assert not gone, "These have gone or changed, which breaks users:\n" + "\n".join(gone)


def test_nothing_is_public_unless_it_is_listed(current):
    new = surface.lacking(surface.listed(), current)
    assert not new, (
        "These are new. If they are to stay for good, and no call needs to change for them, "
        "run python tests/compatibility/surface.py:\n" + "\n".join(new)
    )
