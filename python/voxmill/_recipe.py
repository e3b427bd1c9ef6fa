"""How a volume was made, in plain values: what its pickle holds."""

from dataclasses import dataclass, replace
from typing import Any

from . import _voxmill
from ._arrays import AnyArray, view_of
from ._options import Resources, fill, run_options
from ._scan_options import build_scan

Step = tuple[str, dict[str, Any]]


def apply(native: _voxmill.Volume, step: Step) -> _voxmill.Volume:
    name, arguments = step
    if name == "resample":
        return native.resample(fill(_voxmill.ResampleOptions(), **arguments))
    if name == "normalize":
        options = fill(_voxmill.NormalizeOptions(), **arguments)
        if arguments["ceiling"] is None:
            options.ceiling = None
        return native.normalize(options)
    result: _voxmill.Volume = getattr(native, name)(**arguments)
    return result


@dataclass(frozen=True, eq=False)
class Recipe:
    source: str | AnyArray
    """A path, or the array whose memory the volume uses; this keeps it alive."""
    options: dict[str, Any]
    steps: tuple[Step, ...] = ()

    def then(self, step: Step) -> "Recipe":
        return replace(self, steps=(*self.steps, step))

    def build(self, resources: Resources | None = None) -> _voxmill.Volume:
        if isinstance(self.source, str) and "scan" in self.options:
            scan = build_scan(self.source, self.options["scan"])
            native = scan.corrected(run_options(resources or {}))
        elif isinstance(self.source, str):
            native = _voxmill.open(self.source, fill(_voxmill.OpenOptions(), **self.options))
        else:
            options = fill(_voxmill.ArrayOptions(), **self.options)
            native = _voxmill.asvolume(view_of(self.source), options)
        for step in self.steps:
            native = apply(native, step)
        return native
