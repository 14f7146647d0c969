"""Reads and writes Avro's binary encoding."""
