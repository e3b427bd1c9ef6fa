"""HTTP and S3, against nginx and SeaweedFS. Nothing here leaves loopback."""

import multiprocessing
import os
import random
import shutil
import subprocess
import uuid
from pathlib import Path

import numpy as np
import pytest
import servers
import voxmill as vm
from servers import KEY, SECRET, Proxy
from support import (
    BUILD,
    assert_same,
    codes,
    command,
    info,
    levels,
    noise,
    peak_memory,
    refusal,
    run,
    save_zarr,
)

VOXELS = noise((40, 130, 150)) >> 4
SMALL = ("--chunks", "8,32,32", "--shards", "16,64,64", "--levels", 2)


@pytest.fixture(scope="session", autouse=True)
def has_servers():
    if not servers.program("bin/weed").exists():
        pytest.skip("needs nginx and SeaweedFS, which come from conda-forge: install micromamba")


@pytest.fixture(scope="session")
def web_server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("nginx")
    with servers.nginx(folder) as port:
        yield port, folder / "www"


@pytest.fixture(scope="session")
def s3_server(tmp_path_factory):
    with servers.seaweedfs(tmp_path_factory.mktemp("weed")) as port:
        yield port


@pytest.fixture(autouse=True)
def own_account(monkeypatch, tmp_path):
    for name in [name for name in os.environ if name.startswith("AWS_") or "proxy" in name.lower()]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))


class Web:
    def __init__(self, port, root):
        self.port, self.name = port, uuid.uuid4().hex
        self.folder = root / self.name
        self.folder.mkdir()

    def url(self, key, proxy=None):
        return f"http://127.0.0.1:{(proxy or self).port}/{self.name}/{key}"


@pytest.fixture
def web(web_server):
    return Web(*web_server)


class Bucket:
    def __init__(self, port, monkeypatch):
        self.port, self.name, self.client, self.set = (
            port,
            uuid.uuid4().hex,
            servers.s3_client(port),
            monkeypatch.setenv,
        )
        self.through(self)
        self.set("AWS_ACCESS_KEY_ID", KEY)
        self.set("AWS_SECRET_ACCESS_KEY", SECRET)

    def through(self, proxy):
        self.set("AWS_ENDPOINT_URL", f"http://127.0.0.1:{proxy.port}")

    def url(self, key, bucket="private"):
        return f"s3://{bucket}/{self.name}/{key}"

    def download(self, folder="copy"):
        """Downloads the objects with AWS's own client."""
        shutil.rmtree(folder, ignore_errors=True)
        for page in self.client.get_paginator("list_objects_v2").paginate(
            Bucket="private", Prefix=self.name + "/"
        ):
            for key in (entry["Key"] for entry in page.get("Contents", [])):
                path = Path(folder, key.removeprefix(self.name + "/"))
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(self.client.get_object(Bucket="private", Key=key)["Body"].read())
        return Path(folder)


@pytest.fixture
def s3(s3_server, monkeypatch):
    return Bucket(s3_server, monkeypatch)


def now_and_then():
    chance = random.Random(0)
    return lambda n, line: chance.choice(["drop", "lose", "truncate", 503, 500, *[None] * 25])


def contract(write, read):
    tests = BUILD / "tests/voxmill_tests"
    places = {"VOXMILL_TEST_WRITE": str(write), "VOXMILL_TEST_READ": read}
    result = subprocess.run(
        [tests, "--gtest_filter=*StoreContract*/0"],
        env=os.environ | places,
        capture_output=True,
        text=True,
        errors="replace",
    )
    assert "[  PASSED  ] 4 tests" in result.stdout, result.stdout


def test_the_contract_on_http(web):
    contract(web.folder / "a", web.url("a"))
    with Proxy(web.port, now_and_then(), 0.005) as proxy:
        contract(web.folder / "a", web.url("a", proxy))
    assert proxy.connections > 1


def test_the_contract_on_s3(s3):
    contract(s3.url("a b"), s3.url("a b"))
    with Proxy(s3.port, now_and_then(), 0.005) as proxy:
        s3.through(proxy)
        contract(s3.url("b"), s3.url("b"))
    assert any("partNumber=3" in line for line in proxy.lines)
    assert not s3.client.list_multipart_uploads(Bucket="private", Prefix=s3.name + "/a b").get(
        "Uploads"
    )


