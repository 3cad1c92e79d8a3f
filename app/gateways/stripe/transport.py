"""The HTTP client under the SDK.

The SDK's own clients limit each wait on the socket rather than the whole call, and do not tell a request that
never left from one whose reply was lost. This one does both, on kept-alive connections.
"""

import io
import select
import socket
import ssl
import time
from collections import deque
from collections.abc import Mapping
from concurrent.futures import Future
from contextvars import ContextVar
from http.client import HTTPException, HTTPResponse
from threading import Thread
from typing import Any, cast
from urllib.parse import urlsplit

import stripe

from app.gateways import Deadline

# Routers drop idle connections without a word, and a request sent down a dropped one ends as an unknown.
MAX_IDLE_S = 30
MAX_IDLE_CONNECTIONS = 512
# A full page of expanded objects is under one megabyte.
MAX_REPLY_BYTES = 16 * 2**20

# The SDK has no way to pass a deadline through to its client.
current_deadline: ContextVar[Deadline] = ContextVar("current_deadline")


class NotSent(Exception):
    """No byte of the request left this machine."""


class NoReply(Exception):
    """The request left, and no whole reply came back."""


class Transport(stripe.HTTPClient):
    name = "trueup"

    def __init__(self, base_url: str) -> None:
        super().__init__()
        base = urlsplit(base_url)
        secure = base.scheme == "https"
        self._address = (base.hostname or "", base.port or (443 if secure else 80))
        self._tls = ssl.create_default_context(cafile=stripe.ca_bundle_path) if secure else None
        self._idle: deque[tuple[socket.socket, float]] = deque()

    def request(
        self,
        method: str,
        url: str,
        headers: Mapping[str, str] | None,
        post_data: Any = None,
        *,
        _usage: list[str] | None = None,
    ) -> tuple[str, int, Mapping[str, str]]:
        deadline = current_deadline.get()
        if not deadline.remaining_s:
            raise NotSent("out_of_time")
        message = _message(method, url, headers or {}, post_data or "")
        connection = self._take_idle() or self._connect(deadline)
        try:
            reply, body = _exchange(connection, message, deadline)
        except (OSError, HTTPException, ValueError) as error:
            connection.close()
            raise NoReply("timeout" if isinstance(error, TimeoutError) else "connection_lost") from error
        if reply.isclosed() and not reply.will_close and len(self._idle) < MAX_IDLE_CONNECTIONS:
            self._idle.append((connection, time.monotonic()))
        else:
            connection.close()
        return body.decode(errors="replace"), reply.status, {k.lower(): v for k, v in reply.getheaders()}

    def _take_idle(self) -> socket.socket | None:
        while True:
            try:
                connection, idle_since = self._idle.pop()
            except IndexError:
                return None
            if time.monotonic() - idle_since < MAX_IDLE_S and not _hung_up(connection):
                return connection
            connection.close()

    def _connect(self, deadline: Deadline) -> socket.socket:
        # In a thread, because looking up a name takes no timeout.
        opened: Future[socket.socket] = Future()
        Thread(target=self._open, args=(opened, deadline), daemon=True).start()
        try:
            return opened.result(deadline.remaining_s)
        except OSError as error:
            raise NotSent("unreachable") from error

    def _open(self, opened: Future[socket.socket], deadline: Deadline) -> None:
        try:
            connection = socket.create_connection(self._address, _time_left_s(deadline))
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            if self._tls:
                connection = self._tls.wrap_socket(connection, server_hostname=self._address[0])
            opened.set_result(connection)
        except OSError as error:
            opened.set_exception(error)


class _ReplyStream(io.RawIOBase):
    """Gives each read only the time that is left, so that a dribbling reply cannot outlast the deadline."""

    def __init__(self, connection: socket.socket, deadline: Deadline) -> None:
        self._connection = connection
        self._deadline = deadline

    def makefile(self, _mode: str) -> io.BufferedReader:
        return io.BufferedReader(self)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._connection.settimeout(_time_left_s(self._deadline))
        return self._connection.recv_into(buffer)


def _message(method: str, url: str, headers: Mapping[str, str], form: str) -> bytes:
    _, host, path, query, _ = urlsplit(url)
    target = f"{path}?{query}" if query else path
    lines = [f"{method.upper()} {target} HTTP/1.1", f"Host: {host}", f"Content-Length: {len(form)}"]
    lines += [f"{name}: {value}" for name, value in headers.items()]
    return "\r\n".join([*lines, "", form]).encode()


def _exchange(connection: socket.socket, message: bytes, deadline: Deadline) -> tuple[HTTPResponse, bytes]:
    connection.settimeout(_time_left_s(deadline))
    connection.sendall(message)
    reply = HTTPResponse(cast(socket.socket, _ReplyStream(connection, deadline)))
    reply.begin()
    return reply, reply.read(MAX_REPLY_BYTES)


def _hung_up(connection: socket.socket) -> bool:
    """An idle connection has nothing to read, unless the other side has closed it."""
    poller = select.poll()
    poller.register(connection, select.POLLIN)
    return bool(poller.poll(0))


def _time_left_s(deadline: Deadline) -> float:
    if remaining_s := deadline.remaining_s:
        return remaining_s
    raise TimeoutError
