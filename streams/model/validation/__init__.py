"""Checks an aspect's value against its schema, and gives it one canonical form."""