@pytest.mark.parametrize("layout", [{"zarr_format": 2}, {}, {"shards": (16, 64, 96)}])
def test_reading_what_zarr_python_wrote(web, layout):
    voxels = VOXELS.copy()
    voxels[:16, :64], voxels[16:24, :32, :32] = 7, 7
    save_zarr(web.folder / "my ü.zarr", voxels, chunks=(8, 32, 32), fill_value=7, **layout)
    assert_same(vm.open(web.url("my ü.zarr/"))[...], voxels)
    with Proxy(web.port, now_and_then()) as proxy:
        assert_same(vm.open(web.url("my%20ü.zarr", proxy))[...], voxels)


def test_a_window_reads_only_its_ranges_of_a_shard(web):
    save_zarr(web.folder / "a.zarr", VOXELS, chunks=(8, 32, 32), shards=(40, 160, 160))
    with Proxy(web.port, delay=0.05) as proxy:
        volume = vm.open(web.url("a.zarr", proxy))
        before = len(proxy.lines)
        assert_same(volume[3, :40, :20], VOXELS[3, :40, :20])
        assert len(proxy.lines) - before == 3
        for _ in range(4):
            assert_same(volume.read(threads=1), VOXELS)
    assert proxy.most_in_flight >= 32
    assert proxy.connections < len(proxy.lines) / 3


def test_an_image_comes_over_http_with_its_labels_and_within_the_cap(web):
    voxels = noise((64, 512, 512))
    vm.asvolume(voxels, scale=2, unit="um").write(web.folder / "a.zarr", levels=2)
    vm.asvolume(voxels >> 14, scale=2, unit="um").write(web.folder / "a.zarr/labels/cells")
    assert info(web.url("a.zarr")) == info(web.folder / "a.zarr")
    assert info(web.url("a.zarr/1"))["scale"] == [4, 4, 4]
    assert peak_memory("convert", web.url("a.zarr"), "b.zarr", "--memory", "96M") < 96 * 2**20
    assert_same(levels("b.zarr")[0], voxels)
    assert_same(levels("b.zarr/labels/cells")[0], voxels >> 14)
    assert "only a folder" in refusal("pyramid", web.url("a.zarr"))


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (403, "403"),
        (503, "503"),
        (418, "418"),
        ("truncate", "failed"),
        ("drop", "failed"),
        ("stall", "Timeout"),
    ],
)
def test_only_a_404_is_an_absent_chunk(web, monkeypatch, fault, cause):
    monkeypatch.setenv("VOXMILL_HTTP_ATTEMPTS", "2")
    monkeypatch.setenv("VOXMILL_HTTP_TIMEOUT", "1")
    save_zarr(web.folder / "a.zarr", VOXELS[:16], chunks=(8, 130, 150))
    with Proxy(web.port, lambda n, line: fault if "c/1/0/0" in line else None) as proxy:
        line = refusal("convert", web.url("a.zarr", proxy), "b.zarr")
    assert "a.zarr/c/1/0/0" in line
    assert cause in line
    assert (sum("c/1/0/0" in line for line in proxy.lines) == 1) == (fault in (403, 418))


def test_servers_that_do_not_serve(web):
    for name in ("forbidden", "whole"):
        save_zarr(web.folder / f"{name}.zarr", VOXELS, chunks=(8, 32, 32), shards=(40, 160, 160))
    assert "403" in refusal("stats", web.url("forbidden.zarr"))
    assert_same(vm.open(web.url("whole.zarr"))[...], VOXELS)
    assert "no Zarr array" in refusal("info", web.url("none.zarr"))
    assert "only s3://" in refusal("convert", web.folder / "whole.zarr", web.url("new.zarr"))
    for url in (web.url("a.zarr?token=hunter2"), web.url("a.zarr").replace("//", "//me:hunter2@")):
        for words in (
            ("info", url),
            ("convert", url, "b.zarr"),
            ("validate", url),
            ("pyramid", url),
        ):
            assert "hunter2" not in refusal(*words, status=2)


