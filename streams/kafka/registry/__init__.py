"""Schema ids, and the client for an outside schema registry."""
