"""Turns a search request into the engine's query, and its reply into hits."""
