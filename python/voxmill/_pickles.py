"""What the pickles of volumes, scans, graphs and datasets have in common."""

from typing import Any

from ._errors import BadValueError
from ._options import Resources


def without_progress(resources: Resources) -> dict[str, Any]:
    """A bar or a callback belongs to the process that made it."""
    return {name: value for name, value in resources.items() if name != "progress"}


def check_version(version: int, latest: int, noun: str) -> None:
    if version > latest:
        raise BadValueError(f"this {noun} was pickled by a later voxmill. Upgrade to read it.")
