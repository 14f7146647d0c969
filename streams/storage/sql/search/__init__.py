"""What search documents are built from, and which indexes are live."""
