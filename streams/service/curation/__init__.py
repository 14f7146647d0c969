"""People's edits of entities and of lineage."""
