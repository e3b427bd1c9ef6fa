"""How a volume shows itself, in a terminal and in a notebook. Neither reads a voxel."""

from __future__ import annotations

import html
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._pickles import Recipe
    from ._volume import Volume


def _size(count: float) -> str:
    for unit in ("B", "KiB", "MiB", "GiB"):
        if count < 1000:
            return f"{count:.3g} {unit}"
        count /= 1024
    return f"{count:.3g} TiB"


def _history(recipe: Recipe) -> str:
    call = recipe["source"]
    source: str = call.get("circumstances", {}).get("path", "an array")
    level = call.get("arguments", {}).get("level")
    steps = "".join(f", {step['call']}" for step in recipe["steps"])
    if call["call"] == "reconstruct":
        steps = f", reconstruct about column {call['arguments']['centre']:.2f}{steps}"
    return source + (f" at level {level}" if level else "") + steps


def as_text(volume: Volume, recipe: Recipe) -> str:
    shape = " ".join(f"{letter}={n}" for letter, n in zip(volume.axes, volume.shape))
    sizes = ", ".join(
        f"{letter} {scale:.6g} {unit or ''}".rstrip()
        for letter, scale, unit in zip(volume.axes, volume.scale, volume.units)
        if letter != "c"
    )
    summary = f"{shape} {volume.dtype}, {_size(volume.nbytes)}"
    return f"<voxmill.Volume {summary}; scale {sizes}; from {_history(recipe)}>"


def as_html(volume: Volume, recipe: Recipe) -> str:
    rows = {
        "": list(volume.axes),
        "shape": [str(n) for n in volume.shape],
        "scale": [f"{value:.6g}" for value in volume.scale],
        "translation": [f"{value:.6g}" for value in volume.translation],
        "unit": [unit or "" for unit in volume.units],
    }
    table = "".join(
        f"<tr><th>{name}</th>{''.join(f'<td>{html.escape(cell)}</td>' for cell in cells)}</tr>"
        for name, cells in rows.items()
    )
    lines = [f"{volume.dtype}, {_size(volume.nbytes)} when read", f"from {_history(recipe)}"]
    if volume.channel_names:
        lines.append("channels " + ", ".join(volume.channel_names))
    text = "<br>".join(map(html.escape, lines))
    return f"<div><b>voxmill.Volume</b> {text}<table>{table}</table></div>"
