"""Configures and launches Kafka, PostgreSQL and the search engine."""
