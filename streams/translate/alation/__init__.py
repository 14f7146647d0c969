"""Translates Alation's dataflows into proposals."""
