"""Rules for deletes, reference clean-up and rollback."""
