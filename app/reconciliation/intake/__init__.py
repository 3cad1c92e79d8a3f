"""The ways in for a file: upload, command, inbox and the gateway's API. Each keeps the original."""
