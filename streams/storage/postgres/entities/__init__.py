"""The queries for entities, points and runs that depend on PostgreSQL's indexes and arrays."""
