"""Runs the command with tests/faults/faults.cpp preloaded, which makes one of its calls fail."""

import os
import signal
import subprocess
import time
from pathlib import Path

import voxmill as vm
from support import BUILD

LIBRARY = BUILD / "tests/libfaults.so"
# The wheel's command is a script that starts this program. The faults are meant for the program.
PROGRAM = next(Path(vm.__file__).parents[1].glob("voxmill.libs/voxmill"), "voxmill")


class Run:
    """`fault` strikes at call number `at` of those below `folder`. With `target`, only renames to a
    path with that text count."""

    def __init__(self, words, fault="", at=-1, exchange=True, folder="out", log="log", target=""):
        assert LIBRARY.exists(), "make test builds it"
        self.log = Path(log).resolve()
        self.log.write_text("")
        settings = {
            "LD_PRELOAD": str(LIBRARY),
            "FAULT_FOLDER": str(Path(folder).resolve()),
            "FAULT_LOG": str(self.log),
            "FAULT": fault,
            "FAULT_AT": str(at),
            "FAULT_TARGET": target,
            "FAULT_NO_EXCHANGE": "" if exchange else "1",
        }
        self.process = subprocess.Popen(
            [PROGRAM, *map(str, words)],
            env=os.environ | settings,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            # A test that runs in the background would otherwise pass on an ignored SIGINT.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )

    def end(self):
        self.process.send_signal(signal.SIGCONT)
        self.output, errors = self.process.communicate()
        self.status = self.process.returncode
        self.errors = [line for line in errors.splitlines() if " warning: " not in line]
        return self

    def halt(self):
        """Waits until it has stopped, waits for a lock, or has ended. True unless it has ended."""
        flags = os.WSTOPPED | os.WEXITED | os.WNOWAIT | os.WNOHANG
        while not (state := os.waitid(os.P_PID, self.process.pid, flags)):
            if "\nwait\t" in self.log.read_text():
                return True
            time.sleep(0.001)
        return state.si_code == os.CLD_STOPPED

    def calls(self):
        return [line.replace("//", "/").split("\t") for line in self.log.read_text().splitlines()]

    def complaint(self):
        assert self.status == 1, self.errors
        (line,) = self.errors
        return line
