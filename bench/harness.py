"""Times contestants in turn, each in a process of its own, and prints the table."""

import importlib.metadata
import multiprocessing
import os
import platform
import re
import statistics
import subprocess
import sys
import time
import warnings
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

CORES = len(os.sched_getaffinity(0))
FLOOR = Path(__file__).parent.parent / "build/bench/voxmill_floor"


@dataclass
class Trial:
    """What a contestant's function returns once its imports and set-up are done."""

    work: Callable[[], Any]
    """Is timed, unless it returns a Measured."""
    before: Callable[[], object] = lambda: None
    check: Callable[[Any], object] = lambda result: None
    """Gets the last result of `work`, and raises if that is wrong."""


@dataclass
class Measured:
    seconds: float
    peak: int | None = None


@dataclass
class Row:
    name: str
    make: Callable[..., Trial]
    at_least: float | None = None
    """Required of this contestant's time over voxmill's."""
    at_most: float | None = None
    """Required of voxmill's time over this contestant's."""
    rounds: int | None = None
    times: list[float] = field(default_factory=list)
    peak: int | None = None


def describe_machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return f"{CORES} cores of {model[1] if model else platform.machine()}"


def prefer_condas_pocl() -> None:
    """For the contestants' processes. It is newer than Debian's, and needs conda's C++ runtime."""
    pocl = Path(__file__).parent.parent / ".deps/pocl"
    if pocl.exists():
        os.environ["OCL_ICD_VENDORS"] = str(pocl / "etc/OpenCL/vendors")
        os.environ["VOXMILL_GPU_LIBRARIES"] = str(pocl / "lib")
        os.environ["LD_PRELOAD"] = str(pocl / "lib/libstdc++.so.6")


def versioned(package: str, remark: str = "") -> str:
    return f"{package} {importlib.metadata.version(package)}{remark}"


def run_command(*arguments: object) -> Measured:
    """A child's peak memory starts from its parent's size, so a small Python stands between."""
    script = (
        "import resource, subprocess, sys, time; start = time.perf_counter();"
        "subprocess.run(sys.argv[1:], check=True);"
        "print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    command = [sys.executable, "-S", "-c", script, "voxmill", *map(str, arguments), "--quiet"]
    seconds, peak = subprocess.check_output(command).split()[-2:]
    return Measured(float(seconds), int(peak) * 1024)


def run_floor(tasks: Iterable[object]) -> Measured:
    return Measured(float(subprocess.check_output([FLOOR, str(CORES), *map(str, tasks)])))


_trials: list[Trial] = []


def _start(make: Callable[..., Trial], arguments: tuple[Any, ...]) -> None:
    warnings.simplefilter("ignore")
    _trials.append(make(*arguments))


def _measure(check: bool) -> Measured:
    (trial,) = _trials
    trial.before()
    os.sync()  # nobody pays for the writes of the contestant before
    start = time.perf_counter()
    result = trial.work()
    seconds = time.perf_counter() - start
    peak = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]
    if check:
        trial.check(result)
    return result if isinstance(result, Measured) else Measured(seconds, int(peak) * 1024)


def race(title: str, rows: list[Row], *arguments: Any, rounds: int = 5) -> None:
    """The first row is voxmill. A round to warm up is not counted, and the last is checked."""
    spawn = multiprocessing.get_context("spawn")
    with ExitStack() as stack:
        pools = [
            stack.enter_context(ProcessPoolExecutor(1, spawn, _start, (row.make, arguments)))
            for row in rows
        ]
        for turn in range(rounds + 1):
            for row, pool in zip(rows, pools):
                last = row.rounds or rounds
                if turn <= last:
                    measured = pool.submit(_measure, turn == last).result()
                    row.times += [measured.seconds] if turn else []
                    row.peak = measured.peak
    _print_table(title, rows)


def print_growth(small: Measured, large: Measured, cap: int) -> None:
    """Of a workload and the same at ten times the voxels, both with `cap` MiB as --memory."""
    ratio = large.seconds / small.seconds
    peaks = [(run.peak or 0) / 2**20 for run in (small, large)]
    print(f"{small.seconds:.2f} and {large.seconds:.2f} s: {ratio:.1f} times as long, ", end="")
    print(f"at most 11: {'met' if ratio <= 11 else 'MISSED'}")
    print(f"{peaks[0]:.0f} and {peaks[1]:.0f} MiB, below {cap}: ", end="")
    print(f"{'met' if max(peaks) < cap else 'MISSED'}; no more, within 5%: ", end="")
    print("met" if peaks[1] <= 1.05 * peaks[0] else "MISSED", flush=True)


def median_run(*arguments: object, before: Callable[[], object]) -> Measured:
    runs = []
    for _ in range(3):
        before()
        os.sync()
        runs.append(run_command(*arguments))
    return sorted(runs, key=lambda run: run.seconds)[1]


def _print_table(title: str, rows: list[Row]) -> None:
    ours = statistics.median(rows[0].times)
    print(f"\n{title}\n{'':46}{'median':>12}{'/ voxmill':>11}{'peak':>11}  required")
    for row in rows:
        median = statistics.median(row.times)
        peak = f"{row.peak / 2**20:.0f} MiB" if row.peak else ""
        verdict = ""
        if row.at_least:
            met = median / ours >= row.at_least
            verdict = f"at least {row.at_least}: {'met' if met else 'MISSED'}"
        if row.at_most:
            met = ours / median <= row.at_most
            verdict = f"voxmill takes {ours / median:.2f} x this, at most {row.at_most}: "
            verdict += "met" if met else "MISSED"
        line = f"{row.name:46}{1e3 * median:9.1f} ms{median / ours:11.2f}{peak:>11}  {verdict}"
        print(line.rstrip(), flush=True)
