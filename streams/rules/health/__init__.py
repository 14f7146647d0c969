"""Turns people's and tools' changes of assertions, incidents and contracts into writes."""
