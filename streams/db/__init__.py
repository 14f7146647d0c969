"""PostgreSQL connections, transactions, stored offsets and migrations."""
