"""The archive of `make gpu-pack` works where nothing else of ours is."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
ARCHIVE = ROOT / "dist/gpu-check.tar.gz"


@pytest.fixture(scope="module")
def pack(tmp_path_factory):
    folder = tmp_path_factory.mktemp("elsewhere")
    subprocess.run(["tar", "xf", ARCHIVE, "-C", folder], check=True)
    return folder / "gpu-check"


def test_it_needs_no_library_of_the_checkout(pack):
    assert ARCHIVE.stat().st_size < 40 * 2**20
    programs = [*pack.glob("bin/*"), *pack.glob("python/voxmill/*.so")]
    assert len(programs) == 4
    listing = subprocess.check_output(["ldd", *programs], env={"PATH": "/usr/bin:/bin"}, text=True)
    assert f"{pack}/bin/../lib/libhdf5" in listing
    assert "not found" not in listing
    assert str(ROOT) not in listing


def test_its_programs_run(pack):
    contract = [pack / "bin/voxmill_tests", "--gtest_filter=Contract.MinusLogClips"]
    assert b"PASSED  ] 1 test" in subprocess.check_output(contract, env={})
    script = "import voxmill as vm; print(vm.__file__, vm.normalize([0.0, 2.0])[1])"
    output = subprocess.check_output(
        [sys.executable, "-c", script], env={"PYTHONPATH": str(pack / "python")}, text=True
    )
    assert output.split() == [str(pack / "python/voxmill/__init__.py"), "1.0"]


def test_parts_that_hang_are_ended_and_named(pack, tmp_path):
    (tmp_path / "python3").write_text("#!/bin/sh\n[ $1 = -c ] || sleep 600\n")
    (tmp_path / "python3").chmod(0o755)
    variables = {"PATH": f"{tmp_path}:/usr/bin:/bin", "VOXMILL_CHECK_SECONDS": "10"}
    done = subprocess.run([pack / "run", "cuda:99"], env=variables, capture_output=True, text=True)
    summary = done.stdout.split("== Summary\n")[1]
    assert done.returncode == 1
    assert len(summary.splitlines()) == 8
    assert re.search(r"^TIMED OUT .* searches give the right scores", summary, re.MULTILINE)
