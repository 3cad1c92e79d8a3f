"""A shop's service on loopback, which records what is posted to it."""

import json
import threading
from contextlib import ExitStack, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


class Receiver(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/events"
        self.requests = []
        self.status = 200
        self.reply_headers = {}
        # Cleared, the receiver hangs.
        self.answering = threading.Event()
        self.answering.set()
        self.arrivals = threading.Semaphore(0)

    @property
    def bodies(self):
        return [json.loads(body) for _, body in self.requests]

    def await_request(self):
        assert self.arrivals.acquire(timeout=10), "Nothing arrived."


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append((dict(self.headers), body))
        self.server.arrivals.release()
        self.server.answering.wait()
        self.send_response(self.server.status)
        for name, value in {"Content-Length": "0", **self.server.reply_headers}.items():
            self.send_header(name, value)
        self.end_headers()

    def do_GET(self):
        self.do_POST()

    def log_message(self, *arguments):
        pass


@contextmanager
def _serving():
    with Receiver() as receiver:
        threading.Thread(target=receiver.serve_forever, args=[0.01], daemon=True).start()
        yield receiver
        receiver.answering.set()
        receiver.shutdown()


@pytest.fixture
def new_receiver():
    with ExitStack() as stack:
        yield lambda: stack.enter_context(_serving())


@pytest.fixture
def receiver(new_receiver):
    return new_receiver()
