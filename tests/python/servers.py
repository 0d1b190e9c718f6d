"""HTTP servers on loopback, written in Python, whose faults a test can script."""

import http.client
import re
import threading
import zlib
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit


@dataclass
class Request:
    target: str
    headers: dict
    """By their names in lower case."""
    client_port: int

    @property
    def path(self):
        return unquote(urlsplit(self.target).path)


@dataclass
class Answer:
    status: int = 200
    headers: dict = field(default_factory=dict)
    body: bytes = b""
    cut_at: int | None = None
    """Close the connection after this many bytes of the body; if negative, before the headers."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        server = self.server
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(self.path, headers, self.client_address[1])
        with server.lock:
            server.requests.append(request)
            fault = server.faults.pop(0) if server.faults else server.always
        answer = fault(request, server.answer) if fault else server.answer(request)
        self.close_connection = answer.cut_at is not None
        if (answer.cut_at or 0) < 0:
            return
        self.send_response_only(answer.status)
        for name, value in {"content-length": len(answer.body), **answer.headers}.items():
            if value is not None:
                self.send_header(name, value)
        self.end_headers()
        body = answer.body[: answer.cut_at]
        with server.lock:
            server.sent += len(body)
        self.wfile.write(body)

    def do_CONNECT(self):
        self.do_GET()


class Server(ThreadingHTTPServer):
    """Answers with `answer(request)`.

    Each request first uses up one of `faults`, or else meets `always`. A fault is None, or a
    function of the request and of `answer`.
    """

    request_queue_size = 256

    def __init__(self, answer):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.answer = answer
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.lock = threading.Lock()
        self.requests = []
        self.sent = 0
        self.faults = []
        self.always = None
        self.closing = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def handle_error(self, request, client_address):
        """Clients hang up on purpose in these tests."""

    def close(self):
        self.closing.set()
        self.shutdown()
        self.server_close()


def files(contents):
    """An answer that serves a dict of bytes by name, with ranges and ETags."""

    def answer(request):
        data = contents.get(request.path.lstrip("/"))
        if data is None:
            return Answer(404)
        headers = {"etag": f'"{zlib.crc32(data):x}"'}
        asked = re.fullmatch(r"bytes=(\d+)-(\d*)", request.headers.get("range", ""))
        if not asked:
            return Answer(200, headers, data)
        first, last = int(asked[1]), min(int(asked[2] or len(data)), len(data) - 1)
        if first > last:
            return Answer(416)
        headers["content-range"] = f"bytes {first}-{last}/{len(data)}"
        return Answer(206, headers, data[first : last + 1])

    return answer


def forward_to(url):
    """An answer that asks another server on loopback, with the request's headers unchanged."""

    def answer(request):
        connection = http.client.HTTPConnection("127.0.0.1", urlsplit(url).port)
        try:
            connection.request("GET", request.target, headers=request.headers)
            response = connection.getresponse()
            headers = {name.lower(): value for name, value in response.getheaders()}
            for name in ("transfer-encoding", "connection"):
                headers.pop(name, None)
            return Answer(response.status, headers, response.read())
        finally:
            connection.close()

    return answer


def status(code, headers=None, body=b""):
    return lambda request, answer: Answer(code, headers or {}, body)


def cut(at):
    def fault(request, answer):
        whole = answer(request)
        return Answer(whole.status, whole.headers, whole.body, at)

    return fault


def chunked(request, answer):
    """Sends the body in two chunks and a trailer, with no length."""
    whole = answer(request)
    parts = [part for part in (whole.body[:10], whole.body[10:]) if part]
    body = b"".join(b"%x\r\n%s\r\n" % (len(part), part) for part in parts)
    headers = {**whole.headers, "content-length": None, "transfer-encoding": "chunked"}
    return Answer(whole.status, headers, body + b'0\r\netag: "trailer"\r\n\r\n')


def ignore_range(request, answer):
    headers = {name: value for name, value in request.headers.items() if name != "range"}
    return answer(Request(request.target, headers, request.client_port))


def stall(until):
    """Says nothing until the event is set, and then answers."""

    def fault(request, answer):
        until.wait()
        return answer(request)

    return fault
