"""The pipeline's own state: offsets, the outbox, failures, receipts, workers and schemas."""
