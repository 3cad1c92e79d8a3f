"""A gateway on loopback that speaks Stripe's protocol, keeps its own record, and fails on request."""

from app.simulator.simulator import Simulator

__all__ = ["Simulator"]
