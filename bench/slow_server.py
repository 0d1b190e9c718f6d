"""Serves one file on loopback, by ranges, with a delay before each answer.

It prints its port, and runs until its input closes. `/counts` gives the requests and bytes so far.
"""

import json
import os
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Server(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, path: str, delay: float) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.descriptor = os.open(path, os.O_RDONLY)
        self.size = os.path.getsize(path)
        self.delay = delay
        self.answered: list[int] = []


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Server

    def do_GET(self) -> None:
        server = self.server
        if self.path == "/counts":
            body = json.dumps([len(server.answered), sum(server.answered)]).encode()
            self.begin(200, {"Content-Length": len(body)})
            self.wfile.write(body)
            return
        time.sleep(server.delay)
        at, last = map(int, self.headers["Range"].removeprefix("bytes=").split("-"))
        end = min(last + 1, server.size)
        server.answered.append(end - at)
        span = f"bytes {at}-{end - 1}/{server.size}"
        self.begin(206, {"Content-Length": end - at, "Content-Range": span, "ETag": '"1"'})
        # The server shares the cores with the loader, so it should copy nothing itself.
        while at < end:
            at += os.sendfile(self.connection.fileno(), server.descriptor, at, end - at)

    def begin(self, status: int, headers: dict[str, object]) -> None:
        self.send_response_only(status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()


if __name__ == "__main__":
    running = Server(sys.argv[1], float(sys.argv[2]))
    threading.Thread(target=running.serve_forever, daemon=True).start()
    print(running.server_port, flush=True)
    sys.stdin.read()
