"""What the pickles of volumes, scans, graphs and datasets have in common, and their migrations."""

from typing import Any

from ._errors import BadValueError
from ._options import Resources

Recipe = dict[str, Any]


def without_progress(resources: Resources) -> dict[str, Any]:
    """A bar or a callback belongs to the process that made it."""
    return {name: value for name, value in resources.items() if name != "progress"}


def check_version(version: int, latest: int, noun: str) -> None:
    if version > latest:
        raise BadValueError(f"this {noun} was pickled by a later voxmill. Upgrade to read it.")


def scan_keywords_of_version_1(plain: dict[str, Any]) -> dict[str, Any]:
    """Version 1 keeps the keywords of a scan in groups."""
    ranges = {"skip_frames": plain["skip_frames"], "crop": plain["crop"]}
    keywords = {**plain["input"], **plain["parts"], **ranges, **plain["correction"]}
    # In that version, a size for the tiles did not turn the distortion on.
    return keywords if keywords.get("distortion") else keywords | {"distortion_tile": None}


def recipe_of_version_1(
    source: Any, options: dict[str, Any], steps: list[tuple[str, dict[str, Any]]]
) -> Recipe:
    """Version 1 holds a volume as a path or an array, its keywords, and a list of steps."""
    if not isinstance(source, str):
        call = {"call": "asvolume", "arguments": options}
    else:
        is_scan = "scan" in options
        call = {
            "call": "open_scan" if is_scan else "open",
            "arguments": scan_keywords_of_version_1(options["scan"]) if is_scan else options,
            "circumstances": {"path": source},
        }
    calls = [{"call": name, "arguments": arguments} for name, arguments in steps]
    return {"version": 1, "source": call, "steps": calls}
