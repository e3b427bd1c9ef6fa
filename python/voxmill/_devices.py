"""What `device=` can name."""

import json
from dataclasses import dataclass

from . import _voxmill


@dataclass(frozen=True)
class Device:
    """A device, or a back end that has none."""

    name: str
    """What `device=` takes, such as "cuda:0"."""
    description: str
    is_gpu: bool
    memory: int
    """In bytes."""
    available: bool
    can_match: bool
    reason: str | None
    """Why it is unavailable, or cannot match."""


def devices() -> list[Device]:
    """The CPU, and the devices of CUDA and OpenCL.

    This loads their drivers, so a process that is forked afterwards cannot use them.
    """
    return [Device(**entry) for entry in json.loads(_voxmill.describe_devices())]
