"""How a volume was made, in plain values: what its pickle holds."""

from dataclasses import dataclass, replace
from typing import Any

from . import _voxmill
from ._options import fill

Step = tuple[str, Any]


def apply(native: _voxmill.Volume, step: Step) -> _voxmill.Volume:
    name, argument = step
    result: _voxmill.Volume = getattr(native, name)(argument)
    return result


@dataclass(frozen=True)
class Recipe:
    source: str
    options: dict[str, Any]
    steps: tuple[Step, ...] = ()

    def then(self, step: Step) -> "Recipe":
        return replace(self, steps=(*self.steps, step))

    def build(self) -> _voxmill.Volume:
        native = _voxmill.open(self.source, fill(_voxmill.OpenOptions(), **self.options))
        for step in self.steps:
            native = apply(native, step)
        return native
