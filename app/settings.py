"""What an operator sets in the environment. What people set on a page is in `app.preferences`."""

from pathlib import Path
from zoneinfo import ZoneInfo

from platformdirs import user_data_path
from pydantic import Field, PositiveFloat, SecretStr
from pydantic_settings import BaseSettings, SettingsConfigDict


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="TRUEUP_", env_ignore_empty=True, frozen=True)

    database_url: SecretStr | None = None
    data_dir: Path = Field(default_factory=lambda: user_data_path("trueup"))
    secret_key: SecretStr | None = None
    timezone: ZoneInfo | None = None

    stripe_api_key: SecretStr | None = None
    stripe_webhook_secret: SecretStr | None = None
    stripe_api_base: str = "https://api.stripe.com"

    # Short enough that checkout answers before its customer gives up and reloads.
    gateway_timeout_s: PositiveFloat = 8
    # Under Stripe's default of 25 a second for one endpoint.
    gateway_rate_per_s: PositiveFloat = 20
    # An hour short of the 24 for which Stripe remembers a key.
    gateway_key_ttl_s: PositiveFloat = 82_800
    # A customer who has waited this long no longer expects to be charged.
    resend_window_s: PositiveFloat = 600

    sweep_after_s: float = Field(default=60, ge=0)
    sweep_every_s: PositiveFloat = 10
    sweep_max_backoff_s: PositiveFloat = 120
    unknown_alert_s: PositiveFloat = 900
    idempotency_ttl_s: PositiveFloat = 86_400

    settlement_inbox: Path | None = None
