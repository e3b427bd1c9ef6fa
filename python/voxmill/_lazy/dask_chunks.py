"""Computes the chunks of a Dask array one at a time, on the engine's threads.

Dask's own `compute` would go through the whole graph for each chunk, and start threads of its own
that no memory cap holds.
"""

import bisect
import collections
import dataclasses
import importlib
import itertools
import math
import sys
import threading
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._arrays import Array
from .blocks import COPIES, Blocks, Box, Starts, checked_block, chunked, native_dtype
from .per_process import PerProcess

# Listing a graph takes about a kilobyte and 50 microseconds for each task. A large one is listed
# only once this many chunks show that more is wanted than a small window, and a vast one never.
_SMALL_GRAPH = 2**14
_CHUNKS_OF_A_WINDOW = 16
_MOST_TASKS_ALONE = 2**10
_VAST_GRAPH = 2**22

# Results that several tasks need, such as the mean in `a - a.mean()`, are kept up to this size.
_KEPT_BYTES = 16 * 2**20
_ENTRY_BYTES = 512


class _Kept:
    """The shared results that were used last."""

    def __init__(self) -> None:
        self._results: collections.OrderedDict[Any, Any] = collections.OrderedDict()
        self._bytes = 0
        self._lock = threading.Lock()

    def get(self, key: Any) -> Any:
        with self._lock:
            if key in self._results:
                self._results.move_to_end(key)
            return self._results.get(key)

    def put(self, key: Any, result: Any) -> None:
        if result.nbytes > _KEPT_BYTES // 2:
            return
        own = result if result.base is None else result.copy()  # A view keeps all of its base.
        with self._lock:
            if key not in self._results:
                self._results[key] = own
                self._bytes += own.nbytes + _ENTRY_BYTES
            while self._bytes > _KEPT_BYTES:
                # A far smaller result stays, as a mean has cost a pass over the whole array.
                oldest = next(k for k, r in self._results.items() if 16 * r.nbytes >= own.nbytes)
                self._bytes -= self._results.pop(oldest).nbytes + _ENTRY_BYTES

    def clear(self) -> None:
        with self._lock:
            self._results.clear()
            self._bytes = 0


class _Graph:
    """The optimised tasks of an array, from which those of one chunk are picked quickly."""

    def __init__(self, array: Any) -> None:
        dask = importlib.import_module("dask")
        (array,) = dask.optimize(array)
        self._name = array.name
        self._tasks = dict(array.__dask_graph__())
        self._needs = {
            key: tuple(dask.core.get_dependencies(self._tasks, key)) for key in self._tasks
        }
        users = collections.Counter(itertools.chain.from_iterable(self._needs.values()))
        self._shared = {key for key, count in users.items() if count > 1}
        self._run = importlib.import_module("dask.local").get_sync

    def compute(self, index: Sequence[int], kept: _Kept) -> Any:
        wanted = (self._name, *index)
        tasks: dict[Any, Any] = {}
        due = [wanted]
        while due:
            key = due.pop()
            if key in tasks:
                continue
            tasks[key] = kept.get(key) if key in self._shared else None
            if tasks[key] is None:
                tasks[key] = self._tasks[key]
                due += self._needs[key]

        def after_task(key: Any, result: Any, *_: Any) -> None:
            if key in self._shared and isinstance(result, np.ndarray | np.generic):
                kept.put(key, result)

        return self._run(tasks, wanted, callbacks=[(None, None, None, after_task, None)])


def _lives_on_a_cluster(array: Any) -> bool:
    distributed = sys.modules.get("distributed")
    return distributed is not None and bool(distributed.futures_of(array))


def _memory_of_a_chunk(array: Any) -> int:
    """A chunk may come from larger ones, or from ones of a wider type."""
    sizes = []
    for layer in getattr(array.__dask_graph__(), "layers", {}).values():
        said = layer.collection_annotations or {}
        if "chunksize" in said and "dtype" in said:
            size = math.prod(said["chunksize"]) * np.dtype(said["dtype"]).itemsize
            sizes += [] if math.isnan(size) else [int(size)]
    own: int = math.prod(array.chunksize) * array.dtype.itemsize
    # The allocator keeps freed blocks of up to 32 MiB.
    return sum(sorted(sizes or [own])[-COPIES:]) + (own if own <= 32 * 2**20 else 0)


def blocks_of_dask(array: Any, starts: Sequence[Starts]) -> Blocks:
    dask = importlib.import_module("dask")
    dtype = native_dtype(array.dtype)
    # These keep the chunks of length 0, which count in the names of tasks.
    edges = [[0, *itertools.accumulate(lengths)] for lengths in array.chunks]
    is_distant = _lives_on_a_cluster(array)
    task_count = len(array.__dask_graph__())
    graph, kept, calls = PerProcess(lambda: _Graph(array)), PerProcess(_Kept), itertools.count()

    def compute(index: tuple[int, ...]) -> Any:
        if is_distant:
            return array.blocks[index].compute()
        is_worth_listing = task_count <= _SMALL_GRAPH or next(calls) >= _CHUNKS_OF_A_WINDOW
        if not is_worth_listing or task_count > _VAST_GRAPH:
            (block,) = dask.optimize(array.blocks[index])
            # A chunk that needs much of the array, as for its mean, shares that with the others.
            if len(block.__dask_graph__()) <= _MOST_TASKS_ALONE or task_count > _VAST_GRAPH:
                return block.compute(scheduler="synchronous", optimize_graph=False)
        return graph.get().compute(index, kept.get())

    def fetch(box: Box) -> Array:
        index = tuple(bisect.bisect_right(own, part.start) - 1 for own, part in zip(edges, box))
        whole = tuple(slice(own[i], own[i + 1]) for own, i in zip(edges, index))
        inside = (slice(a.start - b.start, a.stop - b.start) for a, b in zip(box, whole))
        return checked_block(compute(index), whole, dtype)[tuple(inside)]

    # Users choose that scheduler for tasks that are not safe in threads.
    scheduler = dask.config.get("scheduler", None)
    is_thread_safe = scheduler not in ("sync", "synchronous", "single-threaded")
    shape = [int(length) for length in array.shape]
    blocks = chunked(shape, dtype, fetch, starts, is_thread_safe, _memory_of_a_chunk(array))
    return dataclasses.replace(blocks, forget=lambda: kept.get().clear())
