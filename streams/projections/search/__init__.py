"""Builds an entity's search document from its aspects."""
