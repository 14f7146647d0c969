"""The graph index, as far as it is the same on both databases."""
