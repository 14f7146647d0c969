"""The records that flow through the pipeline: fetches, proposals, changes, failures and receipts."""
