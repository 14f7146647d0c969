"""Plans an ingestion: runs the rules on a snapshot, and stores nothing."""
