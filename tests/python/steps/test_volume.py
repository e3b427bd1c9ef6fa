"""A volume as a Python object."""

import gc
import io
import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import dask.array
import numpy as np
import pytest
import tqdm
import voxmill as vm
from hypothesis import given
from hypothesis.extra.numpy import basic_indices
from support import assert_same, noise, save_zarr

ARRAY = noise((3, 10, 21, 30))
ROOT = Path(__file__).parents[3]


@pytest.fixture
def volume():
    return vm.open(save_zarr("a.zarr", ARRAY, chunks=(1, 4, 8, 16)), axes="tzyx")


@given(index=basic_indices(ARRAY.shape, allow_newaxis=True))
def test_indexing_is_numpy(volume, index):
    for found in (volume[index], vm.asvolume(ARRAY)[index]):
        assert type(found) is type(ARRAY[index])
        assert_same(found, ARRAY[index])


@pytest.mark.parametrize("index", [3, (0, -11), (0,) * 5, (..., ...), [0, 1], 1.0, True, ARRAY > 0])
def test_bad_indices(volume, index):
    with pytest.raises(IndexError):
        volume[index]


def test_only_what_is_needed_is_read(volume):
    Path("a.zarr/c/1/0/0/0").write_bytes(b"rubbish")
    assert_same(volume[::2], ARRAY[::2])
    assert_same(volume[1, 4:], ARRAY[1, 4:])
    with pytest.raises(vm.Error, match="c/1/0/0/0"):
        volume[1]


def test_read_into_strided_memory_touches_nothing_else(volume):
    buffer = np.zeros((30, 42, 10), "uint16")
    out = buffer.T[:, ::-2]
    assert volume.read(1, out=out) is out
    assert_same(out, ARRAY[1])
    assert not buffer[:, ::2].any()


def test_asvolume_shares_memory_and_keeps_it_alive():
    array = np.zeros((500, 600, 3), "float32")
    volume = vm.asvolume(array, axes="yxc", scale=(2, 3), unit="nm").crop(c=1)
    array[4, 5, 1] = 7
    del array
    gc.collect()
    assert (volume.axes, volume.scale, volume.units) == (
        "cyx",
        (1, 2, 3),
        (None, "nanometer", "nanometer"),
    )
    assert volume[0, 4, 5] == 7


@pytest.mark.full("PyTorch, a download of gigabytes")
def test_dlpack_in_and_out(volume):
    import torch

    tensor = torch.from_dlpack(volume.astype("float32"))
    assert_same(tensor.numpy(), ARRAY.astype("float32"))
    assert_same(vm.asvolume(tensor.mT)[...], np.asarray(volume, "float32").swapaxes(2, 3))
    out = torch.zeros(10, 21, 30, dtype=torch.float16)
    halves = volume.normalize().astype("float16")
    assert halves.read(2, out=out) is out
    assert_same(out.numpy(), halves[2])


def test_a_pickle_holds_the_recipe_and_works_from_another_folder(volume, monkeypatch):
    chain = volume.crop(t=1).normalize(ceiling=None).bin(2).resample(1.5, method="cubic").stride(2)
    content = pickle.dumps(chain)
    monkeypatch.chdir("/")
    assert len(content) < 1000
    assert_same(pickle.loads(content)[...], chain[...])
    assert_same(pickle.loads(pickle.dumps(vm.asvolume(ARRAY).bin(2)))[...], volume.bin(2)[...])


def test_a_pickle_of_version_1_still_opens(volume):
    content = (
        b"cvoxmill._volume\n_unpickle\n(I1\nVa.zarr\n(Vlevel\nI0\nVaxes\nVtzyx\nd("
        b"(Vcrop\n(Vranges\n(Vt\n(I1\nI2\nI1\ntddt"
        b"(Vnormalize\n(Vlimits\n(I0\nI9\nlVgamma\nF1.0\nVceiling\nNVto\n(I0\nI9\nldt"
        b"(Vastype\n(Vdtype\nVuint16\ndtt(dtR."
    )
    assert_same(pickle.loads(content)[...], ARRAY[1:2])


def read_in_child(volume, expected):
    os._exit(0 if np.array_equal(volume[...], expected) else 1)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_children_forked_in_the_middle_of_a_read_work(volume):
    large = volume.resample(shape=(40, 100, 100))
    expected = large[...]
    stop = threading.Event()

    def keep_reading():
        while not stop.is_set():
            large.read(threads=4)

    thread = threading.Thread(target=keep_reading)
    thread.start()
    fork = multiprocessing.get_context("fork")
    children = [
        fork.Process(target=read_in_child, args=(large, expected), daemon=True) for _ in range(8)
    ]
    for child in children:
        child.start()
    stop.set()
    thread.join()
    for child in children:
        child.join(60)
    assert [child.exitcode for child in children] == [0] * 8


