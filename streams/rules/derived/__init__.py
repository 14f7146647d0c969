"""Aspects that we write ourselves, because they follow from other aspects."""
