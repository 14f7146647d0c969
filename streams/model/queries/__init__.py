"""Requests for search, lineage, relationships and timeseries, and their results."""