def test_threads_share_a_volume(volume):
    with ThreadPoolExecutor(6) as pool:
        planes = list(pool.map(lambda z: volume[:, z], list(range(10)) * 5))
    assert_same(np.stack(planes[-10:], 1), ARRAY)


def test_dask(volume):
    lazy = dask.array.from_array(volume, chunks=(1, 4, 21, 16))
    assert_same(lazy[:, ::-2, [5, 2]].compute(), ARRAY[:, ::-2][:, :, [5, 2]])
    assert dask.array.from_array(volume).max().compute() == ARRAY.max()


def test_another_thread_runs_meanwhile_and_ctrl_c_stops_the_work():
    endless = vm.asvolume(np.broadcast_to(noise(2**16, "uint8"), (2**20, 2**14, 2**16)))
    signal.signal(signal.SIGINT, signal.default_int_handler)  # background jobs start deaf to it
    timer = threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT))
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        endless.statistics()
    timer.join()


def test_progress(volume):
    calls = []
    volume.read(progress=lambda done, total: calls.append((done, total)))
    assert calls == sorted(calls)
    assert calls[-1] == (ARRAY.nbytes, ARRAY.nbytes)
    with tqdm.tqdm(file=io.StringIO()) as bar:
        volume.write("b.zarr", progress=bar)
    assert bar.n == bar.total == ARRAY.nbytes


def test_an_exception_from_progress_leaves_no_output(volume):
    with pytest.raises(ZeroDivisionError):
        volume.write("b.zarr", progress=lambda done, total: 1 / 0)
    assert list(Path().iterdir()) == [Path("a.zarr")]


def test_profile(volume, capsys):
    volume.statistics(profile=True)
    assert "measure" in capsys.readouterr().err


def test_repr():
    volume = vm.open(save_zarr("<a>.zarr", ARRAY[0]), voxel_size=0.5, unit="um").bin(2)
    assert "z=5 y=11 x=15 uint16" in repr(volume)
    assert "x 1 micrometer" in repr(volume)
    assert "&lt;a&gt;.zarr, bin" in volume._repr_html_()


def test_the_cpp_example_builds_against_an_installed_voxmill():
    def call(*arguments):
        return subprocess.check_output(list(map(str, arguments)), text=True)

    call("cmake", "--install", ROOT / "build", "--prefix", "prefix")
    call(
        "cmake",
        "-G",
        "Ninja",
        "-S",
        ROOT / "examples/normalize",
        "-B",
        "build",
        f"-DCMAKE_PREFIX_PATH={Path.cwd()}/prefix",
    )
    call("cmake", "--build", "build")
    volume = vm.asvolume(ARRAY[0], scale=(2, 1, 1))
    volume.write("in.zarr")
    median = call("build/normalize_example", "in.zarr", "out.zarr")
    expected = (
        volume.normalize(quantiles=(0.001, 0.999), gamma=0.7).resample("isotropic").astype("uint8")
    )
    assert_same(vm.open("out.zarr")[...], expected[...])
    assert float(median) == np.median(expected[0])


@pytest.mark.parametrize("read", ["v[1]", "v.resample(0.05).statistics(progress=lambda *_: 0)"])
def test_python_exits_cleanly_while_a_daemon_thread_reads(volume, read):
    script = (
        "import threading, time, voxmill as vm\nv = vm.open('a.zarr')\n"
        f"def loop():\n    while True: {read}\n"
        "threading.Thread(target=loop, daemon=True).start(); time.sleep(0.1)"
    )
    assert [subprocess.run([sys.executable, "-c", script]).returncode for _ in range(4)] == [0] * 4


def test_array_functions_stream_a_volume_but_do_not_write_to_one(volume):
    assert_same(vm.histogram(volume, memory="8M")[0], vm.histogram(ARRAY)[0])
    assert_same(vm.normalize(volume), vm.normalize(ARRAY))
    with pytest.raises(TypeError, match="out must be an array"):
        volume.read(out=volume)


@pytest.mark.parametrize(
    ("words", "action"),
    [
        ("asvolume", lambda v: vm.open(ARRAY)),
        ("path", lambda v: v.write(None)),
        ("path", lambda v: vm.open("a\0b")),
        ("whole number", lambda v: vm.histogram(ARRAY, "auto")),
        ("isotropic", lambda v: v.resample("iso")),
        ("slice or an integer", lambda v: v.crop(z=None)),
        ("channel_axis", lambda v: vm.histogram(ARRAY, channel_axis=1.0)),
    ],
)
def test_arguments_of_another_type(volume, words, action):
    with pytest.raises(vm.Error, match=words):
        action(volume)
