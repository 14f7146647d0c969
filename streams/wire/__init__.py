"""Kafka and Avro: framing, the registry client, the producer and topic administration."""
