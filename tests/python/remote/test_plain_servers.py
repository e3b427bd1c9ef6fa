"""Servers as people really have them give the voxels that the files hold."""

import gzip
import json
import re
from pathlib import Path

import numpy as np
import pytest
import voxmill as vm
from past_limits import put
from support import assert_same, edit_attributes, noise, refusal, run, save_zarr
from test_odd_servers import serve  # noqa: F401

import zarr

VOXELS = noise((16, 200, 200))
LABELS = (VOXELS >> 14).astype("uint8")


@pytest.fixture
def files(serve):  # noqa: F811
    """Serves the test's folder in one of several ways, and keeps the requests."""

    def start(absent=404, ranges="all", gzipped=(), denied=()):
        def answer(request):
            start.requests.append(request)
            file = Path(request.path.lstrip("/"))
            if file.name in denied or not file.is_file():
                return 403 if file.name in denied else absent, {}, []
            body, headers = file.read_bytes(), {}
            if file.name in gzipped:
                body, headers = gzip.compress(body), {"Content-Encoding": "gzip"}
            asked = re.fullmatch(r"bytes=(\d*)-(\d+)", request.headers.get("Range", ""))
            if asked and not asked[1] and ranges == "refuses suffixes":
                return 400, {}, []
            if not asked or ranges == "none" or (ranges == "ignores suffixes" and not asked[1]):
                return 200, headers | {"Content-Length": len(body)}, [body]
            part = range(len(body))
            part = part[int(asked[1]) : int(asked[2]) + 1] if asked[1] else part[-int(asked[2]) :]
            headers["Content-Range"] = f"bytes {part[0]}-{part[-1]}/{len(body)}"
            return 206, headers, [body[part.start : part.stop]]

        return serve(answer)

    start.requests = []
    return start


def save_image(version="0.5", path="a.zarr"):
    layout = {"ome_version": version, "chunks": (4, 100, 100)}
    vm.asvolume(VOXELS, scale=(3, 1, 1), unit="um").write(path, **layout)


def assert_converts(url):
    run("convert", url, "b.zarr")
    assert_same(vm.open("b.zarr")[...], VOXELS)
    assert vm.open("b.zarr").scale == (3, 1, 1)


@pytest.mark.parametrize("ranges", ["none", "ignores suffixes", "refuses suffixes"])
def test_shards_are_read_without_some_ranges(files, ranges, monkeypatch):
    save_image()
    Path("scratch").mkdir()
    monkeypatch.setenv("TMPDIR", "scratch")
    assert_converts(files(ranges=ranges) + "/a.zarr")
    whole = [request.path for request in files.requests if "Range" not in request.headers]
    assert whole == (["/a.zarr/0/c/0/0/0"] if ranges == "none" else [])
    assert list(Path("scratch").iterdir()) == []


@pytest.mark.parametrize("version", ["0.4", "0.5"])
def test_metadata_may_come_gzipped(files, version):
    save_image(version)
    assert_converts(files(gzipped=("zarr.json", ".zattrs", ".zarray", ".zgroup")) + "/a.zarr")


def test_gzipped_metadata_past_the_limit_is_refused(serve):  # noqa: F811
    bomb = gzip.compress(bytes(130 * 2**20), 1)
    url = serve(lambda _: (200, {"Content-Encoding": "gzip"}, [bomb]))
    assert "the limit of 128 MiB" in refusal("info", url + "/a.zarr")


@pytest.mark.parametrize("has_labels", [False, True])
@pytest.mark.parametrize("version", ["0.4", "0.5"])
@pytest.mark.parametrize("scheme", ["http", "s3"])
def test_a_bucket_that_denies_what_is_absent(files, scheme, version, has_labels):
    save_image(version, "bucket/a.zarr")
    if has_labels:
        labels = vm.asvolume(LABELS, scale=(3, 1, 1), unit="um", label=True)
        labels.write("bucket/a.zarr/labels/cells", ome_version=version)
    url = files(absent=403)
    assert_converts(f"{url}/bucket/a.zarr" if scheme == "http" else "s3://bucket/a.zarr")
    if has_labels:
        assert_same(vm.open("b.zarr/labels/cells")[...], LABELS)


def test_nothing_is_written_where_the_bucket_cannot_be_listed(files):
    save_image(path="bucket/a.zarr")
    files(absent=403)
    assert "denies listing" in refusal("convert", "bucket/a.zarr", "s3://bucket/a.zarr/0/b.zarr")
    assert {request.command for request in files.requests} == {"GET"}


