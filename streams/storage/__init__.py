"""The database, behind ports: services use `ports`, and only `postgres` holds SQL."""
