"""Answers that HTTP and S3 allow, or that a wrong server gives, from a script on loopback."""

import contextlib
import json
import os
import re
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote, unquote, urlsplit

import pytest
import voxmill as vm
from botocore.auth import S3SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from past_limits import array, measure, put
from servers import KEY, SECRET
from support import noise, refusal, run

METADATA = json.dumps(array()).encode()
EMPTY = b"<ListBucketResult><IsTruncated>false</IsTruncated></ListBucketResult>"


@pytest.fixture
def serve(monkeypatch, tmp_path):
    """Takes a function from a request to a status, headers and pieces of a body. Gives the URL."""
    for name in [name for name in os.environ if name.startswith("AWS_") or "proxy" in name.lower()]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("VOXMILL_HTTP_ATTEMPTS", "1")

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, headers, pieces = self.server.answer(self)
            with contextlib.suppress(ConnectionError):
                self.send_response(status)
                for header in headers.items():
                    self.send_header(*header)
                self.end_headers()
                for piece in pieces:
                    self.wfile.write(piece)

        do_PUT = do_POST = do_DELETE = do_GET

        def log_message(self, *_):
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size = 256  # a reader opens up to 128 connections at once

    with Server(("127.0.0.1", 0), Handler) as server:
        url = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("AWS_ENDPOINT_URL", url)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()

        def start(answer):
            server.answer = answer
            return url

        yield start
        server.shutdown()


def with_chunk(answer):
    def of(request):
        if request.path.endswith("/c/0/0"):
            return answer
        return (200, {}, [METADATA]) if request.path.endswith("a.zarr/zarr.json") else (404, {}, [])

    return of


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ((200, {}, [bytes(2**20)] * 1000), "more than the 16 B asked for"),
        ((206, {"Content-Range": f"bytes 0-15/{2**60}"}, [bytes(16)]), "cannot be its 16"),
        ((206, {"Content-Range": "bytes 0-7/16"}, [bytes(16)]), "the range 'bytes 0-7/16'"),
        ((206, {"Content-Range": f"bytes 0-15/{-(2**63)}"}, [bytes(16)]), "with the range"),
        ((200, {"Content-Length": 1000 * 2**20}, [bytes(2**20)] * 1000), "cannot be its 16"),
        ((200, {"Content-Encoding": "zstd"}, [bytes(16)]), "encoded by zstd"),
        ((200, {"Content-Encoding": "aws-chunked, GZIP"}, [bytes(16)]), "encoded by"),
        ((200, {f"X-{i}": "a" * 10_000 for i in range(100)}, []), "more than 256 KiB of headers"),
    ],
)
def test_a_chunk_is_only_what_was_asked_for(serve, answer, message):
    outcome = measure("stats", serve(with_chunk(answer)) + "/a.zarr")
    (line,) = outcome.errors.splitlines()
    assert (outcome.status, "a.zarr/c/0/0" in line, message in line) == (1, True, True), line
    assert outcome.peak < 200 * 2**20


def test_an_encoding_that_is_no_compression_is_passed_over(serve):
    url = serve(with_chunk((200, {"Content-Encoding": "utf-8"}, [b"\7" * 16])))
    assert vm.open(url + "/a.zarr")[...].tolist() == [[7] * 4] * 4


def test_metadata_of_a_huge_size_is_not_fetched(serve):
    url = serve(lambda _: (206, {"Content-Range": f"bytes 0-0/{2**40}"}, [b"{"]))
    assert "zarr.json: metadata of more than 128 MiB" in refusal("info", url + "/a.zarr")


def s3(**changed):
    """An empty bucket that takes all and keeps only metadata."""
    kept = {}
    answers = {
        "listing": (200, {}, [EMPTY]),
        "start": (200, {}, [b"<Result><UploadId>1</UploadId></Result>"]),
        "part": (200, {"ETag": '"1"'}, []),
        "end": (200, {}, [b"  <CompleteMultipartUploadResult/>"]),
    } | changed

    def of(request):
        for name, mark in (("listing", "list-type"), ("start", "uploads="), ("part", "partNumber")):
            if mark in request.path:
                return answers[name]
        if request.command == "POST":
            return answers["end"]
        if request.command == "PUT" and request.path.endswith("zarr.json"):
            kept[request.path] = request.body
        if request.command == "GET" and request.path in kept:
            return 200, {}, [kept[request.path]]
        return (404 if request.command == "GET" else 200), {}, []

    return of


def write_in_parts(name="a.zarr"):
    vm.asvolume(noise((24, 400, 400))).write(f"s3://bucket/{name}", levels=1, codec="none")


@pytest.mark.parametrize("missing", [0, 1])
def test_an_upload_that_the_server_no_longer_knows_counts_if_its_object_is_whole(serve, missing):
    """This is what a second attempt to join the parts meets, if the first one's answer was lost."""
    bucket, sizes = s3(end=(404, {}, [b"<Error><Code>NoSuchUpload</Code></Error>"])), []

    def of(request):
        if "partNumber" in request.path:
            sizes.append(len(request.body))
        if request.path.endswith("/c/0/0/0") and request.headers.get("Range") == "bytes=0-0":
            return 206, {"Content-Range": f"bytes 0-0/{sum(sizes) - missing}"}, [b"x"]
        return bucket(request)

    serve(of)
    with pytest.raises(vm.Error) if missing else contextlib.nullcontext() as caught:
        write_in_parts()
    assert len(sizes) == 2
    assert not missing or caught.value.code == "no_such_upload"


