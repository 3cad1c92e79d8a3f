"""The ways Trueup says no. The API, the pages and the command line all show a refusal's code and message."""

import re


class Refusal(Exception):
    """A request that was understood and not carried out. Its message says why, to the person who made it."""

    @property
    def code(self) -> str:
        """The class's name in snake case. Programs depend on it, so a refusal is never renamed."""
        return re.sub(r"(?<!^)(?=[A-Z])", "_", type(self).__name__).lower()


class Invalid(Refusal):
    """The request is wrong in itself, and would be refused again."""


class Conflict(Refusal):
    """The present state of things forbids the request."""


class NotFound(Refusal):
    """The request names something that does not exist."""


class Unavailable(Refusal):
    """Something that the request needs is missing or down. The same request may succeed later."""
