"""Finds the edges in aspects, and keeps each entity's edges through time."""
