"""The storage ports on PostgreSQL: connections, SQL and migrations."""
