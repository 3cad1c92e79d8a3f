"""Stripe's error replies."""

from typing import Any


class ApiError(Exception):
    def __init__(self, message: str, *, status: int = 400, **fields: Any) -> None:
        super().__init__(message)
        self.status = status
        self.body = {"error": {"type": "invalid_request_error", "message": message} | fields}


def no_such(kind: str, ref: str, param: str = "id") -> ApiError:
    """A 404 if the path named it, and a 400 if a parameter did."""
    status = 404 if param == "id" else 400
    return ApiError(f"No such {kind}: '{ref}'", status=status, code="resource_missing", param=param)
