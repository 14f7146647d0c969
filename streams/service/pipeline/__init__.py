"""Runs the Kafka pipeline: roles, offsets, the outbox relay, status, failures and replay."""
