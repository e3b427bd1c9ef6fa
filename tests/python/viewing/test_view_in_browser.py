"""What Neuroglancer shows of our answers and of our files, in headless Chromium."""

import io
import json
import socket
import time
from pathlib import Path

import graphs
import neuroglancer
import numpy as np
import pytest
import servers
import tifffile
import voxmill as vm
from browser import IS_LOADED, PATIENCE, Browser, serving
from PIL import Image
from support import edit_attributes, noise, run, warns

pytestmark = pytest.mark.full("Chromium from apt")

TEXTS = "[...document.querySelectorAll('%s')].map((each) => each.textContent)"
NAMES = TEXTS % ".neuroglancer-layer-item-label"
VALUES = TEXTS % ".neuroglancer-layer-item-value"
PANEL = (
    "document.querySelector('.neuroglancer-rendered-data-panel').getBoundingClientRect().toJSON()"
)
# As on a very busy computer, a second passes between any two looks at the clock.
SLOW_START = """{ const now = Date.now; let lost = 0;
  Date.now = () => now() + (document.readyState === "complete" ? lost : (lost += 1000)); }"""
CURSOR_LINE = "document.getElementById('voxmill-cursor').textContent"


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    browser = Browser(tmp_path_factory.mktemp("profile"))
    yield browser
    browser.close()