def test_a_denied_chunk_is_never_taken_for_an_absent_one(files):
    save_image("0.4")
    Path("a.zarr/0/1/1/1").unlink()
    assert "0/1/1/1: the server answers 403" in refusal("stats", files(absent=403) + "/a.zarr")


def test_denied_metadata_is_an_error_where_the_absent_gets_a_404(files):
    save_image("0.4")
    assert ".zattrs: the server answers 403" in refusal(
        "info", files(denied=[".zattrs"]) + "/a.zarr"
    )


@pytest.mark.parametrize("absent", [404, 403])
@pytest.mark.parametrize("separator", ["/", "."])
def test_an_unstated_separator_is_found(files, separator, absent):
    voxels = VOXELS.copy()
    voxels[: 8 if absent == 404 else 0] = 0  # the first chunks are not stored
    group = zarr.create_group("old.zarr", zarr_format=2)
    group.attrs["multiscales"] = [
        {"version": "0.3", "axes": [*"zyx"], "datasets": [{"path": "s.0"}]}
    ]
    keys = {"name": "v2", "separator": separator}
    group.create_array("s.0", data=voxels, chunks=(4, 100, 100), chunk_key_encoding=keys)
    edit_attributes("old.zarr/s.0/.zarray", lambda document: document.pop("dimension_separator"))
    url = files(absent=absent)
    assert_same(vm.open(url + "/old.zarr")[...], voxels)
    assert_same(vm.open(url + "/old.zarr/s.0")[...], voxels)


@pytest.mark.parametrize("layout", [{"zarr_format": 2}, {}, {"shards": (4, 8)}])
def test_an_array_without_any_chunk_is_an_error(files, layout):
    voxels = np.zeros((8, 8), "uint8")
    save_zarr("empty.zarr", voxels, chunks=(2, 4), **layout)
    voxels[-1, -1] = 5
    save_zarr("sparse.zarr", voxels, chunks=(2, 4), **layout)
    url = files()
    assert "no chunk at all" in refusal("convert", url + "/empty.zarr", "b.zarr")
    sparse = vm.open(url + "/sparse.zarr")
    assert [sparse[:4].max() for _ in range(3)] == [0, 0, 0]
    assert_same(sparse[...], voxels)


def test_labels_may_be_all_background(files):
    save_image()
    labels = vm.asvolume(0 * LABELS, scale=(3, 1, 1), unit="um", label=True)
    labels.write("a.zarr/labels/cells")
    assert_converts(files() + "/a.zarr")
    assert_same(vm.open("b.zarr/labels/cells")[...], 0 * LABELS)


def test_the_header_that_proxies_rewrite_is_sent_but_not_signed(files, monkeypatch):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "key")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "secret")
    save_image(path="bucket/a.zarr")
    files()
    run("info", "s3://bucket/a.zarr")
    assert files.requests
    for request in files.requests:
        signed = re.search(r"SignedHeaders=([^,]+)", request.headers["Authorization"])[1]
        assert "host" in signed
        assert "accept-encoding" not in signed
        assert request.headers["Accept-Encoding"] == "identity"


@pytest.mark.parametrize(
    "config",
    [
        "[default]\nservices = own\nendpoint_url = {url}/wrong\n\n[services own]\n"
        "s3 =\n  # ours\n  endpoint_url = {url}/right\nsts =\n  endpoint_url = {url}/wrong\n",
        "[services own]\nsts =\n\tendpoint_url = {url}/wrong\n\n"
        "[default]\n  services = own\n  endpoint_url = {url}/right\n",
        "[default]\nendpoint_url = {url}/right\ndynamodb =\n  endpoint_url = {url}/wrong\n",
    ],
)
def test_the_endpoint_is_the_one_that_botocore_takes(files, monkeypatch, config):
    import botocore.session

    save_image(path="right/bucket/a.zarr")
    url = files()
    monkeypatch.delenv("AWS_ENDPOINT_URL")
    put(".aws/config", config.format(url=url))
    keys = {"aws_access_key_id": "key", "aws_secret_access_key": "secret"}
    client = botocore.session.Session().create_client("s3", "us-east-1", **keys)
    assert client.meta.endpoint_url == f"{url}/right"
    assert json.loads(run("info", "s3://bucket/a.zarr", "--json").stdout)["shape"] == [16, 200, 200]


def test_a_missing_section_of_services_sends_nothing_elsewhere(files, monkeypatch):
    url = files()
    monkeypatch.delenv("AWS_ENDPOINT_URL")
    put(".aws/config", f"[default]\nservices = own\nendpoint_url = {url}\n")
    assert "[services own]" in refusal("info", "s3://bucket/a.zarr")
    assert files.requests == []
