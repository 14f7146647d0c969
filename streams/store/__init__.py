"""The system of record: its SQL and its migrations."""