def truncated(token):
    page = f"<ListBucketResult><IsTruncated>true</IsTruncated>{token}</ListBucketResult>"
    return 200, {}, [page.encode()]


@pytest.mark.parametrize(
    ("changed", "message"),
    [
        ({"listing": (200, {}, [b"<html>Sign in</html>"])}, "without a listing"),
        ({"listing": (200, {}, [b"<Error><Code>SlowDown</Code></Error>"])}, "200, SlowDown"),
        ({"listing": truncated("")}, "the rest of its listing"),
        (
            {"listing": truncated("<NextContinuationToken>a</NextContinuationToken>")},
            "the rest of its listing",
        ),
        ({"start": (200, {}, [])}, "without an id"),
        ({"part": (200, {}, [])}, "without an ETag"),
        ({"end": (200, {}, [b"   "])}, "without saying that the parts are joined"),
        ({"end": (200, {}, [b" <Error><Code>InvalidPart</Code></Error>"])}, "200, InvalidPart"),
    ],
)
def test_a_status_of_200_is_not_enough(serve, changed, message):
    serve(s3(**changed))
    with pytest.raises(vm.Error, match=message):
        write_in_parts()


def test_s3_may_take_long_to_join_parts(serve, monkeypatch):
    monkeypatch.setenv("VOXMILL_HTTP_TIMEOUT", "1")
    said = []

    def slowly():
        time.sleep(4)
        said.append(True)
        yield b"<CompleteMultipartUploadResult/>"

    serve(s3(end=(200, {}, slowly())))
    write_in_parts()
    assert said


def test_a_token_without_a_key_is_not_sent(serve):
    put(".aws/credentials", "[default]\naws_session_token = hunter2\n")
    seen = []

    def answer(request):
        seen.append(str(request.headers))
        return with_chunk((404, {}, []))(request)

    serve(answer)
    run("info", "s3://bucket/a.zarr")
    assert seen
    assert "hunter2" not in "".join(seen)


def assert_signed(request):
    """Compares the signature with botocore's, for the request as the server has received it."""
    url = urlsplit(request.path)
    # AWS decodes the path and the query, and encodes them again before it checks the signature.
    for part in re.split("[/&=]", f"{url.path}/{url.query}"):
        assert quote(unquote(part), safe="") == part
    fields = dict(re.findall(r"(\w+)=([^, ]+)", request.headers["Authorization"]))
    headers = {name: request.headers[name] for name in fields["SignedHeaders"].split(";")}
    sent = {name.lower() for name in request.headers}
    needed = {name for name in sent if name.startswith(("host", "x-amz-", "content-type"))}
    assert {"x-amz-security-token"} < needed <= set(headers) <= sent
    assert fields["Credential"] == f"{KEY}/{headers['x-amz-date'][:8]}/eu-west-2/s3/aws4_request"
    copy = AWSRequest(request.command, f"http://{headers['host']}{url.path}?{url.query}", headers)
    copy.context["timestamp"] = headers["x-amz-date"]
    signer = S3SigV4Auth(Credentials(KEY, SECRET), "s3", "eu-west-2")
    text = signer.string_to_sign(copy, signer.canonical_request(copy))
    assert fields["Signature"] == signer.signature(text, copy), request.requestline


@pytest.fixture
def signed_bucket(serve, monkeypatch):
    """Gives the bucket's address, and the list of the requests that it gets."""
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", KEY)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", SECRET)
    monkeypatch.setenv("AWS_SESSION_TOKEN", "a/session+token=")
    monkeypatch.setenv("AWS_REGION", "eu-west-2")
    started = b"<Result><UploadId>a/b+c=_d.e~</UploadId></Result>"
    bucket, requests = s3(start=(200, {}, [started])), []
    return serve(lambda request: requests.append(request) or bucket(request)), requests


@pytest.mark.parametrize("folder", ["", "/dätä/./a%20b"])
@pytest.mark.parametrize("name", ["a.zarr", "Zoë's 50% + (a=b&c;d),~*/细胞.zarr"])
def test_requests_are_signed_as_aws_signs_them(signed_bucket, monkeypatch, name, folder):
    url, requests = signed_bucket
    monkeypatch.setenv("AWS_ENDPOINT_URL", url + folder)
    write_in_parts(name)
    assert {request.command for request in requests} == {"GET", "PUT", "POST", "DELETE"}
    for request in requests:
        assert_signed(request)


def test_the_host_is_signed_as_proxies_pass_it_on(signed_bucket, monkeypatch):
    url, requests = signed_bucket
    monkeypatch.setenv("http_proxy", url)
    monkeypatch.setenv("AWS_ENDPOINT_URL", "http://Store.INVALID:80")
    write_in_parts()
    assert {request.headers["Host"] for request in requests} == {"store.invalid"}
    for request in requests:
        assert_signed(request)


@pytest.mark.parametrize("name", ["AWS_ACCESS_KEY_ID", "AWS_SESSION_TOKEN", "AWS_REGION"])
@pytest.mark.parametrize("gap", [" ", "\r\n"])
def test_a_setting_that_was_pasted_in_pieces_is_named(signed_bucket, monkeypatch, name, gap):
    monkeypatch.setenv(name, f"hunter{gap}2")
    line = refusal("info", "s3://bucket/a.zarr", status=2)
    assert (name in line, "hunter" in line, signed_bucket[1]) == (True, False, [])


def test_dots_in_a_key_do_not_lead_elsewhere(serve):
    serve(with_chunk((404, {}, [])))
    assert "no folders '.' and '..'" in refusal("info", "s3://bucket/../other/a.zarr", status=2)
