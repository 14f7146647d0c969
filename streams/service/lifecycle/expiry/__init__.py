"""Removes expired bookkeeping, and users' data that is past a retention which they set."""
