"""Translates OpenLineage events into proposals. Start at `translator`."""
