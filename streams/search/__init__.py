"""The search index: its mapping and its requests."""
