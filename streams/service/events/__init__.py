"""Turns the change log into platform events."""
