"""What holds for every operation in the engine's table, and for both front ends alike."""

import logging
import pickle
import shutil
import warnings
from pathlib import Path

import numpy as np
import pytest
import tifffile
import voxmill as vm
from hypothesis import given, settings
from hypothesis import strategies as st
from support import assert_same, noise, remarks_and_status, save_zarr, snapshot
from voxmill import _voxmill

OPERATIONS = _voxmill.operations()
EXAMPLES = [(name, example) for name, entry in OPERATIONS.items() for example in entry["examples"]]


def with_slices(example):
    """JSON gives a range as its start, stop and step."""
    return {
        key: {axis: slice(*own) for axis, own in value.items()}
        if isinstance(value, dict)
        else value
        for key, value in example.items()
    }


def as_keywords(name, example):
    """The example as keywords of `convert`, or None if no flags can say it."""
    flags = OPERATIONS[name]["flags"]
    ranges = [
        own for value in example.values() if isinstance(value, dict) for own in value.values()
    ]
    if not example or example.keys() - flags.keys() or any(step != 1 for *_, step in ranges):
        return None
    return {flags[key]: value for key, value in with_slices(example).items()}


def as_text(value):
    if isinstance(value, dict):
        return ",".join(f"{axis}={as_text(own)}" for axis, own in value.items())
    if isinstance(value, slice):
        return ":".join("" if end is None else str(end) for end in (value.start, value.stop))
    return ",".join(map(str, value)) if isinstance(value, list) else str(value)


def as_flags(keywords):
    flags = {"--" + name.replace("_", "-"): value for name, value in keywords.items()}
    return [flag if value is True else f"{flag}={as_text(value)}" for flag, value in flags.items()]


@pytest.fixture
def volume():
    array = noise((3, 11, 20, 23), "uint8")
    return vm.open(
        save_zarr("a.zarr", array, chunks=(1, 4, 7, 9)), axes="tzyx", voxel_size=(2, 1, 1)
    )


def apply(volume, name, example):
    return volume._then(name, volume._run({}), **with_slices(example))


@pytest.mark.parametrize("name", OPERATIONS)
def test_an_operation_has_examples_and_one_for_its_flags(name):
    examples = OPERATIONS[name]["examples"]
    assert examples
    assert any(as_keywords(name, own) for own in examples) == bool(OPERATIONS[name]["flags"])


