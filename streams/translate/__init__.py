"""Translates files, API bodies and other tools' events into proposals. No I/O."""
