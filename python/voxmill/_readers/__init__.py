"""Readers for the formats that other libraries parse. `image.py` says what a reader returns."""

from __future__ import annotations

from importlib import import_module

from .image import File

_MODULES = {"Zeiss CZI": "czi", "Nikon ND2": "nikon", "Leica LIF": "leica", "TIFF": "tiff"}
_ONLY_PREVIEWS_IN_TIFF = (".vsi", ".ims")


def open_file(path: str, format: str) -> File:
    """Opens a file with the reader for `format`, a name from the engine's table of formats.

    Any other format goes to bioio's plug-ins. Only the library that is needed is imported.
    """
    name = (
        "plugins"
        if path.lower().endswith(_ONLY_PREVIEWS_IN_TIFF)
        else _MODULES.get(format, "plugins")
    )
    module = import_module(f".{name}", __name__)
    file: File = module.open_file(path)
    return file
