"""Real servers on loopback, and a proxy that misbehaves before them."""

import asyncio
import contextlib
import json
import os
import socket
import subprocess
import threading
import time
from pathlib import Path

KEY, SECRET = "AKIDVOXMILLTEST", "not/a+real/secret0123456789"


def free_ports(count):
    with contextlib.ExitStack() as stack:
        sockets = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [one.getsockname()[1] for one in sockets]


def program(name):
    return Path(os.environ["VOXMILL_TEST_SERVERS"]) / name


@contextlib.contextmanager
def running(arguments, folder, is_ready):
    with open(folder / "log", "w") as log:
        server = subprocess.Popen(list(map(str, arguments)), stdout=log, stderr=log, cwd=folder)
    try:
        for _ in range(900):
            assert server.poll() is None, (folder / "log").read_text()
            with contextlib.suppress(Exception):
                is_ready()
                break
            time.sleep(0.1)
        else:
            is_ready()
        yield
    finally:
        server.kill()
        server.wait()


@contextlib.contextmanager
def _nginx(folder, listening, settings):
    (port,) = free_ports(1)
    temporary = "".join(
        f"{kind}_temp_path {folder};"
        for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    user = "user root root;" if os.geteuid() == 0 else ""
    (folder / "nginx.conf").write_text(
        f"""{user} daemon off; master_process off; pid {folder}/pid; events {{}}
        http {{ access_log off; sendfile on; keepalive_requests 100000; {temporary}
          server {{ listen 127.0.0.1:{port} {listening}; {settings} }} }}"""
    )
    arguments = [program("sbin/nginx"), "-e", "stderr", "-c", folder / "nginx.conf"]
    with running(arguments, folder, lambda: socket.create_connection(("127.0.0.1", port)).close()):
        yield port


def nginx(folder):
    """Serves folder/www. What has "forbidden" in its path gets a 403, and "whole" no ranges."""
    (folder / "www").mkdir()
    places = "location ~ forbidden.*/c/ { return 403; } location ~ whole { max_ranges 0; }"
    types = "types { text/html html; text/javascript js; text/css css; application/wasm wasm; }"
    return _nginx(folder, "", f"root {folder}/www; {types} {places}")


def behind_tls(folder, upstream, protocol):
    """Passes requests on to the port `upstream`, and logs them in folder/requests. Its
    certificate, folder/own.pem, is for 127.0.0.1 alone. Paths below /plain/ lead to plain HTTP."""
    options = (
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -keyout own.key -out own.pem "
        "-subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    )
    subprocess.run([program("bin/openssl"), *options.split()], cwd=folder, check=True)
    return _nginx(
        folder,
        "ssl",
        f"""http2 {"on" if protocol == "HTTP/2.0" else "off"}; access_log {folder}/requests;
        ssl_certificate {folder}/own.pem; ssl_certificate_key {folder}/own.key;
        client_max_body_size 0; proxy_set_header Host $http_host;
        location ~ ^/plain/(.*) {{ return 302 http://127.0.0.1:{upstream}/$1; }}
        location / {{ proxy_pass http://127.0.0.1:{upstream}; }}""",
    )


def s3_client(port):
    from botocore.config import Config
    from botocore.session import Session

    config = Config(
        retries={"max_attempts": 0}, proxies={}, request_checksum_calculation="when_required"
    )
    return Session().create_client(
        "s3",
        "us-east-1",
        endpoint_url=f"http://127.0.0.1:{port}",
        aws_access_key_id=KEY,
        aws_secret_access_key=SECRET,
        config=config,
    )


@contextlib.contextmanager
def seaweedfs(folder):
    """With the buckets "private" and "public", of which anyone may read the second."""
    owner = {
        "name": "owner",
        "credentials": [{"accessKey": KEY, "secretKey": SECRET}],
        "actions": ["Admin", "Read", "Write", "List"],
    }
    anyone = {"name": "anonymous", "actions": ["Read:public", "List:public"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [owner, anyone]}))
    names = [
        f"{part}.port{kind}"
        for part in ("s3", "master", "volume", "filer")
        for kind in ("", ".grpc")
    ]
    ports = dict(zip(names, free_ports(len(names))))
    arguments = [
        program("bin/weed"),
        "server",
        "-dir=.",
        "-ip=127.0.0.1",
        "-ip.bind=127.0.0.1",
        "-s3",
        "-s3.config=s3.json",
    ]
    arguments += [
        "-master.telemetry=false",
        "-master.peers=none",
        "-master.volumeSizeLimitMB=256",
        "-volume.max=100",
    ]
    arguments += [
        "-volume.minFreeSpace=10MiB",
        "-s3.port.iceberg=0",
        *(f"-{name}={port}" for name, port in ports.items()),
    ]
    client = s3_client(ports["s3.port"])

    def is_ready():
        for bucket in ("private", "public"):
            with contextlib.suppress(
                client.exceptions.BucketAlreadyOwnedByYou, client.exceptions.BucketAlreadyExists
            ):
                client.create_bucket(Bucket=bucket)
            client.put_object(Bucket=bucket, Key="ready", Body=b"yes")

    with running(arguments, folder, is_ready):
        yield ports["s3.port"]


async def _message(reader):
    head = await reader.readuntil(b"\r\n\r\n")
    fields = dict(line.lower().split(b": ", 1) for line in head.split(b"\r\n") if b": " in line)
    body = await reader.readexactly(int(fields.get(b"content-length", 0)))
    while fields.get(b"transfer-encoding") == b"chunked":
        line = await reader.readline()
        body += line + await reader.readexactly(int(line, 16) + 2)
        if not int(line, 16):
            break
    return head, body


class Proxy:
    """`fault(n, request line)` is "drop", "lose", "stall", "truncate", a status, or None."""

    def __init__(self, upstream, fault=lambda n, line: None, delay=0.0):
        self.upstream, self.fault, self.delay = upstream, fault, delay
        self.lines, self.connections, self.in_flight, self.most_in_flight = [], 0, 0, 0

    async def _serve(self, reader, writer):
        self.connections += 1
        answers, requests = await asyncio.open_connection("127.0.0.1", self.upstream, limit=2**21)
        with contextlib.suppress(
            asyncio.IncompleteReadError, ConnectionError, asyncio.CancelledError
        ):
            while await self._pass_on(reader, writer, answers, requests):
                await writer.drain()
        writer.close()
        requests.close()

    async def _pass_on(self, reader, writer, answers, requests):
        head, body = await _message(reader)
        self.lines.append(head.split(b"\r\n")[0].decode())
        fault = self.fault(len(self.lines), self.lines[-1])
        self.in_flight += 1
        self.most_in_flight = max(self.most_in_flight, self.in_flight)
        await asyncio.sleep(self.delay)
        self.in_flight -= 1
        if isinstance(fault, int):
            writer.write(b"HTTP/1.1 %d Fault\r\nContent-Length: 0\r\n\r\n" % fault)
            return True
        if fault == "stall":
            await reader.read()
        if fault in ("drop", "stall"):
            return False
        requests.write(head + body)
        head, body = await _message(answers)
        if fault != "lose":
            writer.write(head + (body[: len(body) // 2] if fault == "truncate" else body))
        return fault is None

    def __enter__(self):
        listener = socket.create_server(("127.0.0.1", 0))
        self.port, started = listener.getsockname()[1], threading.Event()

        async def main():
            self._loop, self._ending = asyncio.get_running_loop(), asyncio.Event()
            server = await asyncio.start_server(self._serve, sock=listener, backlog=512)
            started.set()
            await self._ending.wait()
            server.close()

        self._thread = threading.Thread(target=asyncio.run, args=(main(),))
        self._thread.start()
        started.wait()
        return self

    def __exit__(self, *_):
        self._loop.call_soon_threadsafe(self._ending.set)
        self._thread.join()
