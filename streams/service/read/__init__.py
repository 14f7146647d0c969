"""Reads entities, their history and their timeseries from storage."""