def point_at(browser, **world):
    """Zooms in on a place, which is in meters and seconds, and puts the mouse there."""
    space = browser.evaluate("viewer.coordinateSpace.toJSON()")
    position = [float(world[axis]) / size for axis, (size, _) in space.items()]
    view = {"position": position, "crossSectionScale": 0.05, "layout": "xy"}
    browser.evaluate(f"viewer.state.restoreState({json.dumps(view)})")
    browser.wait_for("document.querySelectorAll('.neuroglancer-rendered-data-panel').length", 1)
    box = browser.evaluate(PANEL)
    browser.move_mouse(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    # A pixel is a twentieth of a voxel.
    is_near = f"(at, i) => Math.abs(at - {position}[i]) < 0.06"
    browser.wait_for(f"viewer.mouseState.active && viewer.mouseState.position.every({is_near})")
    browser.wait_for(IS_LOADED)


def assert_values(browser, *values):
    browser.wait_for(VALUES, [str(value) for value in values])


def middle_of_screen(browser, is_right):
    """Returns the pixels around the mouse of `point_at`, once they are right.

    The client does not say when marks have loaded, or when a label has lost its highlight.
    """
    box, end = browser.evaluate(PANEL), time.monotonic() + PATIENCE
    x, y = int(box["x"] + box["width"] / 2), int(box["y"] + box["height"] / 2)
    while True:
        picture = np.asarray(Image.open(io.BytesIO(browser.screenshot())).convert("RGB"))
        middle = picture[y - 8 : y + 9, x - 8 : x + 9].astype(int)
        if is_right(middle):
            return middle
        assert time.monotonic() < end, middle[8, 8]


def has_a_mark(middle):
    return np.ptp(middle[8, 8]) > 20


def assert_only_own_requests(browser, url):
    asked = [each for each in browser.requests if not each.startswith("data:")]
    assert [each for each in asked if not each.startswith(url)] == []
    assert any("/c/" in each for each in asked)  # A worker fetches the chunks, so it is watched.
    assert browser.complaints == []  # A request that the page's policy stops would be one.


def test_a_tiff(browser):
    stack = noise((5, 2, 20, 24)) >> 4
    sizes = {"PhysicalSizeZ": 2, "PhysicalSizeY": 0.5, "PhysicalSizeX": 0.25}
    metadata = {"axes": "ZCYX", "Channel": {"Name": ["DAPI", "GFP"]}, **sizes}
    tifffile.imwrite("a.ome.tif", stack, ome=True, metadata=metadata)
    with serving("a.ome.tif") as server:
        browser.show(server.url)
        assert browser.evaluate(NAMES) == ["DAPI", "GFP"]
        # A voxel reaches half its size to each side of its world position.
        for y, x, voxel in [(7, 11, (7, 11)), (6.6, 10.6, (7, 11)), (7.6, 11.4, (8, 11))]:
            point_at(browser, z=3 * 2e-6, y=y * 0.5e-6, x=x * 0.25e-6)
            assert_values(browser, *stack[3, :, *voxel])
        dapi, gfp = stack[3, :, 8, 11]
        parts = ["x 11 (2.75 µm)", "y 8 (4 µm)", "z 3 (6 µm)", f"DAPI = {dapi}", f"GFP = {gfp}"]
        browser.wait_for(CURSOR_LINE, "     ".join(parts))
        assert_only_own_requests(browser, server.url)

        # The page cannot reach another server even if it tries.
        with socket.create_server(("127.0.0.1", 0)) as other:
            address = f"http://127.0.0.1:{other.getsockname()[1]}/"
            options = "{ mode: 'no-cors', signal: AbortSignal.timeout(10000) }"
            browser.evaluate(f"fetch('{address}', {options}).catch(() => 0)")
            other.setblocking(False)
            with pytest.raises(BlockingIOError):
                other.accept()


@pytest.mark.readers
def test_a_scene_of_a_czi(browser, data):
    import czifile

    path = data / "microscopes/czi/xyz__multiple_images.czi"
    with czifile.CziFile(path) as file:
        voxels = list(file.scenes.values())[1].asarray().squeeze()
    scene = vm.open(f"{path}::1")
    np.testing.assert_allclose(scene.scale[-3:], (0.3, 0.19564, 0.19564), 1e-4)
    z, y, x = (np.array(scene.translation[-3:]) + scene.scale[-3:] * np.array([1, 130, 97])) * 1e-6
    with serving(f"{path}::1") as server:
        browser.show(server.url)
        point_at(browser, z=z, y=y, x=x)
        assert_values(browser, voxels[1, 130, 97])
        assert_only_own_requests(browser, server.url)


def test_a_pyramid_with_labels_and_markup(browser):
    names = ["<img src=x onerror='window.hit=1'>", '</script>"*/ } void main() { \\ %41 #_,']
    image, cells = noise((2, 8, 40, 48)) >> 4, noise((8, 20, 24), "uint32")
    image[:, 5, 20, 30], cells[5, 10, 15] = (4000, 2000), 77
    geometry = {"scale": (1, 0.5, 0.5), "translation": (10.3, -7, 100.1), "unit": "micrometer"}
    colours = ["FF0000", "0000FF"]
    volume = vm.asvolume(image, "czyx", channel_names=names, channel_colours=colours, **geometry)
    volume.write("a.ome.zarr", levels=3, chunks=16)
    coarser = geometry | {"scale": (1, 1, 1), "translation": (10.3, -6.75, 100.35)}
    vm.asvolume(cells, label=True, **coarser).write("a.ome.zarr/labels/<b>cells")

    def set_windows(attributes):
        for channel in attributes["ome"]["omero"]["channels"]:
            channel["window"] = {"min": 0, "max": 65535, "start": 0, "end": 4000}

    def set_colour(attributes):
        attributes["ome"]["image-label"]["colors"] = [{"label-value": 77, "rgba": [0, 255, 0, 255]}]

    edit_attributes("a.ome.zarr/zarr.json", set_windows)
    edit_attributes("a.ome.zarr/labels/<b>cells/zarr.json", set_colour)
    with serving("a.ome.zarr") as server:
        browser.show(server.url)
        point_at(browser, z=15.3e-6, y=(-7 + 21.6 * 0.5) * 1e-6, x=(100.1 + 29.4 * 0.5) * 1e-6)
        assert_values(browser, *image[:, 5, 22, 29], cells[5, 11, 14])
        point_at(browser, z=15.3e-6, y=(-7 + 20 * 0.5) * 1e-6, x=(100.1 + 30 * 0.5) * 1e-6)
        assert_values(browser, 4000, 2000, 77)
        assert browser.evaluate(NAMES) == [*names, "<b>cells"]
        browser.wait_for(f"{CURSOR_LINE}.includes({json.dumps(names[0] + ' = 4000')})")
        assert not browser.evaluate("window.hit || document.querySelector('img, b') !== null")
        browser.move_mouse(1, 1)  # A label under the mouse is paler.
        browser.wait_for("viewer.mouseState.active", False)
        # The channels add up, and 35% of the label lies over them.
        expected = 0.65 * np.array([255, 0, 127.5]) + 0.35 * np.array([0, 255, 0])
        middle_of_screen(browser, lambda middle: abs(middle[8, 8] - expected).max() <= 3)
        assert_only_own_requests(browser, server.url)


def test_a_lazy_time_lapse_with_tracks_and_picks(browser):
    movie = np.zeros((4, 3, 12, 12), "int64")
    movie[3, 2, 3, 7], movie[0, 1, 0, 0] = -(2**60) - 1, 1
    volume = vm.asvolume(movie, "tzyx", scale=(2, 1, 1), translation=(4, 50, -20), unit="nanometer")
    picks = np.zeros(1, [(name, float) for name in ("x", "y", "z", "rot", "tilt", "psi", "score")])
    picks[["x", "y", "z"]] = (8, 9, 1)  # in the voxels of the cropped volume
    cropped = volume.crop(x=slice(1, None))
    with vm.view(cropped, tracks=graphs.small(), picks=picks, no_browser=True) as viewer:
        added = browser.call("Page.addScriptToEvaluateOnNewDocument", source=SLOW_START)
        browser.show(viewer.url)
        browser.call("Page.removeScriptToEvaluateOnNewDocument", **added)
        assert browser.evaluate(NAMES) == ["volume", "links", "tracks", "picks"]
        point_at(browser, t=0, z=6e-9, y=54e-9, x=-18e-9)
        browser.wait_for("viewer.mouseState.pickedAnnotationId", "1000")

        point_at(browser, t=3, z=8e-9, y=53e-9, x=-13e-9)
        browser.wait_for(f"{VALUES}[0]", str(-(2**60) - 1))  # float32 would lose the last digits
        middle_of_screen(browser, has_a_mark)

        # Half way from the first node to the second lies the trail of the next frames.
        point_at(browser, t=2, z=6e-9, y=54.75e-9, x=-17.875e-9)
        middle_of_screen(browser, has_a_mark)
        # So this frame's marks have loaded. The next frame's node is not among them: all is grey.
        point_at(browser, t=2, z=8e-9, y=53e-9, x=-13e-9)
        middle_of_screen(browser, lambda middle: np.ptp(middle, axis=2).max() == 0)

        point_at(browser, t=2, z=6e-9, y=59e-9, x=-11e-9)
        middle = middle_of_screen(browser, lambda middle: (np.ptp(middle, axis=2) > 100).sum() > 20)
        ring = np.argwhere(np.ptp(middle, axis=2) > 100)
        np.testing.assert_allclose(ring.mean(axis=0), (8, 8), atol=1)
        assert_only_own_requests(browser, viewer.url)


def test_a_damaged_chunk_is_named_on_the_page(browser):
    tifffile.imwrite("a.tif", noise((600, 40)))
    run("convert", "a.tif", "<i>.zarr", "--levels", 1, "--shards", "none", "--chunks", 512)
    Path("<i>.zarr/0/c/1/0").write_bytes(b"no chunk")
    line = "document.getElementById('voxmill-remarks')?.textContent ?? ''"
    with warns("corrupt", match="0/c/1/0"), vm.view("<i>.zarr", no_browser=True) as viewer:
        browser.go(viewer.url)
        browser.wait_for(f"({line}).includes('<i>.zarr/0/c/1/0')")


@pytest.mark.parametrize("version", ["0.5", "0.4"])
def test_neuroglancer_reads_a_converted_image_from_a_plain_server(browser, tmp_path, version):
    """Here Neuroglancer's own reader meets the stored shards, checksums and Blosc frames."""
    z, y, x = np.indices((40, 130, 150))
    voxels = (300 * z + 7 * y + x + (noise(z.shape) >> 13)).astype("uint16")
    geometry = {"scale": (2, 0.5, 0.25), "translation": (10, -7, 100), "unit": "micrometer"}
    with servers.nginx(tmp_path) as port:
        vm.asvolume(voxels, **geometry).write("www/a.ome.zarr", levels=2, ome_version=version)
        Path("www/v").mkdir()
        Path("www/v/x").symlink_to(next(Path(neuroglancer.__file__).parent.rglob("*.html")).parent)
        browser.go(f"http://127.0.0.1:{port}/v/x/")
        browser.wait_for("window.viewer !== undefined")
        source = f"zarr://http://127.0.0.1:{port}/a.ome.zarr"
        state = {"layers": [{"type": "image", "name": "a", "source": source}]}
        browser.evaluate(f"viewer.state.restoreState({json.dumps(state)})")
        browser.wait_for(IS_LOADED)
        for voxel in [(0, 0, 0), (17, 70, 65), (39, 129, 149)]:
            world = (np.multiply(voxel, geometry["scale"]) + geometry["translation"]) * 1e-6
            point_at(browser, **dict(zip("zyx", world)))
            assert_values(browser, voxels[voxel])
