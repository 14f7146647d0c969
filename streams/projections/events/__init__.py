"""Compares two values of an aspect to find change events, for the events role and the timeline."""
