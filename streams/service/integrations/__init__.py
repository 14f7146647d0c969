"""Lineage from OpenLineage and from Alation's clients."""
