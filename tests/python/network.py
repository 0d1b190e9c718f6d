"""Fixtures for the tests that use a network, all of it on loopback.

A test file takes them with `from network import *`.
"""

import http.client
import json
import os
import shutil
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import quote

import pytest
from servers import Answer, Server

__all__ = ["fence", "nginx", "seaweedfs", "serve"]

_SETTINGS = (
    "AWS_",
    "BATCHMILL_HTTP_",
    "CLOUDSDK_",
    "GCS_",
    "GOOGLE_",
    "GS_",
    "HF_",
    "HUGGING_FACE_",
)
_INSTALLED = Path(__file__).parents[2] / "build" / "test-servers"


@pytest.fixture
def serve():
    """Starts a Server for the length of the test."""
    servers = []

    def start(answer):
        servers.append(Server(answer))
        return servers[-1]

    yield start
    for server in servers:
        server.close()


@pytest.fixture(autouse=True)
def fence(serve, monkeypatch, tmp_path):
    """A proxy that refuses whatever is meant for another host, so that nothing leaves loopback."""
    for name in list(os.environ):
        if name.startswith(_SETTINGS) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    proxy = serve(lambda request: Answer(403))
    for name in ("http_proxy", "https_proxy"):
        monkeypatch.setenv(name, proxy.url)
    monkeypatch.setenv("no_proxy", "127.0.0.1,localhost")
    monkeypatch.setenv("AWS_ENDPOINT_URL", proxy.url)
    monkeypatch.setenv("STORAGE_EMULATOR_HOST", proxy.url)
    monkeypatch.setenv("HF_HOME", str(tmp_path / "huggingface"))
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "aws-config"))
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(tmp_path / "aws-credentials"))
    return proxy


def free_ports(count):
    with ExitStack() as stack:
        sockets = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [one.getsockname()[1] for one in sockets]


def _program(title, path):
    found = shutil.which(_INSTALLED / path) or shutil.which(Path(path).name)
    if not found:
        pytest.skip(f"{title} is not installed; run scripts/install-test-servers.sh")
    return found


def _ask(port, method, path, body=None):
    """The status of a request, or None if nothing listens yet."""
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
    try:
        connection.request(method, quote(path), body)
        return connection.getresponse().status
    except OSError:
        return None
    finally:
        connection.close()


@contextmanager
def _running(command, folder, is_ready):
    with (folder / "output.log").open("w") as log:
        process = subprocess.Popen(
            command, cwd=folder, stdout=log, stderr=log, env={"HOME": str(folder)}
        )
    try:
        deadline = time.monotonic() + 120
        while not is_ready():
            if process.poll() is not None or time.monotonic() > deadline:
                pytest.fail(f"{command[0]} did not start:\n{(folder / 'output.log').read_text()}")
            time.sleep(0.1)
        yield
    finally:
        process.kill()
        process.wait()


@pytest.fixture(scope="module")
def nginx(tmp_path_factory):
    """Serves the folder `root` at `url`, and at `secure_url` under `certificate`.

    Below /private/ it wants the login ada:open sesame, and below /whole/ it ignores ranges.
    """
    program = _program("nginx", "nginx/usr/sbin/nginx")
    folder = tmp_path_factory.mktemp("nginx")
    (folder / "www").mkdir()
    (folder / "logins").write_text("ada:{PLAIN}open sesame\n")
    make_certificate = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 "
        "-subj /CN=localhost -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem"
    )
    subprocess.run(make_certificate.split(), cwd=folder, check=True, capture_output=True)
    plain, secure = free_ports(2)
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    (folder / "nginx.conf").write_text(f"""
        daemon off; master_process off; pid nginx.pid; error_log stderr;
        events {{}}
        http {{
            access_log off;
            {" ".join(f"{kind}_temp_path temp;" for kind in kinds)}
            server {{
                listen 127.0.0.1:{plain};
                listen 127.0.0.1:{secure} ssl;
                ssl_certificate cert.pem;
                ssl_certificate_key key.pem;
                root www;
                location /whole/ {{ alias www/; max_ranges 0; }}
                location /private/ {{ alias www/; auth_basic data; auth_basic_user_file logins; }}
                location /downgrade {{ return 302 http://127.0.0.1:{plain}/; }}
            }}
        }}
    """)
    command = [program, "-p", folder, "-c", "nginx.conf", "-e", "stderr"]
    with _running(command, folder, lambda: _ask(plain, "GET", "/")):
        yield SimpleNamespace(
            root=folder / "www",
            url=f"http://127.0.0.1:{plain}",
            secure_url=f"https://127.0.0.1:{secure}",
            certificate=folder / "cert.pem",
        )


@pytest.fixture(scope="module")
def seaweedfs(tmp_path_factory):
    """An S3 server at `url` that checks signatures. Only the bucket "public" is open to all."""
    program = _program("SeaweedFS", "seaweedfs/bin/weed")
    folder = tmp_path_factory.mktemp("weed")
    key_id, secret = "TESTKEYID", "test/secret+key"
    credentials = [{"accessKey": key_id, "secretKey": secret}]
    identities = [
        {"name": "reader", "credentials": credentials, "actions": ["Read", "List"]},
        {"name": "anonymous", "actions": ["Read:public", "List:public"]},
    ]
    (folder / "s3.json").write_text(json.dumps({"identities": identities}))
    parts = ("master", "volume", "filer", "s3")
    names = [f"{part}.port{kind}" for part in parts for kind in ("", ".grpc")]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    options = (
        "-dir=. -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false -master.peers=none "
        "-master.volumeSizeLimitMB=64 -volume.max=100 -volume.minFreeSpace=0 "
        "-filer -filer.localSocket=filer.sock "
        "-s3 -s3.config=s3.json -s3.localSocket=s3.sock -s3.port.iceberg=0"
    )
    command = [program, "server", *options.split(), *(f"-{k}={v}" for k, v in ports.items())]

    def stored(path, data):
        # The filer takes no signature, so no second signer is needed to fill the buckets.
        return _ask(ports["filer.port"], "PUT", f"/buckets/{path}", data) in (200, 201)

    def put(path, data):
        assert stored(path, data)

    def is_ready():
        return (
            stored("public/ready", b"x") and _ask(ports["s3.port"], "GET", "/public/ready") == 200
        )

    with _running(command, folder, is_ready):
        yield SimpleNamespace(
            url=f"http://127.0.0.1:{ports['s3.port']}", key_id=key_id, secret=secret, put=put
        )
