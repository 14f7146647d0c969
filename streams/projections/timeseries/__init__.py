"""Filters and statistics over the points of a timeseries aspect."""