def test_a_remote_input_that_is_written_anew_is_noticed(web):
    save_zarr(web.folder / "a.zarr", VOXELS, chunks=(8, 32, 32))
    run("convert", web.url("a.zarr"), "b.zarr", *SMALL, "--part", "0/2")
    os.utime(web.folder / "a.zarr/zarr.json", (1e9, 1e9))
    assert "input: files" in refusal(
        "convert", web.url("a.zarr"), "b.zarr", *SMALL, "--part", "1/2"
    )


def _read_first(url):
    return vm.open(url)[0]


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_has_connections_of_its_own(web):
    save_zarr(web.folder / "a.zarr", VOXELS, chunks=(8, 32, 32))
    _read_first(web.url("a.zarr"))
    with multiprocessing.get_context("fork").Pool(3) as pool:
        for plane in [
            *pool.map(_read_first, [web.url("a.zarr")] * 9),
            _read_first(web.url("a.zarr")),
        ]:
            assert_same(plane, VOXELS[0])


@pytest.mark.parametrize("version", ["0.5", "0.4"])
def test_writing_to_s3_with_the_root_last(s3, version):
    voxels = noise((32, 400, 500))
    vm.asvolume(voxels).write("in.zarr", levels=1)
    vm.asvolume(voxels >> 15).write("in.zarr/labels/cells")
    flags = ("--levels", 2, "--ome-version", version)
    run("convert", "in.zarr", "here.zarr", *flags)
    with Proxy(s3.port) as proxy:
        s3.through(proxy)
        run("convert", "in.zarr", s3.url("out.zarr"), *flags)
    s3.through(s3)
    writes = [line.split()[1] for line in proxy.lines if line.startswith(("PUT", "POST"))]
    assert writes[-1].endswith("out.zarr/" + ("zarr.json" if version == "0.5" else ".zattrs"))
    assert any("partNumber=2" in line for line in writes) == (version == "0.5")
    copy = s3.download()
    assert os.listdir(copy) == ["out.zarr"]
    for image in ("", "/labels/cells"):
        for there, here in zip(
            levels(f"{copy}/out.zarr{image}"), levels(f"here.zarr{image}"), strict=True
        ):
            assert_same(there, here)
    assert_same(vm.open(s3.url("out.zarr"))[...], voxels)
    assert "exists already" in refusal("convert", "in.zarr", s3.url("out.zarr"), "--overwrite")


def test_reading_what_others_put_on_s3(s3):
    voxels = np.where(np.arange(40)[:, None, None] < 30, VOXELS, 0)
    save_zarr("a.zarr", voxels, chunks=(8, 32, 32), shards=(16, 64, 64))
    for path in filter(Path.is_file, Path("a.zarr").rglob("*")):
        s3.client.put_object(Bucket="private", Key=f"{s3.name}/{path}", Body=path.read_bytes())
    assert_same(vm.open(s3.url("a.zarr"))[...], voxels)


def test_s3_resumes_and_takes_parts(s3):
    save_zarr("in.zarr", VOXELS, chunks=(8, 32, 32))
    run("convert", "in.zarr", "here.zarr", *SMALL)
    flags = (*SMALL, "--job-size", "200K")
    with Proxy(
        s3.port, lambda n, line: 403 if "PUT" in line and "/0/c/2/1/" in line else None
    ) as proxy:
        s3.through(proxy)
        assert "403" in refusal("convert", "in.zarr", s3.url("a.zarr"), *flags)
    s3.through(s3)
    assert "no Zarr array" in refusal("info", s3.url("a.zarr"))
    assert "resuming" in codes("convert", "in.zarr", s3.url("a.zarr"), *flags)
    # A part whose chunks have been removed is no longer done.
    run("convert", "in.zarr", s3.url("b.zarr"), *flags, "--part", "0/3")
    for entry in s3.client.list_objects_v2(Bucket="private", Prefix=f"{s3.name}/b.zarr/")[
        "Contents"
    ]:
        s3.client.delete_object(Bucket="private", Key=entry["Key"])
    parts = [
        subprocess.Popen(
            command("convert", "in.zarr", s3.url("b.zarr"), *flags, "--part", f"{i}/3")
        )
        for i in range(3)
    ]
    assert [part.wait() for part in parts] == [0, 0, 0]
    run("finish", s3.url("b.zarr"))
    copy = s3.download()
    assert sorted(os.listdir(copy)) == ["a.zarr", "b.zarr"]
    assert not list(copy.rglob("*.partial"))
    for name in ("a.zarr", "b.zarr"):
        for there, here in zip(levels(copy / name), levels("here.zarr"), strict=True):
            assert_same(there, here)


