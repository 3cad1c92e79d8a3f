"""What a running Trueup is made of, for the code that spans several transactions or calls the gateway."""

from __future__ import annotations

import threading
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from app.db import Database
from app.refusals import Unavailable
from app.settings import Settings

if TYPE_CHECKING:
    from app.gateways import Gateway


class NoGateway(Unavailable):
    pass


@dataclass(frozen=True)
class Runtime:
    settings: Settings
    db: Database
    stopping: threading.Event = field(default_factory=threading.Event)
    """Set when the process has been asked to stop. Long work looks at it between items."""

    @property
    def has_gateway(self) -> bool:
        return self.settings.stripe_api_key is not None

    @cached_property
    def gateway(self) -> Gateway:
        if not self.has_gateway:
            raise NoGateway(
                "No gateway is set up. Set TRUEUP_STRIPE_API_KEY to take payments and send refunds."
            )
        # Imported late: most commands never call the gateway, and its SDK is slow to load.
        from app.gateways.stripe import StripeGateway

        return StripeGateway(self.settings)
