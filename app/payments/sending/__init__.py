"""Calling the gateway: commit the request, call with no connection held, record the outcome."""
