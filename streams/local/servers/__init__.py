"""Configures and launches Kafka, the database and the search engine."""
