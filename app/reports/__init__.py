"""Statements and exports."""
