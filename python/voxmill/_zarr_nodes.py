"""Finds where a group or an array of zarr-python is stored, so that the engine can open it."""

import os
import sys
from typing import Any, Protocol

from ._errors import BadValueError


class ZarrNode(Protocol):
    """A `zarr.Group` or a `zarr.Array`."""

    @property
    def store_path(self) -> Any: ...


def is_zarr_node(given: object) -> bool:
    zarr = sys.modules.get("zarr")  # Whoever has such an object has imported it.
    return zarr is not None and isinstance(given, zarr.Array | zarr.Group)


def _fsspec_root(store: Any) -> str | None:
    system = getattr(store.fs, "sync_fs", store.fs)
    protocols = [system.protocol] if isinstance(system.protocol, str) else system.protocol
    if "file" in protocols:
        return str(store.path)
    # The engine knows nothing of a store's own endpoint, credentials or headers. Without them it
    # might be refused, or read another server's data.
    if system.storage_options.keys() - {"asynchronous"}:
        return None
    if "http" in protocols or "https" in protocols:
        return None if "?" in store.path else str(store.path)
    return f"s3://{store.path.removeprefix('s3://')}" if "s3" in protocols else None


def stored_at(node: Any) -> str | None:
    """Returns the node's path or URL, or None if the engine does not read its store.

    A subclass or a wrapper may change what is stored, so only Zarr's own stores count.
    """
    storage = sys.modules["zarr.storage"]
    store = node.store_path.store
    root: str | None = None
    if type(store) is storage.LocalStore:
        root = os.path.abspath(store.root)
    elif type(store) is storage.ZipStore and store.read_only and store.path is not None:
        root = os.path.abspath(store.path)  # An archive that is being written has no index yet.
    elif type(store) is storage.FsspecStore:
        root = _fsspec_root(store)
    return root and f"{root.rstrip('/')}/{node.store_path.path}".rstrip("/")


def zarr_path(node: Any, writes: bool) -> str:
    """Returns the node's path or URL, and raises if it has none or may not be written."""
    kind = type(node).__name__.lower()
    store = node.store_path.store
    path = stored_at(node)
    if path is None:
        raise BadValueError(
            f"this Zarr {kind} is in a {type(store).__name__} that voxmill cannot open by itself. "
            "It takes local folders, zip archives that are open for reading, and URLs without "
            "storage options. From any other store, open() reads an array."
        )
    if writes and store.read_only:
        raise BadValueError(f"{path}: this Zarr {kind} is read-only. Open it with mode='r+'.")
    return path
