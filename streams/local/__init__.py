"""Installs, starts and stops Kafka, PostgreSQL and the search engine on this machine."""
