"""Walks over lineage edges: paths, impact, neighbours and the drawn map."""
