"""URNs: their grammar, and the entities, columns and platforms that they name."""
