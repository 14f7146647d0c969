"""The write path, from a proposal on Kafka or over HTTP to its commit."""
