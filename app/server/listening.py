"""The socket that the web processes share."""

import errno
import socket

from app.refusals import Unavailable

BACKLOG = 2_048


class CannotListen(Unavailable):
    pass


def listen(host: str, port: int) -> socket.socket:
    """Port 0 is any free one. Connections wait here until the web processes are up."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=BACKLOG)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise CannotListen(
                f"Port {port} is already in use. Stop what is using it, or choose another with --port."
            ) from error
        raise CannotListen(f"Cannot listen on {host}, port {port}: {error.strerror}.") from error


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