@pytest.mark.parametrize(("name", "example"), EXAMPLES, ids=str)
def test_a_pickle_and_a_window_give_the_voxels_of_the_whole(volume, name, example):
    result = apply(volume, name, example)
    whole = result[...]
    again = pickle.loads(pickle.dumps(result))
    assert (again.scale, again.translation) == (result.scale, result.translation)
    assert_same(again.read(threads=1), whole)
    window = tuple(slice(length // 3, length // 3 + 2) for length in whole.shape)
    assert_same(result[window], whole[window])


@pytest.mark.parametrize(("name", "example"), [e for e in EXAMPLES if as_keywords(*e)], ids=str)
def test_the_flags_do_what_the_operation_does(volume, name, example):
    flags = as_flags(as_keywords(name, example) | {"axes": "tzyx", "voxel_size": [2, 1, 1]})
    assert remarks_and_status("convert", "a.zarr", "b.zarr", *flags)[1] == 0
    written, expected = vm.open("b.zarr"), apply(volume, name, example)
    assert (written.scale, written.translation) == (expected.scale, expected.translation)
    assert_same(written[...], expected[...])


def save_input(kind, array):
    """Returns the name. The TIFF states no voxel size, and the labels say that they are labels."""
    if kind == "tif":
        tifffile.imwrite("in.tif", array, photometric="minisblack")
        return "in.tif"
    if kind == "series":
        with tifffile.TiffWriter("in.ome.tif") as file:
            for image in (array, array[::-1]):
                file.write(image, photometric="minisblack", metadata={"axes": "ZYX"})
        return "in.ome.tif"
    if kind == "array":
        return str(save_zarr("in.zarr", array, chunks=(4, 8, 8)))
    geometry = {"scale": (2, 1, 1), "unit": "um"}
    labels = vm.asvolume(noise(array.shape, "uint8", 1) // 64, **geometry, label=True)
    (labels if kind == "labels" else vm.asvolume(array, **geometry)).write("in.zarr", levels=2)
    if kind == "labelled":
        labels.write("in.zarr/labels/cells")
    return "in.zarr"


class Notes(logging.Handler):
    def __init__(self, found):
        super().__init__()
        self.found = found

    def emit(self, record):
        self.found.append(("note", record.code, record.option))


def remarks_in_python(call):
    """What `remarks_and_status` gives of the command, but with True for any failure."""
    found = []
    logger, handler = logging.getLogger("voxmill"), Notes(found)
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("always")
            warnings.showwarning = lambda w, *_: found.append(("warning", w.code, w.option))
            call()
    except vm.Error as error:
        return [*found, ("error", error.code, error.option)], True
    finally:
        logger.removeHandler(handler)
        logger.setLevel(logging.NOTSET)
    return found, False


def stored(folder):
    """Every file's content. An OME-TIFF holds its own name, so both outputs have the same one."""
    files = snapshot(folder)
    shutil.rmtree(folder)
    Path(folder).mkdir()
    return files


STEPS = {
    name: st.sampled_from([k for own in entry["examples"] if (k := as_keywords(name, own))])
    for name, entry in OPERATIONS.items()
    if entry["flags"]
}
OPENING = {
    "voxel_size": st.sampled_from([[3, 1, 1], [0.5]]),
    "unit": st.just("nm"),
    "label": st.just(True),
}
LAYOUT = {
    "ome_version": st.sampled_from(["0.4", "0.5"]),
    "levels": st.integers(1, 3),
    "factors": st.sampled_from([[2], [1, 2, 2], [1, 1.5, 1.5]]),
    "method": st.sampled_from(["mean", "mode", "max", "nearest"]),
    "chunks": st.sampled_from([[8], [2, 16, 16]]),
    "codec": st.sampled_from(["zstd", "none", "blosc-lz4"]),
    "image_only": st.just(True),
}


def some_of(options, most):
    names = st.lists(st.sampled_from(sorted(options)), max_size=most, unique=True)
    return names.flatmap(lambda own: st.fixed_dictionaries({name: options[name] for name in own}))


@st.composite
def requests(draw):
    output = draw(st.sampled_from(["out/a.zarr"] * 4 + ["out/a.mrc", "out/a.tif"]))
    keywords = draw(some_of(OPENING, 2)) | draw(some_of(LAYOUT, 3 if "zarr" in output else 0))
    for step in draw(some_of(STEPS, 3)).values():
        keywords |= step
    return output, keywords | {"threads": 1}  # With more, the chunks of a shard come in any order.


@settings(max_examples=120)
@given(
    kind=st.sampled_from(["tif", "series", "array", "image", "labelled", "labels"]),
    dtype=st.sampled_from(["uint8", "uint16", "int16", "float32"]),
    request=requests(),
)
def test_the_command_and_python_give_the_same_files_and_remarks(kind, dtype, request):
    for folder in ("in.zarr", "out"):
        shutil.rmtree(folder, ignore_errors=True)
    Path("out").mkdir()
    # Messages quote the input, whose name Python makes absolute.
    source = Path(save_input(kind, noise((9, 20, 23), dtype))).resolve()
    output, keywords = request
    remarks, status = remarks_and_status("convert", source, output, *as_flags(keywords))
    files = stored("out")
    assert remarks_in_python(lambda: vm.convert(source, output, **keywords)) == (
        remarks,
        status != 0,
    )
    assert stored("out") == files
    assert bool(files) == (status == 0)


@pytest.mark.parametrize("through", ["convert", "methods"])
def test_python_invents_no_labels(through):
    cells = np.array([10, 20, 200], "uint8")[noise((8, 12, 12), "uint8") % 3]
    save_zarr("in.zarr", cells)
    if through == "convert":
        vm.convert("in.zarr", "out.zarr", label=True, bin=2, resample=1.5)
    else:
        vm.open("in.zarr").bin(2).resample(1.5).write("out.zarr", label=True)
    assert set(np.unique(vm.open("out.zarr"))) == {10, 20, 200}


@pytest.mark.parametrize("steps", [{"bin": 2}, {"resample": 1.5}])
def test_no_image_of_a_series_gets_invented_labels(steps):
    source = save_input("series", np.array([10, 20, 200], "uint8")[noise((8, 12, 12), "uint8") % 3])
    vm.convert(source, "out.zarr", label=True, **steps)
    for image in vm.list_images("out.zarr"):
        assert set(np.unique(vm.open(image))) == {10, 20, 200}
    with pytest.raises(ValueError, match="labels"):
        vm.convert(source, "b.zarr", label=True, limits=(0, 255), dtype="uint8")


def test_a_range_is_a_slice_and_three_numbers_are_not(volume):
    vm.convert("a.zarr", "b.zarr", axes="tzyx", crop={"z": range(2, 5)}, levels=2)
    assert_same(vm.open("b.zarr")[...], volume[:, 2:5])
    for wrong in ([1, 5, 7], (2, 5), np.arange(3), "2:5"):
        with pytest.raises(TypeError, match="crop must be slices"):
            vm.convert("a.zarr", "c.zarr", crop={"z": wrong})
        with pytest.raises(TypeError, match="region must be slices"):
            vm.build_pyramid("b.zarr", region={"z": wrong})


@pytest.mark.parametrize("keywords", [{"resample": []}, {"resample": True}, {"shards": []}])
def test_a_value_that_says_nothing_is_refused(volume, keywords):
    with pytest.raises(vm.Error, match=next(iter(keywords))):
        vm.convert("a.zarr", "b.zarr", **keywords)


def test_advice_is_valid_python(caplog):
    with caplog.at_level(logging.INFO, "voxmill"):
        vm.asvolume(np.array([1e-7, 3e-6])).normalize()
    assert "limits=(1e-07, 3e-06)" in caplog.text
    cube = noise((16, 16, 16), "float32")
    with pytest.raises(vm.Error, match=r"memory='\d+M'"):
        vm.match(cube, cube[:7, :7, :7], angular_step=1, memory="64M")
