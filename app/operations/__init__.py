"""Keeping watch: the unknown queue, the gateway's health, alerts and metrics."""

from app.operations.alerts import Alert, firing_alerts, live_workers
from app.operations.gateway_health import GatewayHealth, recent_calls
from app.operations.samples import Sample, take_sample, unknown_history
from app.operations.unknowns import UnknownSummary, acknowledge, unknown_summary

__all__ = [
    "Alert",
    "GatewayHealth",
    "Sample",
    "UnknownSummary",
    "acknowledge",
    "firing_alerts",
    "live_workers",
    "recent_calls",
    "take_sample",
    "unknown_history",
    "unknown_summary",
]
