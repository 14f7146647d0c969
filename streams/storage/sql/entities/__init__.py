"""Entities with their aspects, versions, timeseries points and runs."""
