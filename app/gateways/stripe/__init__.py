"""Stripe, through its official SDK."""

from app.gateways.stripe.gateway import StripeGateway

__all__ = ["StripeGateway"]
