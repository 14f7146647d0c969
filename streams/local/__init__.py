"""Installs, starts and stops Kafka, a database and the search engine on this machine."""
