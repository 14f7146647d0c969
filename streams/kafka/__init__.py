"""Kafka: Avro, the schema registry, each topic's messages, the producer and topic administration."""
