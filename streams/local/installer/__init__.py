"""Fetches the servers' programs."""
