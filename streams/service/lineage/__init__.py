"""Answers questions about lineage and other relationships from the graph index."""
