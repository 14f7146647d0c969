"""Encodes and decodes each topic's messages."""
