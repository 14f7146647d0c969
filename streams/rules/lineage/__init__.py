"""Rules for the aspects that hold lineage."""
