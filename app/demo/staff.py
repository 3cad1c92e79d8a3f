"""The shop's people, and how its admin set Trueup up."""

import secrets
from dataclasses import dataclass
from decimal import Decimal
from zoneinfo import ZoneInfo

from app import events, ledger, preferences
from app.access import keys, users
from app.db import Tx
from app.demo.customers import CURRENCIES
from app.reconciliation import fees

FINANCE = "finance@example.com"
CONTROLLER = "controller@example.com"
SUPPORT = "support@example.com"
OPS = "ops@example.com"
ADMIN = "admin@example.com"
ROLES = {
    FINANCE: "finance",
    CONTROLLER: "finance",
    SUPPORT: "support",
    OPS: "ops",
    "auditor@example.com": "auditor",
    ADMIN: "admin",
}
CLIENT = "checkout"

# Every report and PDF is headed by this name.
_COMPANY = "Demo Shop"
_REFUND_LIMITS_MINOR = {"VND": 2_500_000, "USD": 150_00, "EUR": 150_00}
_PASSWORD_BYTES = 6


@dataclass(frozen=True, slots=True)
class Credentials:
    passwords: dict[str, str]
    api_key: str
    event_secret: str


def set_up(tx: Tx, fee_percent: Decimal) -> None:
    ledger.set_timezone(tx, ZoneInfo("UTC"))
    preferences.change(tx, company_name=_COMPANY, refund_limits_minor=_REFUND_LIMITS_MINOR)
    for currency in CURRENCIES:
        fees.set_fee(tx, fees.FeeSchedule(currency, fee_percent))
    for email, role in ROLES.items():
        users.add_user(tx, email, role, secrets.token_hex())


def issue_credentials(tx: Tx, receiver_url: str) -> Credentials:
    """New at each start, and kept nowhere but in what the demo prints."""
    passwords = {email: secrets.token_hex(_PASSWORD_BYTES) for email in ROLES}
    for email, password in passwords.items():
        users.set_password(tx, users.user_by_email(tx, email), password)
    return Credentials(passwords, keys.add_client(tx, CLIENT), events.add_endpoint(tx, receiver_url))
