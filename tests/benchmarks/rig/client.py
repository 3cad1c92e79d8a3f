"""An HTTP client light enough to share two cores with what it measures."""

import http.client
import json
import threading
from dataclasses import dataclass
from urllib.parse import urlsplit

# Only reached when the server is stuck.
TIMEOUT_S = 120


class NoAnswer(Exception):
    """The request may or may not have been carried out."""


@dataclass(frozen=True, slots=True)
class Answer:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class Client:
    """Each thread keeps one connection alive. It never retries, and follows no redirect."""

    def __init__(self, url, api_key=None):
        self._address = urlsplit(url).netloc
        self.headers = {"Authorization": f"Bearer {api_key}"} if api_key else {}
        self._threads = threading.local()

    def get(self, path):
        return self.request("GET", path)

    def post(self, path, fields, *, key=None):
        headers = {"Content-Type": "application/json"} | ({"Idempotency-Key": key} if key else {})
        return self.request("POST", path, json.dumps(fields).encode(), headers)

    def request(self, method, path, body=None, headers=None):
        if not hasattr(self._threads, "connection"):
            self._threads.connection = http.client.HTTPConnection(self._address, timeout=TIMEOUT_S)
        connection = self._threads.connection
        try:
            connection.request(method, path, body, self.headers | (headers or {}))
            response = connection.getresponse()
            return Answer(response.status, response.headers, response.read())
        except (OSError, http.client.HTTPException) as error:
            connection.close()
            raise NoAnswer(f"{method} {path}: {error!r}") from error
