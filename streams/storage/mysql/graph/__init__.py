"""The graph index on MySQL."""