def test_a_failed_write_leaves_nothing_on_s3(s3):
    with Proxy(
        s3.port, lambda n, line: 403 if "PUT" in line and "/1/c/" in line else None
    ) as proxy:
        s3.through(proxy)
        with pytest.raises(vm.Error, match="403"):
            vm.asvolume(VOXELS).write(s3.url("a.zarr"), levels=2)
    assert not s3.download().exists()


def test_credentials(s3, monkeypatch):
    for bucket in ("private", "public"):
        vm.asvolume(VOXELS).write(s3.url("a.zarr", bucket))
    assert not any(
        SECRET.encode() in p.read_bytes() or KEY.encode() in p.read_bytes()
        for p in s3.download().rglob("*.json")
    )
    assert "NoSuchBucket" in refusal("info", "s3://no-such-bucket/a.zarr")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "hunter2")
    line = refusal("info", s3.url("a.zarr"))
    assert "403" in line
    assert "hunter2" not in line
    assert KEY not in line
    monkeypatch.setenv("AWS_NO_SIGN_REQUEST", "1")
    run("info", s3.url("a.zarr", "public"))
    for name in ("AWS_NO_SIGN_REQUEST", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.delenv(name)
    assert_same(vm.open(s3.url("a.zarr", "public"))[...], VOXELS)
    assert "anonymous" in refusal("info", s3.url("a.zarr"))
    Path(".aws").mkdir()
    Path(".aws/credentials").write_text(
        f"\ufeff[default]\r\naws_access_key_id=no\r\naws_secret_access_key=no\r\n\r\n# ours\r\n"
        f"[lab]\r\naws_access_key_id = {KEY}\r\nAWS_SECRET_ACCESS_KEY = {SECRET} \r\n"
    )
    assert "403" in refusal("info", s3.url("a.zarr"))
    monkeypatch.setenv("AWS_PROFILE", "lab")
    run("info", s3.url("a.zarr"))
    monkeypatch.setenv("AWS_PROFILE", "other")
    assert "'other'" in refusal("info", s3.url("a.zarr"))


@pytest.fixture
def front(tmp_path_factory):
    return tmp_path_factory.mktemp("tls")


@pytest.mark.parametrize("protocol", ["HTTP/1.1", "HTTP/2.0"])
def test_s3_behind_tls(s3, front, monkeypatch, protocol):
    voxels = noise((32, 400, 500))
    with servers.behind_tls(front, s3.port, protocol) as port:
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"https://127.0.0.1:{port}")
        assert "certificate" in refusal("info", s3.url("a.zarr"))
        monkeypatch.setenv("AWS_CA_BUNDLE", str(front / "own.pem"))
        vm.asvolume(voxels).write(s3.url("a.zarr"), levels=1)
        assert_same(vm.open(s3.url("a.zarr"))[...], voxels)
    assert_same(levels(s3.download() / "a.zarr")[0], voxels)
    requests = (front / "requests").read_text().splitlines()
    assert any("partNumber=2" in line for line in requests)
    assert all(protocol in line for line in requests)


def test_https_needs_a_trusted_certificate_for_its_host_and_stays_https(web, front, monkeypatch):
    vm.asvolume(VOXELS).write(web.folder / "a.zarr")
    monkeypatch.delenv("CURL_CA_BUNDLE", raising=False)
    with servers.behind_tls(front, web.port, "HTTP/2.0") as port:
        place = f"{web.name}/a.zarr"
        assert "certificate" in refusal("info", f"https://127.0.0.1:{port}/{place}")
        monkeypatch.setenv("SSL_CERT_FILE", str(front / "own.pem"))
        assert_same(vm.open(f"https://127.0.0.1:{port}/{place}")[...], VOXELS)
        assert "certificate" in refusal("info", f"https://localhost:{port}/{place}")
        assert "protocol" in refusal("info", f"https://127.0.0.1:{port}/plain/{place}")
