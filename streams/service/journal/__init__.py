"""The journal: each write transaction in Kafka, from which a restored database is rolled forward."""
