"""Authenticates tokens, and authorizes their requests."""
