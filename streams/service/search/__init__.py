"""Answers searches from the search index."""
