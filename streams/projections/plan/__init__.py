"""Decides what a planned ingestion changes, and what that breaks."""
