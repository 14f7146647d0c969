"""The graph index: its SQL and its migrations."""
