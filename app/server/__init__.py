"""Runs the dashboard and the API under gunicorn, with the worker beside them."""
