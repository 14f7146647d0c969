"""Entity types and their aspects, read from Avro schemas."""
